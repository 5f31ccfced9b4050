// The Brain view: this computer's decisions, searched and paged by the node, and reloaded as they change.

import { oneAtATime } from "../shared/action-runner.js";
import { button, el, fill, setText, viewHeading } from "../shared/dom.js";
/** @import { DecisionsPage, OwnDecision, Part, State } from "../shared/types.js" */
import { plural } from "../shared/format.js";
import { liveList, steadily } from "../shared/live-list.js";
import { pager } from "../shared/pager.js";
import { searchField } from "../shared/search-field.js";
import { decisionEditor } from "./decision-editor.js";
import { brainRow } from "./decision-row.js";

/** @returns {Part<State>} */
export function brainView() {
  const heading = viewHeading("Brain");
  const problem = el("p", { class: "problem", role: "alert" });
  const pages = pager(heading, () => load(), ["Previous", "Next"]);
  const search = searchField("Search decisions", () => {
    pages.rewind();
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
      "When you settle something, tell your agent: “Record that decision in Drawbridge.” It stays private " +
        "unless it is shared, and then a teammate’s agent can find it even while you are away.",
    ),
  );

  /** The ids of those whose editor is open. */
  const editing = new Set();
  /** @type {OwnDecision[]} */
  let listed = [];
  /**
   * The computers that keep a copy of what is shared.
   * @type {string[]}
   */
  let keepers = [];

  const rows = liveList(el("div", { class: "stack" }), {
    key: (/** @type {{decision: OwnDecision, keepers: string[]}} */ { decision }) => decision.id,
    create: ({ decision }) =>
      brainRow(decision, (isEditing) => {
        if (isEditing) editing.add(decision.id);
        else if (editing.delete(decision.id)) load();
      }),
  });

  const load = oneAtATime(problem, async () => {
    const q = search.words();
    /** @type {DecisionsPage | null} */
    const page = await pages.fetch("/api/brain", { q });
    if (page) steadily(() => show(page, q !== ""));
  });

  /**
   * @param {DecisionsPage} page
   * @param {boolean} searched
   */
  function show(page, searched) {
    if (page.decisions.length === 0 && pages.turnToNewer()) return;
    listed = withEdited(page.decisions);
    const focused = document.activeElement;
    rows.update(listed.map((decision) => ({ decision, keepers })));
    // A row that moves drops the focus.
    if (focused instanceof HTMLElement && document.activeElement === document.body) focused.focus();
    pages.show(page);
    setText(total, describeTotal(page.total, searched));
    empty.hidden = searched || listed.length > 0;
  }

  /**
   * One that is being edited keeps its place, even once it is deleted or belongs on another page.
   * @param {OwnDecision[]} decisions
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
      fill(draft);
      add.hidden = false;
      add.focus();
      if (!saved) return;
      // Where the new one is.
      search.input.value = "";
      pages.rewind();
      load();
    });
    fill(draft, el("section", { class: "panel" }, el("h2", {}, "New decision"), editor.element));
    add.hidden = true;
    editor.focus();
  }

  /** @param {State} state */
  function update({ peers }) {
    keepers = peers.filter(({ rules }) => rules.brain === "automatic").map(({ name }) => name);
    load();
  }

  const tools = el("div", { class: "filters" }, search.element, add);
  const parts = [tools, draft, problem, total, rows.element, empty, pages.element];
  return { element: el("div", { class: "view brain" }, heading, ...parts), update };
}

/**
 * @param {number} total
 * @param {boolean} searched
 */
function describeTotal(total, searched) {
  if (total === 0) return searched ? "No decision matches. Try fewer words, or the start of one." : "";
  if (!searched) return `${plural(total, "decision")}, newest first`;
  return `${plural(total, "match", "matches")}, best first`;
}
