// The form that adds or changes a project.

import { actionRunner, coalescedLoader } from "../shared/action-runner.js";
import { post } from "../shared/api.js";
import { button, el, field, form, idOf } from "../shared/dom.js";
import { inlineText } from "../shared/hidden-characters.js";
import { touch } from "../shared/passkey.js";
import { folderBrowser } from "./folder-browser.js";
import { sharingSelects } from "./sharing-selects.js";
import { taskSwitches } from "./task-switches.js";
import { testTrial } from "./test-trial.js";

/** @import { Component, Project, StateReply, SuggestionReply } from "../shared/types.js" */

const TYPING_PAUSE_MS = 250;
const CODE_INPUT = { type: "text", class: "monospace", autocomplete: "off", spellcheck: "false" };
const TEST_HINT =
  "Drawbridge runs this after each task, and puts the result in the receipt. It runs the task’s code in " +
  "the sandbox, even if tasks may not run commands.";

/**
 * @param {Project | null} saved Null for a new project.
 * @param {() => void} onClose
 * @returns {Component<StateReply>}
 */
export function projectEditor(saved, onClose) {
  const { problem, run } = actionRunner();
  const id = saved?.id ?? randomId();
  const folder = el("input", { ...CODE_INPUT, placeholder: "~/projects/shop", required: true });
  folder.value = saved?.folder ?? "";
  const name = suggestedInput({ type: "text", autocomplete: "off" }, saved?.name);
  const description = suggestedInput({ type: "text", autocomplete: "off" }, saved?.description);
  const testCommand = suggestedInput(CODE_INPUT, saved ? (saved.test_command ?? "") : undefined);
  const folderNote = el("p", { class: "hint", "aria-live": "polite" });
  const switches = taskSwitches(saved);
  const sharing = sharingSelects(saved);
  const useSuggestions = button("Fill in the empty fields from the folder", fillEmptyFields, "quiet");
  useSuggestions.hidden = true;
  useSuggestions.classList.add("helper-button");
  const browser = folderBrowser(folder, () => {
    switches.forgetFolder();
    inspect();
  });
  const trial = testTrial(() => readForm());
  const suggested = [name, description, testCommand];
  let typingTimer = 0;

  const inspect = coalescedLoader(folderNote, async () => {
    const typed = folder.value;
    if (typed.trim() === "") return;
    /** @type {SuggestionReply} */
    const found = await post("/api/projects/suggest", { folder: typed }).catch((error) => {
      for (const input of suggested) input.suggest("");
      throw error;
    });
    if (typed !== folder.value) return;
    name.suggest(found.suggestion.name);
    description.suggest(found.suggestion.description);
    testCommand.suggest(found.suggestion.test_command);
    useSuggestions.hidden = !suggested.some((input) => input.hasUnusedSuggestion());
    switches.showFolder(found);
    element.dataset.inspected = typed;
  });

  folder.addEventListener("input", () => {
    switches.forgetFolder();
    clearTimeout(typingTimer);
    typingTimer = setTimeout(inspect, TYPING_PAUSE_MS);
  });

  function close() {
    trial.stop();
    onClose();
  }

  function fillEmptyFields() {
    for (const input of suggested) input.useSuggestion();
    name.element.focus();
    useSuggestions.hidden = true;
  }

  /** @returns {Project} */
  const readForm = () => ({
    id,
    folder: folder.value,
    name: name.element.value,
    description: description.element.value,
    test_command: testCommand.element.value.trim() || null,
    ...sharing.readForm(),
    ...switches.readForm(),
  });

  async function save() {
    // The form must keep showing what the touch is about to sign.
    for (const input of suggested) input.hold(true);
    try {
      const message = await touch({ type: "save_project", project: readForm() });
      close();
      return message;
    } finally {
      for (const input of suggested) input.hold(false);
    }
  }

  const heading = el("h2", {}, ...(saved ? ["Edit ", inlineText(saved.name)] : ["New project"]));
  const folderField = field("Folder", folder);
  folder.setAttribute("aria-describedby", idOf(folderNote));
  folderField.classList.add("with-button");
  folderField.append(browser.opener, folderNote);
  const element = el(
    "section",
    { class: "panel project-editor" },
    heading,
    form(
      () => run(save),
      folderField,
      browser.element,
      el(
        "div",
        { class: "project-texts" },
        field("Name", name.element),
        field("Description", description.element),
      ),
      field("Test command", testCommand.element, TEST_HINT),
      useSuggestions,
      trial.element,
      sharing.element,
      switches.element,
      el(
        "div",
        { class: "actions" },
        el("button", { class: "primary" }, "Save project"),
        button("Cancel", close),
      ),
    ),
    problem,
  );
  inspect();

  return { element, update: sharing.update };
}

/**
 * An input that follows the folder's suggestion until the person types in it.
 * @param {Record<string, string>} attributes
 * @param {string | undefined} saved A saved value counts as typed, even if it is empty.
 */
function suggestedInput(attributes, saved) {
  const element = el("input", attributes);
  element.value = saved ?? "";
  let isTyped = saved !== undefined;
  let isHeld = false;
  let suggestion = "";
  element.addEventListener("input", () => {
    isTyped = true;
  });

  return {
    element,
    hasUnusedSuggestion: () => element.value === "" && suggestion !== "",

    /** @param {string} text */
    suggest(text) {
      suggestion = text;
      if (isTyped || isHeld || element.value === text) return;
      element.value = text;
      // The person may be about to type here, and that should replace the suggestion.
      if (document.activeElement === element) element.select();
    },

    useSuggestion() {
      element.value ||= suggestion;
    },

    /** @param {boolean} value Whether to ignore suggestions for now. */
    hold(value) {
      isHeld = value;
    },
  };
}

/** The page chooses the id, so that saving twice cannot add the project twice. */
function randomId() {
  const bytes = crypto.getRandomValues(new Uint8Array(8));
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}
