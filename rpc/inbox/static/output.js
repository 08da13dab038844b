// Follows a job's output. Each request gets only what is new, and the page keeps only the end.

import { find } from './dom.js';
import { send } from './session.js';

/**
 * A Piece is what a job has printed since the byte that was asked for.
 * @typedef {{lines: string, rest: string, skipped: boolean, next: number}} Piece
 */

const maxLength = 400_000;
/** @type {WeakMap<Element, {at: number, lines: Text, rest: Text}>} */
const followed = new WeakMap();

/** @param {HTMLElement} box */
export async function followOutput(box) {
  const pre = find(box, 'pre');
  const state = followed.get(box) ?? { at: 0, lines: new Text(), rest: new Text() };
  followed.set(box, state);
  const at = state.at;
  /** @type {Piece} */
  const piece = JSON.parse((await send(`${box.dataset.output}?at=${at}`)).text);
  if (state.at !== at || (piece.next === at && piece.rest === state.rest.data)) return;

  const wasAtEnd = pre.scrollHeight - pre.scrollTop - pre.clientHeight < 24;
  if (!pre.firstChild) pre.append(state.lines, state.rest);
  if (piece.skipped) state.lines.data = '';
  state.lines.appendData(piece.lines);
  state.rest.data = piece.rest;
  state.at = piece.next;
  const excess = Math.max(state.lines.length - maxLength, 0);
  state.lines.deleteData(0, excess);
  if (piece.skipped || excess > 0) find(box, '.help').hidden = false;
  if (wasAtEnd) pre.scrollTop = pre.scrollHeight;
}
