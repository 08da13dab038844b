// The questions on the page. A card stays where it is, at its size, also once it is settled,
// and new ones go last. So no other question's button comes to lie under a finger.

import { enclosing, find, findAll, focusedElement, isControl, keyOf } from './dom.js';
import { patchChildren } from './patch.js';

// A settled card is left for at least this long, so that it can be read.
const readingTime = 30_000;
/** @type {WeakMap<Element, number>} */
const settledAt = new WeakMap();
/**
 * drafts has the open cards that someone has typed in, by id, also while another view is shown.
 * @type {Map<string, Element>}
 */
const drafts = new Map();

/** @param {Element} card */
const isSettled = (card) => card.hasAttribute('data-settled');
const allCards = () => findAll(document, '[data-cards] > .card');
const openCards = () => allCards().filter((card) => !isSettled(card));
/** @param {Element} card */
const uncheckedEdit = (card) => card.querySelector('.outcome[data-edit=unchecked]');

// followedCards returns those of which there may be news.
export const followedCards = () => [...openCards(), ...allCards().filter(uncheckedEdit)];

/** @param {Element} list @param {Element} fresh */
export function patchCards(list, fresh) {
  const shown = new Map([...list.children].map((card) => [keyOf(card), card]));
  for (const card of [...fresh.children]) {
    const old = shown.get(keyOf(card));
    if (!old) {
      if (card.querySelector('h2')) list.append(card); // Without one it is news of a card that was cleared.
    } else if (isSettled(old)) {
      followEdit(uncheckedEdit(old), card.querySelector('.outcome'));
    } else if (isSettled(card)) {
      settle(old, find(card, '.outcome'));
    } else {
      patchChildren(find(old, '.meta'), find(card, '.meta'));
    }
  }
}

/**
 * followEdit leaves the outcome of an edit as it was worded, unless the call's owner has refused the edit.
 * @param {Element | null} outcome
 * @param {Element | null} fresh
 */
function followEdit(outcome, fresh) {
  if (!(outcome instanceof HTMLElement && fresh instanceof HTMLElement)) return;
  if (fresh.dataset.edit === 'refused') settle(enclosing(outcome, '.card'), fresh);
  else outcome.dataset.edit = fresh.dataset.edit;
}

/** @param {Element} card */
export function keepDraft(card) {
  drafts.set(keyOf(card), card);
}

// restoreDrafts puts each card that was typed in back in the place of a new copy.
export function restoreDrafts() {
  for (const card of openCards()) {
    const draft = drafts.get(keyOf(card));
    if (draft && draft !== card) card.replaceWith(draft);
  }
}

export function forgetDrafts() {
  drafts.clear();
}

/**
 * settle puts an outcome in the place of a card's buttons. What was typed can still be read and copied.
 * @param {Element} card
 * @param {HTMLElement} outcome
 */
export function settle(card, outcome) {
  const decision = find(card, '.decision');
  const focused = focusedElement();
  const hadFocus = card.contains(focused);
  decision.style.minHeight = `${decision.getBoundingClientRect().height}px`;
  card.setAttribute('data-settled', '');
  settledAt.set(card, Date.now());
  drafts.delete(keyOf(card));
  for (const part of decision.querySelectorAll('button, .button, .error, .outcome')) part.remove();
  for (const form of decision.querySelectorAll('form')) {
    if (!isWorthKeeping(form, outcome)) form.remove();
  }
  for (const control of decision.querySelectorAll('input, textarea')) control.setAttribute('readonly', '');
  for (const control of decision.querySelectorAll('select, [type=checkbox]')) control.setAttribute('disabled', '');
  decision.append(outcome);
  if (hadFocus && (!focused.isConnected || focused.matches(':disabled'))) outcome.focus({ preventScroll: true });
}

/**
 * isWorthKeeping is true of a form with fields, and of one with a text that the outcome does not quote.
 * @param {HTMLFormElement} form
 * @param {Element} outcome
 */
function isWorthKeeping(form, outcome) {
  const control = form.querySelector('[name=reason], [name=text]');
  const typed = isControl(control) ? control.value.trim() : '';
  return form.querySelector('.label') !== null || (typed !== '' && typed !== outcome.querySelector('q')?.textContent);
}

export function clearSettled() {
  for (const card of allCards().filter(isSettled)) card.remove();
}

// tidy removes the cards that were settled a while ago, when that moves no button that someone can see.
export function tidy() {
  const showsButtons = !document.hidden && openCards().length > 0;
  for (const card of document.querySelectorAll('[data-cards=""] > [data-settled]')) {
    const since = settledAt.get(card);
    const isRead = since !== undefined && Date.now() - since > readingTime;
    const isInUse = card.contains(focusedElement()) && focusedElement().matches('input, textarea');
    const isBelowWindow = card.getBoundingClientRect().top > window.innerHeight;
    if (isRead && !isInUse && (isBelowWindow || !showsButtons)) card.remove();
  }
}

/**
 * step moves focus to the next open question, or to the one before.
 * @param {boolean} forwards
 */
export function step(forwards) {
  const side = forwards ? Node.DOCUMENT_POSITION_FOLLOWING : Node.DOCUMENT_POSITION_PRECEDING;
  const from = focusedElement().closest('.card') ?? focusedElement();
  const cards = openCards().filter((card) => from.compareDocumentPosition(card) & side);
  const card = cards.at(forwards ? 0 : -1);
  card?.focus({ preventScroll: true });
  card?.scrollIntoView({ block: 'start' });
}
