// The History view: one page of requests, newest first, reloaded whenever the node's state changes.
// A link to #/history/ID opens that request's row.

/** @import { HistoryPage, Part, State } from "./types.js" */
import { get } from "./api.js";
import { oneAtATime } from "./attempt.js";
import { button, el, setText, viewHeading } from "./dom.js";
import { historyRow } from "./history-row.js";
import { liveList, steadily } from "./list.js";
import { announce } from "./status.js";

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
      "Pairings, questions, answers, tasks and files are listed here, including those a rule let through.",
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
  /**
   * The request that a link led to, until its row is found.
   * @type {string | null}
   */
  let sought = null;

  /** @param {number[]} path */
  function turnTo(path) {
    offsets = path;
    nextOffset = null;
    heading.focus();
    load();
  }

  const load = oneAtATime(problem, async () => {
    const requested = offsets;
    /** @type {HistoryPage} */
    const page = await get(`/api/history?offset=${requested.at(-1) ?? 0}`);
    if (requested === offsets) steadily(() => show(page));
  });

  /** @param {HistoryPage} page */
  function show(page) {
    nextOffset = page.next_offset;
    rows.update(page.items);
    setText(pageNumber, `Page ${offsets.length + 1}`);
    newer.disabled = offsets.length === 0;
    older.disabled = nextOffset === null;
    pager.hidden = newer.disabled && older.disabled;
    empty.hidden = page.items.length > 0 || offsets.length > 0;
    if (sought !== null) seek(sought);
  }

  /** @param {string} id */
  function seek(id) {
    const row = [...rows.element.querySelectorAll("details")].find(({ dataset }) => dataset.request === id);
    if (!row && nextOffset !== null) return turnTo([...offsets, nextOffset]);
    sought = null;
    if (!row) return announce("That request is no longer in History.");
    row.open = true;
    row.querySelector("summary")?.focus();
    row.scrollIntoView();
  }

  function update() {
    const [, , linked] = location.hash.split("/");
    if (linked) {
      sought = linked;
      offsets = [];
      history.replaceState(null, "", "#/history");
    }
    load();
  }

  return {
    element: el("div", { class: "view" }, heading, problem, rows.element, empty, pager),
    update,
  };
}
