// The session's token stays in this tab's sessionStorage and travels in a header.
// A cookie would also be sent to any other server on this host.

/** @typedef {{status: number, headers: Headers, text: string}} Reply */

const storageKey = 'toolsidecar-token';
const patience = 15_000;

// Refusal is a reply of the server that says no. Any other error means that no reply came.
export class Refusal extends Error {
  /** @param {number} status @param {string} detail */
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

export const hasToken = () => sessionStorage.getItem(storageKey) !== null;
export const forgetToken = () => sessionStorage.removeItem(storageKey);

/**
 * send returns the reply's status, headers and text. With a body it is a POST.
 * @param {string | URL} url
 * @param {{body?: URLSearchParams, headers?: Record<string, string>}} [options]
 * @returns {Promise<Reply>}
 */
export async function send(url, { body, headers } = {}) {
  const response = await fetch(url, {
    method: body ? 'POST' : 'GET',
    body,
    headers: { ...headers, Authorization: `Bearer ${sessionStorage.getItem(storageKey) ?? ''}` },
    redirect: 'error',
    signal: AbortSignal.timeout(patience),
  });
  const text = await response.text();
  if (response.headers.get('Content-Type') === 'application/problem+json') {
    /** @type {{detail: string}} */
    const problem = JSON.parse(text);
    throw new Refusal(response.status, problem.detail);
  }
  if (!response.ok && response.status !== 409) {
    throw new Error(`HTTP ${response.status}`); // It comes from a proxy.
  }
  return { status: response.status, headers: response.headers, text };
}

// takeCode returns the code of a sign-in link, if the address bar has one, and takes it out of there.
export function takeCode() {
  const code = new URLSearchParams(location.hash.slice(1)).get('code');
  if (code !== null) history.replaceState(null, '', location.pathname + location.search);
  return code;
}

/**
 * signIn blocks, so that the page has not loaded until it has its token. A reload in between would waste the link.
 * @param {string} code
 */
export function signIn(code) {
  const request = new XMLHttpRequest();
  request.open('POST', '/api/sign-in', false);
  request.send(new URLSearchParams({ code }));
  /** @type {{token: string, detail: string}} The status says which of the two it has. */
  const reply = JSON.parse(request.responseText);
  if (request.status !== 200) throw new Refusal(request.status, reply.detail);
  sessionStorage.setItem(storageKey, reply.token);
}
