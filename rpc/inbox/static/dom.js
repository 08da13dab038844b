// Finds the page's elements, and checks that they are what the script takes them for.

/**
 * must returns a node that the templates always have. It throws if that is missing or of another type.
 * @template T
 * @param {unknown} node
 * @param {new () => T} Type
 * @returns {T}
 */
export function must(node, Type) {
  if (node instanceof Type) return node;
  throw new TypeError(`expected ${Type.name}, found ${node}`);
}

/** @param {ParentNode} root @param {string} selector */
export const find = (root, selector) => must(root.querySelector(selector), HTMLElement);

/** @param {ParentNode} root @param {string} selector */
export const findAll = (root, selector) => [...root.querySelectorAll(selector)].map((node) => must(node, HTMLElement));

/** @param {Element} element @param {string} selector */
export const enclosing = (element, selector) => must(element.closest(selector), HTMLElement);

export const focusedElement = () => document.activeElement ?? document.body;

/** @param {Node} node */
export const keyOf = (node) => (node instanceof HTMLElement && node.dataset.key) || '';

/** @param {unknown} node */
export const isControl = (node) =>
  node instanceof HTMLInputElement || node instanceof HTMLTextAreaElement || node instanceof HTMLSelectElement;
