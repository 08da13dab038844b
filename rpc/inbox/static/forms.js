// Sends forms, and shows what came of them next to the form.

import { settle } from './cards.js';
import { parse, steadily } from './patch.js';
import { Refusal, send } from './session.js';
import { go, refresh, signOut } from './view.js';

const toastTime = 5000;
let toastTimer;

export function toast(message) {
  const element = document.getElementById('toast');
  element.textContent = message;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => element.replaceChildren(), toastTime);
}

function causeOf(error) {
  return error instanceof Refusal ? error.message : 'No reply came, so this may not have arrived. You can try again.';
}

const bodyOf = (form, submitter) => new URLSearchParams(new FormData(form, submitter));

export function applyFilters(form) {
  const query = new URLSearchParams([...new FormData(form)].filter(([, value]) => value !== '')).toString();
  go(form.getAttribute('action') + (query && `?${query}`));
}

export function submit(form, submitter) {
  const card = form.closest('[data-cards] > .card');
  if (form.matches('.filters')) applyFilters(form);
  else if (card) answer(card, form, submitter);
  else act(form);
}

// act sends a form that is not a question's.
async function act(form) {
  if (form.hasAttribute('aria-busy')) return;
  form.setAttribute('aria-busy', 'true');
  try {
    const reply = await send(form.action, { body: bodyOf(form) });
    if (form.action.endsWith('/sign-out')) signOut();
    else toast(JSON.parse(reply.text).message);
    const menu = form.closest('details');
    menu?.removeAttribute('open');
    menu?.querySelector('summary').focus();
  } catch (error) {
    toast(causeOf(error));
  }
  await refresh();
  form.removeAttribute('aria-busy');
}

// work makes one request at a time for an open card. If that fails, the cause is shown after the element near.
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

function showError(card, near, cause) {
  card.querySelector('.error')?.remove();
  const error = Object.assign(document.createElement('p'), { className: 'error', textContent: cause });
  error.setAttribute('role', 'alert');
  near.append(error);
  error.scrollIntoView({ block: 'nearest' });
}

// Whoever presses a button is told how their own answer fared, even if a poll has settled the card meanwhile.
function answer(card, form, submitter) {
  const body = bodyOf(form, submitter);
  work(card, form.closest('.editor, .decision'), async () => {
    const reply = await send(form.action, { body });
    steadily(() => settle(card, parse(reply.text).querySelector('.outcome')));
  });
}

// openEditor shows the fields of a call's arguments. Given the form with those, it shows them as JSON.
export function openEditor(card, form) {
  const editor = card.querySelector('.editor');
  if (form && !form.reportValidity()) return;
  const body = form ? bodyOf(form) : new URLSearchParams();
  work(card, form ? editor : card.querySelector('.decision'), async () => {
    const reply = await send(`/api/questions/${encodeURIComponent(card.dataset.key)}/editor`, { body });
    if (card.matches('[data-settled]')) return;
    steadily(() => {
      card.querySelector('.error')?.remove();
      editor.replaceChildren(parse(reply.text));
      editor.querySelector('input:not([type=hidden], [name=omit]), select, textarea').focus();
    });
  });
}

export function closeEditor(card) {
  steadily(() => {
    card.querySelector('.editor').replaceChildren();
    card.querySelector('[data-do=edit]').focus();
  });
}
