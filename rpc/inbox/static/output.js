// Follows a job's output. Each request gets only what is new, and the page keeps only the end.

import { send } from './session.js';

const maxLength = 400_000;
const followed = new WeakMap();

export async function followOutput(box) {
  const pre = box.querySelector('pre');
  if (!followed.has(box)) followed.set(box, { at: 0, lines: new Text(), rest: new Text() });
  const state = followed.get(box);
  const at = state.at;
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
  if (piece.skipped || excess > 0) box.querySelector('.help').hidden = false;
  if (wasAtEnd) pre.scrollTop = pre.scrollHeight;
}
