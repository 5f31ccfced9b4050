// The History view: one page of requests, newest first, reloaded whenever the node's state changes.
// A link to #/history/ID opens that request's row.

/** @import { HistoryPage, Part, State } from "../shared/types.js" */
import { oneAtATime } from "../shared/action-runner.js";
import { el, setText, viewHeading } from "../shared/dom.js";
import { liveList, steadily } from "../shared/live-list.js";
import { pager } from "../shared/pager.js";
import { announce } from "../shared/status-bar.js";
import { historyFilter } from "./history-filter.js";
import { historyRow } from "./history-row.js";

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
      "Pairings, questions, answers, tasks, files and searches are listed here, including those a rule let through.",
    ),
  );
  const noMatch = el("p", { class: "hint no-match", "aria-live": "polite" });
  const pages = pager(heading, () => load());
  const filter = historyFilter(() => {
    sought = null;
    pages.rewind();
    load();
  });

  /**
   * The request that a link led to, until its row is found.
   * @type {string | null}
   */
  let sought = null;

  const load = oneAtATime(problem, async () => {
    /** @type {HistoryPage | null} */
    const page = await pages.fetch("/api/history", filter.chosen());
    if (page) steadily(() => show(page));
  });

  /** @param {HistoryPage} page */
  function show(page) {
    rows.update(page.items);
    pages.show(page);
    filter.offer(page.items.filter(({ kind }) => kind !== "relay").map(({ peer }) => peer));
    const isEmpty = page.items.length === 0 && pages.isFirst();
    empty.hidden = !isEmpty || filter.isSet();
    setText(noMatch, isEmpty && filter.isSet() ? "Nothing in History matches." : "");
    if (sought !== null) seek(sought);
  }

  /** @param {string} id */
  function seek(id) {
    const row = [...rows.element.querySelectorAll("details")].find(({ dataset }) => dataset.request === id);
    if (!row && pages.turnToOlder()) return;
    sought = null;
    if (!row) return announce("That request is no longer in History.");
    row.open = true;
    row.querySelector("summary")?.focus();
    row.scrollIntoView();
  }

  /** @param {State} state */
  function update({ peers }) {
    filter.offer(peers.map(({ name }) => name));
    const [, , linked] = location.hash.split("/");
    if (linked) {
      sought = linked;
      filter.clear();
      pages.rewind();
      history.replaceState(null, "", "#/history");
    }
    load();
  }

  const parts = [filter.element, problem, noMatch, rows.element, empty, pages.element];
  return { element: el("div", { class: "view" }, heading, ...parts), update };
}
