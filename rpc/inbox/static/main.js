// Joins the page's events to what they do, and signs in.

import { clearSettled, keepDraft, step } from './cards.js';
import { applyFilters, closeEditor, openEditor, submit, toast } from './forms.js';
import { release, steadily } from './patch.js';
import { Refusal, hasToken, signIn, takeCode } from './session.js';
import { askToSignIn, go, refresh, showFilters } from './view.js';

// These are the values of a button's data-do.
const commands = {
  edit: (button) => openEditor(button.closest('.card')),
  json: (button) => openEditor(button.closest('.card'), button.form),
  discard: (button) => closeEditor(button.closest('.card')),
  clear: () => steadily(() => {
    clearSettled();
    document.querySelector('#view h1').focus({ preventScroll: true });
  }),
};

const isModified = (event) => event.ctrlKey || event.metaKey || event.altKey || event.shiftKey;

document.addEventListener('click', (event) => {
  const link = event.target.closest('a[href^="/"]');
  const button = event.target.closest('[data-do]');
  if (!event.target.closest('.account')) document.querySelector('.account')?.removeAttribute('open');
  if (button) commands[button.dataset.do](button);
  if (link && !isModified(event)) {
    event.preventDefault();
    go(link.getAttribute('href')).then(showFilters);
  }
});

document.addEventListener('submit', (event) => {
  event.preventDefault();
  // A second Enter on Edit lands in the form that has just opened, and must not approve it.
  const isStray = event.submitter?.matches('.editor [data-hold]');
  if (!isStray) submit(event.target, event.submitter);
});

document.addEventListener('input', (event) => {
  const card = event.target.closest('[data-cards] > .card');
  if (!card) return;
  keepDraft(card);
  release(card); // Whoever types in a card has seen it.
});

document.addEventListener('change', (event) => {
  if (event.target.closest('.filters')) applyFilters(event.target.form);
});

document.addEventListener('keydown', (event) => {
  const { key, target } = event;
  if (isModified(event) || event.isComposing) return;
  if (key === 'Enter' && event.repeat && !target.matches('textarea:not([data-enter-submits])')) {
    event.preventDefault(); // A key that is held down must not go on to the next control.
  } else if (key === 'Enter' && target.matches('[name=remember], .editor [type=checkbox]')) {
    event.preventDefault(); // A browser would approve the call, where the person may have meant to tick the box.
  } else if (key === 'Enter' && target.matches('[data-enter-submits]')) {
    event.preventDefault();
    target.form.requestSubmit();
  } else if (key === 'Escape' && target.closest('.account')) {
    target.closest('.account').removeAttribute('open');
    document.querySelector('.account summary').focus();
  } else if ((key === 'j' || key === 'k') && !target.matches('input:not([type=checkbox]), textarea, select')) {
    step(key === 'j');
  }
});

// Scrolling the page must not change a number that the pointer passes over.
document.addEventListener('wheel', ({ target }) => {
  if (target.type === 'number') target.blur();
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
