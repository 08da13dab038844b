// Sends forms, and shows what came of them next to the form.

import { settle } from './cards.js';
import { enclosing, find, keyOf } from './dom.js';
import { parse, steadily } from './patch.js';
import { Refusal, send } from './session.js';
import { go, refresh, signOut } from './view.js';

const toastTime = 5000;
let toastTimer = 0;

/** @param {string} message */
export function toast(message) {
  const element = find(document, '#toast');
  element.textContent = message;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => element.replaceChildren(), toastTime);
}

/** @param {unknown} error */
function causeOf(error) {
  return error instanceof Refusal ? error.message : 'No reply came, so this may not have arrived. You can try again.';
}

/** @param {HTMLFormElement} form @param {HTMLElement | null} [submitter] */
function bodyOf(form, submitter) {
  const body = new URLSearchParams();
  for (const [name, value] of new FormData(form, submitter)) body.append(name, String(value));
  return body;
}

/** @param {HTMLFormElement} form */
export function applyFilters(form) {
  const query = new URLSearchParams([...bodyOf(form)].filter(([, value]) => value !== '')).toString();
  go(form.getAttribute('action') + (query && `?${query}`));
}

/** @param {HTMLFormElement} form @param {HTMLElement | null} submitter */
export function submit(form, submitter) {
  const card = form.closest('[data-cards] > .card');
  if (form.matches('.filters')) applyFilters(form);
  else if (card) answer(card, form, submitter);
  else act(form);
}

/**
 * act sends a form that is not a question's.
 * @param {HTMLFormElement} form
 */
async function act(form) {
  if (form.hasAttribute('aria-busy')) return;
  form.setAttribute('aria-busy', 'true');
  try {
    const reply = await send(form.action, { body: bodyOf(form) });
    /** @type {{message: string}} */
    const { message } = JSON.parse(reply.text);
    if (form.action.endsWith('/sign-out')) signOut();
    else toast(message);
    const menu = form.closest('details');
    menu?.removeAttribute('open');
    menu?.querySelector('summary')?.focus();
  } catch (error) {
    toast(causeOf(error));
  }
  await refresh();
  form.removeAttribute('aria-busy');
}

/**
 * work makes one request at a time for an open card. If that fails, the cause is shown after the element near.
 * @param {Element} card
 * @param {Element} near
 * @param {() => Promise<void>} request
 */
async function work(card, near, request) {
  if (card.matches('[aria-busy], [data-settled]')) return;
  card.setAttribute('aria-busy', 'true');
  try {
    await request();
  } catch (error) {
    if (!card.matches('[data-settled]')) steadily(() => showError(card, near, causeOf(error)));
  }
  card.removeAttribute('aria-busy');
  refresh();
}

/** @param {Element} card @param {Element} near @param {string} cause */
function showError(card, near, cause) {
  card.querySelector('.error')?.remove();
  const error = Object.assign(document.createElement('p'), { className: 'error', textContent: cause });
  error.setAttribute('role', 'alert');
  near.append(error);
  error.scrollIntoView({ block: 'nearest' });
}

/**
 * Whoever presses a button is told how their own answer fared, even if a poll has settled the card meanwhile.
 * @param {Element} card
 * @param {HTMLFormElement} form
 * @param {HTMLElement | null} submitter
 */
function answer(card, form, submitter) {
  const body = bodyOf(form, submitter);
  work(card, enclosing(form, '.editor, .decision'), async () => {
    const reply = await send(form.action, { body });
    steadily(() => settle(card, find(parse(reply.text), '.outcome')));
  });
}

/**
 * openEditor shows the fields of a call's arguments. Given the form with those, it shows them as JSON.
 * @param {Element} card
 * @param {HTMLFormElement} [form]
 */
export function openEditor(card, form) {
  const editor = find(card, '.editor');
  if (form && !form.reportValidity()) return;
  const body = form ? bodyOf(form) : new URLSearchParams();
  work(card, form ? editor : find(card, '.decision'), async () => {
    const reply = await send(`/api/questions/${encodeURIComponent(keyOf(card))}/editor`, { body });
    if (card.matches('[data-settled]')) return;
    steadily(() => {
      card.querySelector('.error')?.remove();
      editor.replaceChildren(parse(reply.text));
      find(editor, 'input:not([type=hidden], [name=omit]), select, textarea').focus();
    });
  });
}

/** @param {Element} card */
export function closeEditor(card) {
  steadily(() => {
    find(card, '.editor').replaceChildren();
    find(card, '[data-do=edit]').focus();
  });
}
