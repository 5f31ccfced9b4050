// The "Newer" and "Older" buttons, for a list that the node sends one page at a time.

import { get } from "./api.js";
import { button, el, setText } from "./dom.js";

/**
 * @param {HTMLElement} heading Gets the focus when the page changes.
 * @param {() => void} reload Must call `fetch` and then `show`.
 * @param {[back: string, forward: string]} [labels] Other labels, for a list that is not sorted by time.
 */
export function pager(heading, reload, [back, forward] = ["Newer", "Older"]) {
  const newer = button(back, previousPage);
  const older = button(forward, nextPage);
  const pageNumber = el("span", { class: "hint" });
  const element = el("div", { class: "pager", hidden: true }, newer, pageNumber, older);

  /**
   * The offset of each page after the first, up to the current one.
   * @type {number[]}
   */
  let offsets = [];
  /** @type {number | null} */
  let nextOffset = null;

  /** @param {number[]} path */
  function turnTo(path) {
    offsets = path;
    nextOffset = null;
    heading.focus();
    reload();
  }

  /** @returns {boolean} Whether there is a newer page. */
  function previousPage() {
    if (offsets.length === 0) return false;
    turnTo(offsets.slice(0, -1));
    return true;
  }

  /** @returns {boolean} Whether there is an older page. */
  function nextPage() {
    if (nextOffset === null) return false;
    turnTo([...offsets, nextOffset]);
    return true;
  }

  return {
    element,
    previousPage,
    nextPage,
    isFirst: () => offsets.length === 0,

    resetToFirst() {
      offsets = [];
      nextOffset = null;
    },

    /**
     * @template Page
     * @param {string} path
     * @param {Record<string, string>} [filter]
     * @returns {Promise<Page | null>} Null if the person has turned to another page meanwhile.
     */
    async fetch(path, filter = {}) {
      const requested = offsets;
      const query = new URLSearchParams({ ...filter, offset: String(requested.at(-1) ?? 0) });
      /** @type {Page} */
      const page = await get(`${path}?${query}`);
      return requested === offsets ? page : null;
    },

    /** @param {{next_offset: number | null}} page */
    show(page) {
      nextOffset = page.next_offset;
      setText(pageNumber, `Page ${offsets.length + 1}`);
      newer.disabled = offsets.length === 0;
      older.disabled = nextOffset === null;
      element.hidden = newer.disabled && older.disabled;
    },
  };
}
