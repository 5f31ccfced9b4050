// The History view: one page of requests, newest first, reloaded whenever the node's state changes.
// A link to #/history/ID opens that request's row.

import { coalescedLoader } from "../shared/action-runner.js";
import { el, setText, viewHeading } from "../shared/dom.js";
import { liveList, preventMisclicks } from "../shared/live-list.js";
import { pager } from "../shared/pager.js";
import { announce } from "../shared/status.js";
import { latestInThread } from "./earlier-turns.js";
import { historyFilter } from "./history-filter.js";
import { historyRow } from "./history-row.js";

/** @import { Component, HistoryPage, StateReply } from "../shared/types.js" */

/** @returns {Component<StateReply>} */
export function historyView() {
  const heading = viewHeading("History");
  const rows = liveList(el("ul", { class: "history" }), {
    key: ({ id, direction, peer }) => `${direction} ${id} ${peer}`,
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
      "Pairings, questions, answers, tasks, files and searches are listed here, including those that a " +
        "rule cleared automatically.",
    ),
  );
  const noMatch = el("p", { class: "hint no-match", "aria-live": "polite" });
  const pages = pager(heading, () => load());
  const filter = historyFilter(() => {
    linkedRequest = null;
    pages.resetToFirst();
    load();
  });

  /**
   * The id of the request that the URL links to, until its row is found.
   * @type {string | null}
   */
  let linkedRequest = null;

  const load = coalescedLoader(problem, async () => {
    const linked = linkedRequest;
    const latest = linked && (await latestInThread(linked));
    if (latest && linkedRequest === linked) linkedRequest = latest;
    /** @type {HistoryPage | null} */
    const page = await pages.fetch("/api/history", filter.query());
    if (page) preventMisclicks(() => show(page));
  });

  /** @param {HistoryPage} page */
  function show(page) {
    rows.update(page.items);
    pages.show(page);
    filter.addComputers(page.items.filter(({ kind }) => kind !== "relay").map(({ peer }) => peer));
    const isEmpty = page.items.length === 0 && pages.isFirst();
    empty.hidden = !isEmpty || filter.isSet();
    setText(noMatch, isEmpty && filter.isSet() ? "Nothing in History matches." : "");
    if (linkedRequest !== null) openLinkedRow(linkedRequest);
  }

  /** @param {string} id */
  function openLinkedRow(id) {
    const row = [...rows.element.querySelectorAll("details")].find(({ dataset }) => dataset.request === id);
    if (!row && pages.nextPage()) return;
    linkedRequest = null;
    if (!row) return announce("That request is no longer in History.");
    row.open = true;
    row.querySelector("summary")?.focus();
    row.scrollIntoView();
  }

  /** @param {StateReply} state */
  function update({ peers }) {
    filter.addComputers(peers.map(({ name }) => name));
    const [, , linked] = location.hash.split("/");
    if (linked) {
      linkedRequest = linked;
      filter.clear();
      pages.resetToFirst();
      history.replaceState(null, "", "#/history");
    }
    load();
  }

  const parts = [filter.element, problem, noMatch, rows.element, empty, pages.element];
  return { element: el("div", { class: "view" }, heading, ...parts), update };
}
