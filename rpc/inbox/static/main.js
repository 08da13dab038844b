// Joins the page's events to what they do, and signs in.

import { clearSettled, keepDraft, step } from './cards.js';
import { enclosing, find, must } from './dom.js';
import { applyFilters, closeEditor, openEditor, submit, toast } from './forms.js';
import { release, steadily } from './patch.js';
import { Refusal, hasToken, signIn, takeCode } from './session.js';
import { askToSignIn, go, refresh, showFilters } from './view.js';

/**
 * These are the values of a button's data-do.
 * @type {Record<string, (button: Element) => void>}
 */
const commands = {
  edit: (button) => openEditor(enclosing(button, '.card')),
  json: (button) => openEditor(enclosing(button, '.card'), must(button.closest('form'), HTMLFormElement)),
  discard: (button) => closeEditor(enclosing(button, '.card')),
  clear: () => steadily(() => {
    clearSettled();
    find(document, '#view h1').focus({ preventScroll: true });
  }),
};

/** @param {MouseEvent | KeyboardEvent} event */
const isModified = (event) => event.ctrlKey || event.metaKey || event.altKey || event.shiftKey;

/**
 * targetOf returns the page's root for an event of the document itself.
 * @param {Event} event
 */
const targetOf = (event) => (event.target instanceof Element ? event.target : document.documentElement);

document.addEventListener('click', (event) => {
  const target = targetOf(event);
  const link = target.closest('a[href^="/"]');
  const button = target.closest('[data-do]');
  if (!target.closest('.account')) document.querySelector('.account')?.removeAttribute('open');
  if (button) commands[button.getAttribute('data-do') ?? ''](button);
  if (link && !isModified(event)) {
    event.preventDefault();
    go(link.getAttribute('href') ?? '/').then(showFilters);
  }
});

document.addEventListener('submit', (event) => {
  event.preventDefault();
  // A second Enter on Edit lands in the form that has just opened, and must not approve it.
  const isStray = event.submitter?.matches('.editor [data-hold]');
  if (!isStray) submit(must(event.target, HTMLFormElement), event.submitter);
});

document.addEventListener('input', (event) => {
  const card = targetOf(event).closest('[data-cards] > .card');
  if (!card) return;
  keepDraft(card);
  release(card); // Whoever types in a card has seen it.
});

document.addEventListener('change', (event) => {
  const filters = targetOf(event).closest('.filters');
  if (filters) applyFilters(must(filters, HTMLFormElement));
});

document.addEventListener('keydown', (event) => {
  const key = event.key;
  const target = targetOf(event);
  if (isModified(event) || event.isComposing) return;
  if (key === 'Enter' && event.repeat && !target.matches('textarea:not([data-enter-submits])')) {
    event.preventDefault(); // A key that is held down must not go on to the next control.
  } else if (key === 'Enter' && target.matches('[name=remember], .editor [type=checkbox]')) {
    event.preventDefault(); // A browser would approve the call, where the person may have meant to tick the box.
  } else if (key === 'Enter' && target.matches('[data-enter-submits]')) {
    event.preventDefault();
    target.closest('form')?.requestSubmit();
  } else if (key === 'Escape' && target.closest('.account')) {
    enclosing(target, '.account').removeAttribute('open');
    find(document, '.account summary').focus();
  } else if ((key === 'j' || key === 'k') && !target.matches('input:not([type=checkbox]), textarea, select')) {
    step(key === 'j');
  }
});

// Scrolling the page must not change a number that the pointer passes over.
document.addEventListener('wheel', ({ target }) => {
  if (target instanceof HTMLInputElement && target.type === 'number') target.blur();
}, { passive: true });

function start() {
  const code = takeCode();
  let cause = '';
  try {
    if (code !== null) signIn(code);
  } catch (error) {
    cause = error instanceof Refusal ? error.message : 'The server did not reply.';
  }
  if (!hasToken()) askToSignIn(cause);
  else if (cause) toast(cause);
  refresh();
}

window.addEventListener('hashchange', start);
window.addEventListener('popstate', () => location.hash || refresh().then(showFilters));
window.addEventListener('online', refresh);
document.addEventListener('visibilitychange', refresh);
start();
