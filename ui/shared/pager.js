// "Newer" and "Older", for a list that the node sends a page at a time.

import { get } from "./api.js";
import { button, el, setText } from "./dom.js";

/**
 * @param {HTMLElement} heading Takes the focus when the page turns.
 * @param {() => void} reload Has the owner call `fetch`, then `show`.
 * @param {[back: string, on: string]} [labels] For a list that is not in order of time.
 */
export function pager(heading, reload, [back, on] = ["Newer", "Older"]) {
  const newer = button(back, turnToNewer);
  const older = button(on, turnToOlder);
  const pageNumber = el("span", { class: "hint" });
  const element = el("div", { class: "pager", hidden: true }, newer, pageNumber, older);

  /**
   * Where each page after the first starts, up to the one on show.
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
  function turnToNewer() {
    if (offsets.length === 0) return false;
    turnTo(offsets.slice(0, -1));
    return true;
  }

  /** @returns {boolean} Whether there is an older page. */
  function turnToOlder() {
    if (nextOffset === null) return false;
    turnTo([...offsets, nextOffset]);
    return true;
  }

  return {
    element,
    turnToNewer,
    turnToOlder,
    isFirst: () => offsets.length === 0,

    rewind() {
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
