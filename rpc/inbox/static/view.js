// Keeps the view that the address bar names up to date.

import { followedCards, forgetDrafts, patchCards, restoreDrafts, tidy } from './cards.js';
import { find, findAll, focusedElement, isControl, keyOf } from './dom.js';
import { followOutput } from './output.js';
import { parse, patchChildren, release, steadily } from './patch.js';
import { Refusal, forgetToken, hasToken, send } from './session.js';
import { wordTimes } from './time.js';

const root = find(document, '#view');
const signInPage = find(document, '#sign-in');
const trouble = find(document, '#trouble');

const nothingShown = () => ({ address: '', stamp: '', digest: '' });
// shown describes the reply that is on the page.
let shown = nothingShown();
// Only the latest poll counts. The replies to earlier ones are dropped.
let latest = 0;
let timer = 0;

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

/** @param {() => boolean} isLatest */
async function poll(isLatest) {
  const isSame = shown.address === address();
  const url = new URL(`/api${address()}`, location.origin);
  if (isSame) {
    for (const card of followedCards()) url.searchParams.append('shown', keyOf(card));
  }
  const headers = isSame ? { 'View-Stamp': shown.stamp, 'View-Digest': shown.digest } : undefined;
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
  document.title = find(root, '[data-title]').dataset.title ?? '';
  for (const output of findAll(root, '[data-output]')) await followOutput(output);
}

/** @param {import('./session.js').Reply} reply @param {boolean} isSame */
function show(reply, isSame) {
  const focused = focusedElement();
  patchChildren(root, parse(reply.text), patchCards);
  restoreDrafts();
  shown.address = address();
  shown.digest = reply.headers.get('View-Digest') ?? '';
  const cameByFilter = focused.isConnected && focused.closest('.filters');
  if (!isSame && !cameByFilter) window.scrollTo(0, 0);
  if (!focused.isConnected) find(root, 'h1').focus({ preventScroll: true });
}

/** @param {unknown} error */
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

/**
 * setText leaves the same text alone, so that a screen reader does not say it again.
 * @param {Element} element
 * @param {string} text
 */
function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/**
 * askToSignIn only hides the view, so what was typed is still there after a new link.
 * @param {string} cause
 */
export function askToSignIn(cause) {
  root.hidden = true;
  signInPage.hidden = false;
  setText(find(document, '#sign-in-cause'), cause);
  setText(trouble, '');
  document.title = 'Sign in · toolsidecar';
}

export function signOut() {
  forgetToken();
  forgetDrafts();
  root.replaceChildren();
  shown = nothingShown();
  askToSignIn('You are signed out.');
}

/** @param {string} url */
export function go(url) {
  if (url !== address()) history.pushState(null, '', url);
  return refresh();
}

// showFilters has the controls agree with the address, after a link or the back button.
export function showFilters() {
  const query = new URLSearchParams(location.search);
  for (const control of root.querySelectorAll('.filters [name]')) {
    if (isControl(control)) control.value = query.get(control.name) ?? '';
  }
}
