// The Projects view: the folders that peers may read, ask about and give tasks in.

import { coalescedLoader } from "../shared/action-runner.js";
import { get } from "../shared/api.js";
import { button, el, setChildren, viewHeading } from "../shared/dom.js";
import { draftKeys, dropDraft, keepDraft } from "../shared/drafts.js";
import { liveList } from "../shared/live-list.js";
import { projectEditor } from "./project-editor.js";
import { projectPanel } from "./project-panel.js";

/** @import { Component, FolderStatus, Project, StateReply } from "../shared/types.js" */
/** @import { ProjectRow } from "./project-panel.js" */

const DRAFT = "project ";

/** @returns {Component<StateReply>} */
export function projectsView() {
  const problem = el("p", { class: "problem", role: "alert" });
  const add = button("Add project", () => openEditor(null), "primary");
  const panels = liveList(el("div", { class: "stack" }), {
    key: (/** @type {ProjectRow} */ { project }) => project.id,
    create: (row) => projectPanel(row, openEditor),
  });
  const empty = el(
    "div",
    { class: "empty" },
    el("h2", {}, "No project yet"),
    el(
      "p",
      {},
      "A project is a folder that your teammates’ agents can ask about, fetch files from and give tasks in.",
    ),
  );
  const editorSlot = el("div", { class: "stack" });
  const overview = el("div", { class: "stack" }, problem, panels.element, empty);
  /** @type {Component<StateReply> | null} */
  let editor = null;
  /** @type {StateReply | null} */
  let latest = null;
  /** @type {FolderStatus[]} */
  let folders = [];
  let checkedFolders = "";

  const checkFolders = coalescedLoader(problem, async () => {
    folders = await get("/api/projects/folders");
    render();
  });

  /** @param {Project | null} project Null for a new one. */
  function openEditor(project) {
    const draftKey = DRAFT + (project?.id ?? "new");
    editor = projectEditor(project, () => {
      dropDraft(draftKey);
      closeEditor();
    });
    setChildren(editorSlot, editor.element);
    render();
    keepDraft(draftKey, editor.element);
    editor.element.querySelector("input")?.focus();
  }

  function closeEditor() {
    editor = null;
    setChildren(editorSlot);
    render();
    add.focus();
  }

  function render() {
    if (!latest) return;
    const { projects, peers, teams, wake } = latest;
    const isMissing = (/** @type {Project} */ { id }) =>
      folders.some(({ project, is_missing }) => project === id && is_missing);
    panels.update(
      projects.map((project) => ({
        project,
        peers: peers.map(({ key, name }) => ({ key, name })),
        teams: teams.map(({ id, name }) => ({ key: id, name })),
        wakes: !!wake?.wakes,
        isMissing: isMissing(project),
      })),
    );
    empty.hidden = projects.length > 0;
    // The editor takes the list's place, so that only one project is edited at a time.
    overview.hidden = editor !== null;
    add.hidden = editor !== null;
    editor?.update(latest);
  }

  /** @param {StateReply} state */
  function update(state) {
    const [draft] = latest ? [] : draftKeys(DRAFT);
    latest = state;
    render();
    const edited = state.projects.find(({ id }) => id === draft);
    if (edited || draft === "new") openEditor(edited ?? null);
    else if (draft) dropDraft(DRAFT + draft);
    const current = JSON.stringify(state.projects.map(({ id, folder }) => [id, folder]));
    if (current !== checkedFolders) checkFolders();
    checkedFolders = current;
  }

  const header = el("div", { class: "view-header" }, viewHeading("Projects"), add);
  return {
    element: el("div", { class: "view" }, header, editorSlot, overview),
    update,
    opened: checkFolders,
  };
}
