// The Brain view: this computer's decisions, searched and paged by the node, and reloaded as they change.

import { coalescedLoader } from "../shared/action-runner.js";
import { button, el, setChildren, setText, viewHeading } from "../shared/dom.js";
import { hasDraft } from "../shared/drafts.js";
import { plural } from "../shared/format.js";
import { liveList, preventMisclicks } from "../shared/live-list.js";
import { pager } from "../shared/pager.js";
import { searchField } from "../shared/search-field.js";
import { decisionEditor, draftKeyOf } from "./decision-editor.js";
import { decisionRow } from "./decision-row.js";

/** @import { Component, DecisionView, DecisionsPage, StateReply } from "../shared/types.js" */

const INTRO = "Decisions that you and your agent have recorded. Teammates can search those that you share.";

/** @returns {Component<StateReply>} */
export function brainView() {
  const heading = viewHeading("Brain");
  const problem = el("p", { class: "problem", role: "alert" });
  const pages = pager(heading, () => load(), ["Previous", "Next"]);
  const search = searchField("Search decisions", () => {
    pages.resetToFirst();
    load();
  });
  const total = el("p", { class: "hint", "aria-live": "polite" });
  const add = button("New decision", startNew);
  const draft = el("div", { class: "stack" });
  const empty = el(
    "div",
    { class: "empty", hidden: true },
    el("h2", {}, "No decision is recorded yet"),
    el(
      "p",
      {},
      "When you decide something, tell your agent: “Record that decision in Drawbridge.” A decision " +
        "stays private unless it is shared. A teammate whose Brain rule is Automatic keeps a copy, and can " +
        "search it while you are away.",
    ),
  );

  /** The ids of the decisions that are being edited. */
  const editing = new Set();
  /** @type {DecisionView[]} */
  let listed = [];
  /**
   * The computers that keep a copy of what is shared.
   * @type {string[]}
   */
  let peersWithCopy = [];

  const rows = liveList(el("div", { class: "stack" }), {
    key: (/** @type {{decision: DecisionView, peersWithCopy: string[]}} */ { decision }) => decision.id,
    create: ({ decision }) =>
      decisionRow(decision, (isEditing) => {
        if (isEditing) editing.add(decision.id);
        else if (editing.delete(decision.id)) load();
      }),
  });

  const load = coalescedLoader(problem, async () => {
    const q = search.words();
    /** @type {DecisionsPage | null} */
    const page = await pages.fetch("/api/brain", { q });
    if (page) preventMisclicks(() => show(page, q !== ""));
  });

  /**
   * @param {DecisionsPage} page
   * @param {boolean} searched
   */
  function show(page, searched) {
    if (page.decisions.length === 0 && pages.previousPage()) return;
    listed = withEdited(page.decisions);
    const focused = document.activeElement;
    rows.update(listed.map((decision) => ({ decision, peersWithCopy })));
    // A row loses the focus when it is moved.
    if (focused instanceof HTMLElement && document.activeElement === document.body) focused.focus();
    pages.show(page);
    setText(total, describeTotal(page.total, searched));
    empty.hidden = searched || listed.length > 0;
  }

  /**
   * Keeps a decision that is being edited in the list, even if it was deleted or now belongs on another page.
   * @param {DecisionView[]} decisions
   */
  function withEdited(decisions) {
    const all = [...decisions];
    for (const [index, old] of listed.entries()) {
      if (editing.has(old.id) && !all.some(({ id }) => id === old.id)) all.splice(index, 0, old);
    }
    return all;
  }

  function startNew() {
    const editor = decisionEditor(null, (saved) => {
      setChildren(draft);
      add.hidden = false;
      add.focus();
      if (!saved) return;
      // Go to the first page, where the new decision is.
      search.input.value = "";
      pages.resetToFirst();
      load();
    });
    setChildren(draft, el("section", { class: "panel" }, el("h2", {}, "New decision"), editor.element));
    add.hidden = true;
    editor.focus();
  }

  /** @param {StateReply} state */
  function update({ peers }) {
    peersWithCopy = peers.filter(({ rules }) => rules.brain === "automatic").map(({ name }) => name);
    load();
  }

  if (hasDraft(draftKeyOf(null))) startNew();

  const tools = el("div", { class: "filters" }, search.element, add);
  const intro = el("p", { class: "hint" }, INTRO);
  const parts = [intro, tools, draft, problem, total, rows.element, empty, pages.element];
  return { element: el("div", { class: "view brain" }, heading, ...parts), update };
}

/**
 * @param {number} total
 * @param {boolean} searched
 */
function describeTotal(total, searched) {
  if (total === 0)
    return searched ? "No decision matches. Try fewer words, or only the beginning of a word." : "";
  if (!searched) return `${plural(total, "decision")}, newest first`;
  return `${plural(total, "match", "matches")}, best first`;
}
