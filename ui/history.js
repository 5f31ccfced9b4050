// The History view: one page of requests, newest first, reloaded whenever the node's state changes.

/** @import { HistoryPage, Part, State } from "./types.js" */
import { get } from "./api.js";
import { button, el, setText, viewHeading } from "./dom.js";
import { historyRow } from "./history-row.js";
import { liveList, steadily } from "./list.js";

/** @returns {Part<State>} */
export function historyView() {
  const heading = viewHeading("History");
  const rows = liveList(el("ul", { class: "history" }), {
    key: ({ id, direction }) => `${direction} ${id}`,
    create: historyRow,
  });
  const problem = el("p", { class: "problem", role: "alert" });
  const empty = el(
    "div",
    { class: "empty", hidden: true },
    el("h2", {}, "Nothing has happened yet"),
    el(
      "p",
      {},
      "Pairings, questions, answers and files are listed here, including those a rule let through.",
    ),
  );
  const newer = button("Newer", () => turnTo(offsets.slice(0, -1)));
  const older = button("Older", () => nextOffset !== null && turnTo([...offsets, nextOffset]));
  const pageNumber = el("span", { class: "hint" });
  const pager = el("div", { class: "pager", hidden: true }, newer, pageNumber, older);

  /**
   * Where each page after the first starts, up to the one on show.
   * @type {number[]}
   */
  let offsets = [];
  /** @type {number | null} */
  let nextOffset = null;
  let loading = false;
  let stale = false;

  /** @param {number[]} path */
  function turnTo(path) {
    offsets = path;
    nextOffset = null;
    heading.focus();
    load();
  }

  // One call at a time, so a burst of changes costs two calls and answers cannot overtake each other.
  async function load() {
    stale = true;
    if (loading) return;
    loading = true;
    while (stale) {
      stale = false;
      const requested = offsets;
      try {
        /** @type {HistoryPage} */
        const page = await get(`/api/history?offset=${requested.at(-1) ?? 0}`);
        if (requested === offsets) steadily(() => show(page));
      } catch (error) {
        setText(problem, error instanceof Error ? error.message : String(error));
      }
    }
    loading = false;
  }

  /** @param {HistoryPage} page */
  function show(page) {
    nextOffset = page.next_offset;
    rows.update(page.items);
    setText(problem, "");
    setText(pageNumber, `Page ${offsets.length + 1}`);
    newer.disabled = offsets.length === 0;
    older.disabled = nextOffset === null;
    pager.hidden = newer.disabled && older.disabled;
    empty.hidden = page.items.length > 0 || offsets.length > 0;
  }

  return {
    element: el("div", { class: "view" }, heading, problem, rows.element, empty, pager),
    update: load,
  };
}
