// A list that follows live data without rebuilding the rows that stay.

/** @import { Part } from "./types.js" */

/** Long enough to outlast a double click, or a click that was already on its way. */
const SETTLE_MS = 500;

/**
 * @template T
 * @typedef {object} ListOptions
 * @property {(item: T) => string} key
 * @property {(item: T) => {element: HTMLElement, update?: (item: T) => void}} create
 * @property {boolean} [appendOnly] New rows go last, wherever the data puts them.
 * @property {(row: HTMLElement) => HTMLElement | null} [standIn] Takes the place of a row that is going.
 * @property {(item: T) => HTMLElement | undefined} [placeFor] The stand-in that a new row replaces.
 */

/**
 * @template T
 * @param {HTMLElement} element
 * @param {ListOptions<T>} options
 * @returns {Part<T[]>}
 */
export function liveList(element, { key, create, appendOnly, standIn, placeFor }) {
  /** @type {Map<string, ReturnType<typeof create>>} */
  const rows = new Map();

  /** @param {T[]} items */
  function update(items) {
    const wanted = new Set(items.map(key));
    for (const [rowKey, row] of rows) {
      if (wanted.has(rowKey)) continue;
      rows.delete(rowKey);
      removeRow(row.element, standIn?.(row.element));
    }

    /** @type {HTMLElement | null} */
    let previous = null;
    for (const item of items) {
      let row = rows.get(key(item));
      if (!row) {
        row = create(item);
        rows.set(key(item), row);
        const place = placeFor?.(item);
        if (place) removeRow(place, row.element);
        else if (appendOnly) element.append(row.element);
      }
      /** @type {Element | null} */
      const inPlace = previous ? previous.nextElementSibling : element.firstElementChild;
      if (!appendOnly && inPlace !== row.element) element.insertBefore(row.element, inPlace);
      row.update?.(item);
      previous = row.element;
    }
  }

  return { element, update };
}

/**
 * Takes a row out. If it had the focus, that goes to a neighbour rather than back to the top of the page.
 * @param {Element} row
 * @param {HTMLElement | null} [replacement]
 */
export function removeRow(row, replacement) {
  if (replacement) row.after(replacement);
  if (row.contains(document.activeElement)) {
    const heir = row.nextElementSibling ?? row.previousElementSibling ?? document.querySelector("h1");
    if (heir instanceof HTMLElement) {
      heir.tabIndex = -1;
      heir.focus({ preventScroll: true });
    }
  }
  row.remove();
}

/** @type {WeakMap<Element, number>} */
const settleTimers = new WeakMap();

/**
 * Runs a change to the page. Buttons that it adds or moves ignore the pointer for a moment, so a click
 * meant for one request cannot land on another.
 * @param {() => void} change
 */
export function steadily(change) {
  const positions = () =>
    new Map([...document.querySelectorAll(".actions")].map((row) => [row, row.getBoundingClientRect().top]));
  const before = positions();
  change();
  // With no buttons on show before, no click was on its way.
  if (before.size === 0) return;
  for (const [row, top] of positions()) {
    if (before.get(row) === top) continue;
    row.classList.add("settling");
    clearTimeout(settleTimers.get(row));
    settleTimers.set(
      row,
      setTimeout(() => row.classList.remove("settling"), SETTLE_MS),
    );
  }
}
