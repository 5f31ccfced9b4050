// The projects that a pairing shares: saved ones, and folders that become projects with it.

import { ACCESS_LABELS } from "../../projects/access.js";
import { folderBrowser } from "../../projects/folder-browser.js";
import { coalescedLoader } from "../../shared/action-runner.js";
import { post } from "../../shared/api.js";
import { button, el, field, idOf, setChildren } from "../../shared/dom.js";
import { fileName } from "../../shared/file-list.js";
import { inlineText } from "../../shared/hidden-characters.js";
import { liveList, preventMisclicks } from "../../shared/live-list.js";
import { hex } from "../../shared/passkey.js";

/** @import { Project, ProjectAccess, SuggestionReply } from "../../shared/types.js" */

/** @typedef {{project: Project, access: ProjectAccess, isNew: boolean}} ChosenProject */

const TYPING_PAUSE_MS = 250;

/** @param {() => void} onChange Called for a change that fires no input event. */
export function projectChoices(onChange) {
  /** @type {WeakMap<Element, () => ChosenProject | null>} */
  const readers = new WeakMap();
  const saved = liveList(el("div", { class: "rules" }), {
    // A project whose folder or name changes starts again as not shared.
    key: (/** @type {Project} */ { id, folder, name }) => JSON.stringify([id, folder, name]),
    create(project) {
      const select = accessSelect(["not_shared", "read", "read_and_tasks"]);
      const element = field(project.name, select, project.folder);
      readers.set(element, () => {
        const access = /** @type {ProjectAccess} */ (select.value);
        return access === "not_shared" ? null : { project, access, isNew: false };
      });
      return { element };
    },
  });
  const folders = el("div", { class: "stack" });
  const add = button("Share a folder…", () => preventMisclicks(addFolder));

  function addFolder() {
    const row = folderRow(onChange);
    readers.set(row.element, row.readForm);
    folders.append(row.element);
    add.textContent = "Share another folder…";
    row.focus();
  }

  return {
    opener: el("fieldset", {}, el("legend", {}, "Projects to share"), el("div", { class: "actions" }, add)),
    element: el("div", { class: "stack pairing-projects" }, saved.element, folders),

    /** @returns {ChosenProject[]} */
    readForm: () =>
      [...saved.element.children, ...folders.children].flatMap((row) => readers.get(row)?.() ?? []),

    /** @param {Project[]} projects */
    update(projects) {
      saved.update(projects);
      saved.element.hidden = projects.length === 0;
    },
  };
}

/** @param {() => void} onChange */
function folderRow(onChange) {
  const id = hex(crypto.getRandomValues(new Uint8Array(8)));
  const input = el("input", {
    type: "text",
    class: "monospace",
    autocomplete: "off",
    spellcheck: "false",
    placeholder: "~/projects/shop",
  });
  const access = accessSelect(["read", "read_and_tasks"]);
  const problem = el("p", { class: "hint", "aria-live": "polite" });
  const summary = el("p", { class: "hint", "aria-live": "polite" });
  input.setAttribute("aria-describedby", `${idOf(problem)} ${idOf(summary)}`);
  /** @type {SuggestionReply | null} What the node says about the folder as it is typed now. */
  let found = null;
  let typingTimer = 0;

  /** @param {SuggestionReply | null} reply */
  function show(reply) {
    found = reply;
    const { name = "", description = "" } = reply?.suggestion ?? {};
    setChildren(
      summary,
      reply && fileName(reply.folder),
      reply && inlineText(` is offered as “${name}”${description ? `: ${description}` : "."}`),
    );
    onChange();
  }

  const inspect = coalescedLoader(problem, async () => {
    const typed = input.value;
    if (typed.trim() === "") return;
    const reply = await post("/api/projects/suggest", { folder: typed });
    if (typed === input.value) preventMisclicks(() => show(/** @type {SuggestionReply} */ (reply)));
  });
  const browser = folderBrowser(input, () => {
    show(null);
    inspect();
  });
  input.addEventListener("input", () => {
    show(null);
    clearTimeout(typingTimer);
    typingTimer = setTimeout(inspect, TYPING_PAUSE_MS);
  });

  const fields = el(
    "div",
    { class: "pairing-folder" },
    field("Folder", input),
    browser.opener,
    field("Access", access),
  );
  return {
    element: el("div", { class: "field" }, fields, problem, summary, browser.element),
    focus: () => input.focus(),

    /** @returns {ChosenProject | null} With the safest switches. The Projects view has the others. */
    readForm() {
      if (input.value.trim() === "") return null;
      const project = {
        id,
        folder: found?.folder ?? input.value,
        name: found?.suggestion.name ?? "",
        description: found?.suggestion.description ?? "",
        test_command: null,
        own_copy: true,
        commands: false,
        internet: /** @type {const} */ ("off"),
        reads_repository: false,
        peers: {},
      };
      return { project, access: /** @type {ProjectAccess} */ (access.value), isNew: true };
    },
  };
}

/** @param {ProjectAccess[]} values */
function accessSelect(values) {
  return el("select", {}, ...values.map((value) => el("option", { value }, ACCESS_LABELS[value])));
}
