// Brings the page in line with the server's HTML, and touches nothing that is the same. So focus,
// typed text and selections stay. templates/layout.html explains the attributes.

import { focusedElement, keyOf } from './dom.js';
import { wordTimes } from './time.js';

/** @typedef {(list: Element, fresh: Element) => void} PatchCards */

// These attributes are the browser's or this script's.
const ownAttributes = ['open', 'data-hold'];
const holdTime = 600;

/** @param {string} html */
export function parse(html) {
  const template = document.createElement('template');
  template.innerHTML = html;
  wordTimes(template.content);
  return template.content;
}

/** @param {Node} node */
const identity = (node) => `${node.nodeName} ${keyOf(node)}`;

/**
 * patchChildren hands each list of cards to patchCards, with its new version.
 * @param {Node} old
 * @param {Node} fresh
 * @param {PatchCards} [patchCards]
 */
export function patchChildren(old, fresh, patchCards) {
  /** @type {Map<string, ChildNode[]>} */
  const unused = new Map();
  for (const node of old.childNodes) {
    const alike = unused.get(identity(node)) ?? [];
    alike.push(node);
    unused.set(identity(node), alike);
  }
  const pairs = [...fresh.childNodes].map((node) => ({ kept: unused.get(identity(node))?.shift(), node }));
  for (const node of [...unused.values()].flat()) node.remove();
  let place = old.firstChild;
  for (const { kept, node } of pairs) {
    if (kept) patch(kept, node, patchCards);
    if (kept && kept === place) place = place.nextSibling;
    else old.insertBefore(kept ?? node, place);
  }
}

/** @param {Node} old @param {Node} fresh @param {PatchCards} [patchCards] */
function patch(old, fresh, patchCards) {
  if (!(old instanceof Element && fresh instanceof Element)) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
  } else if (old.hasAttribute('data-cards')) {
    patchCards?.(old, fresh);
  } else if (!old.hasAttribute('data-keep')) {
    patchAttributes(old, fresh);
    patchChildren(old, fresh, patchCards);
  }
}

/** @param {Element} old @param {Element} fresh */
function patchAttributes(old, fresh) {
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name) && !ownAttributes.includes(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
}

/** @type {WeakMap<Element, number>} */
const holds = new WeakMap();

function buttonPlaces() {
  const buttons = [...document.querySelectorAll('main button')];
  return new Map(buttons.map((button) => [button, button.getBoundingClientRect()]));
}

/**
 * steadily makes a change to the page. A button that the change has moved or added takes no click
 * for a moment, since that click was aimed at something else.
 * @param {() => void} change
 */
export function steadily(change) {
  const focused = focusedElement();
  const before = buttonPlaces();
  change();
  if (focused instanceof HTMLElement && focused.isConnected && document.activeElement === document.body) {
    focused.focus({ preventScroll: true }); // Moving an element takes its focus.
  }
  for (const [button, { x, y }] of buttonPlaces()) {
    const was = before.get(button);
    if (was && Math.abs(was.x - x) < 2 && Math.abs(was.y - y) < 2) continue;
    button.setAttribute('data-hold', '');
    clearTimeout(holds.get(button));
    holds.set(button, setTimeout(() => button.removeAttribute('data-hold'), holdTime));
  }
}

/**
 * release lets the buttons in a part of the page take clicks at once.
 * @param {Element} part
 */
export function release(part) {
  for (const button of part.querySelectorAll('[data-hold]')) button.removeAttribute('data-hold');
}
