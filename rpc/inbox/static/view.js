// Keeps the view that the address bar names up to date.

import { followedCards, forgetDrafts, patchCards, restoreDrafts, tidy } from './cards.js';
import { followOutput } from './output.js';
import { parse, patchChildren, release, steadily } from './patch.js';
import { Refusal, forgetToken, hasToken, send } from './session.js';
import { wordTimes } from './time.js';

const root = document.getElementById('view');
const signInPage = document.getElementById('sign-in');
const trouble = document.getElementById('trouble');

// shown describes the reply that is on the page.
let shown = {};
// Only the latest poll counts. The replies to earlier ones are dropped.
let latest = 0;
let timer;

const address = () => location.pathname + location.search;

// refresh polls now, and then every second. In a tab that nobody sees, it goes on for the title's count.
export async function refresh() {
  clearTimeout(timer);
  const turn = ++latest;
  if (!hasToken()) return;
  try {
    await poll(() => turn === latest);
    if (turn === latest) setText(trouble, '');
  } catch (error) {
    if (turn === latest) report(error);
  }
  if (turn === latest) timer = setTimeout(refresh, document.hidden ? 5000 : 1000);
}

async function poll(isLatest) {
  const isSame = shown.address === address();
  const url = new URL(`/api${address()}`, location.origin);
  if (isSame) {
    for (const card of followedCards()) url.searchParams.append('shown', card.dataset.key);
  }
  const headers = isSame ? { 'View-Stamp': shown.stamp, 'View-Digest': shown.digest } : {};
  const reply = await send(url, { headers });
  if (!isLatest()) return;
  shown.stamp = reply.headers.get('View-Stamp') ?? '';
  signInPage.hidden = true;
  root.hidden = false;
  const isFirst = !root.firstChild;
  steadily(() => {
    tidy();
    if (reply.status === 200) show(reply, isSame);
    wordTimes(root);
  });
  if (isFirst) release(root); // No click can have been aimed at anything else.
  document.title = root.querySelector('[data-title]').dataset.title;
  const output = root.querySelector('[data-output]');
  if (output) await followOutput(output);
}

function show(reply, isSame) {
  const focused = document.activeElement;
  patchChildren(root, parse(reply.text), patchCards);
  restoreDrafts();
  shown.address = address();
  shown.digest = reply.headers.get('View-Digest');
  const cameByFilter = focused.isConnected && focused.closest('.filters');
  if (!isSame && !cameByFilter) window.scrollTo(0, 0);
  if (!focused.isConnected) root.querySelector('h1').focus({ preventScroll: true });
}

function report(error) {
  if (!(error instanceof Refusal)) {
    setText(trouble, 'The connection is lost, so this page may be out of date. Trying again…');
    document.title = 'Offline · toolsidecar';
  } else if (error.status === 401) {
    forgetToken();
    askToSignIn('Your session has ended.');
  } else {
    setText(trouble, `This page may be out of date. ${error.message}`);
  }
}

// setText leaves the same text alone, so that a screen reader does not say it again.
function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

// askToSignIn only hides the view, so what was typed is still there after a new link.
export function askToSignIn(cause) {
  root.hidden = true;
  signInPage.hidden = false;
  setText(document.getElementById('sign-in-cause'), cause);
  setText(trouble, '');
  document.title = 'Sign in · toolsidecar';
}

export function signOut() {
  forgetToken();
  forgetDrafts();
  root.replaceChildren();
  shown = {};
  askToSignIn('You are signed out.');
}

export function go(url) {
  if (url !== address()) history.pushState(null, '', url);
  return refresh();
}

// showFilters has the controls agree with the address, after a link or the back button.
export function showFilters() {
  const query = new URLSearchParams(location.search);
  for (const control of root.querySelectorAll('.filters [name]')) control.value = query.get(control.name) ?? '';
}
