// A list that updates from live data without rebuilding the rows that remain.

/** @import { Component } from "./types.js" */

/** Long enough to outlast a double click, or a click that was already on its way. */
const MISCLICK_DELAY_MS = 500;

/**
 * @template T
 * @typedef {object} ListOptions
 * @property {(item: T) => string} key
 * @property {(item: T) => {element: HTMLElement, update?: (item: T) => void}} create
 * @property {boolean} [appendOnly] Adds new rows at the end, regardless of their position in the data.
 * @property {(row: HTMLElement) => HTMLElement | null} [placeholderFor] Builds a placeholder for a removed
 *   row.
 * @property {(item: T) => HTMLElement | undefined} [findPlaceholder] Finds the placeholder that a new row
 *   replaces.
 */

/**
 * @template T
 * @param {HTMLElement} element
 * @param {ListOptions<T>} options
 * @returns {Component<T[]>}
 */
export function liveList(element, { key, create, appendOnly, placeholderFor, findPlaceholder }) {
  /** @type {Map<string, ReturnType<typeof create>>} */
  const rows = new Map();

  /** @param {T[]} items */
  function update(items) {
    const wanted = new Set(items.map(key));
    for (const [rowKey, row] of rows) {
      if (wanted.has(rowKey)) continue;
      rows.delete(rowKey);
      removeRow(row.element, placeholderFor?.(row.element));
    }

    /** @type {HTMLElement | null} */
    let previous = null;
    for (const item of items) {
      let row = rows.get(key(item));
      if (!row) {
        row = create(item);
        rows.set(key(item), row);
        const placeholder = findPlaceholder?.(item);
        if (placeholder) removeRow(placeholder, row.element);
        else if (appendOnly) element.append(row.element);
      }
      /** @type {Element | null} */
      const current = previous ? previous.nextElementSibling : element.firstElementChild;
      if (!appendOnly && current !== row.element) element.insertBefore(row.element, current);
      row.update?.(item);
      previous = row.element;
    }
  }

  return { element, update };
}

/**
 * Removes a row. If the row had the focus, the focus moves to a neighbour instead of the top of the page.
 * @param {Element} row
 * @param {HTMLElement | null} [replacement]
 */
export function removeRow(row, replacement) {
  if (replacement) row.after(replacement);
  if (row.contains(document.activeElement)) {
    const neighbour = row.nextElementSibling ?? row.previousElementSibling ?? document.querySelector("h1");
    if (neighbour instanceof HTMLElement) {
      neighbour.tabIndex = -1;
      neighbour.focus({ preventScroll: true });
    }
  }
  row.remove();
}

/** @type {WeakMap<Element, number>} */
const misclickTimers = new WeakMap();

/**
 * Applies a change to the page. Buttons that the change adds or moves ignore the pointer briefly, so a click
 * meant for one request cannot land on another.
 * @param {() => void} change
 */
export function preventMisclicks(change) {
  const positions = () =>
    new Map([...document.querySelectorAll(".actions")].map((row) => [row, row.getBoundingClientRect().top]));
  const before = positions();
  change();
  // If there were no buttons before, the person cannot have been about to click one.
  if (before.size === 0) return;
  for (const [row, top] of positions()) {
    if (before.get(row) === top) continue;
    row.classList.add("just-moved");
    clearTimeout(misclickTimers.get(row));
    misclickTimers.set(
      row,
      setTimeout(() => row.classList.remove("just-moved"), MISCLICK_DELAY_MS),
    );
  }
}
