// The form for a new decision, or for changing one.

import { actionRunner } from "../shared/action-runner.js";
import { PageError } from "../shared/api.js";
import { button, el, field, form } from "../shared/dom.js";
import { dropDraft, keepDraft } from "../shared/drafts.js";
import { touch } from "../shared/passkey.js";

/** @import { Decision, DecisionView } from "../shared/types.js" */

/** @type {Decision} */
const BLANK = { title: "", decision: "", why: "", alternatives: [], sources: [], tags: [] };
const CHANGED =
  "This decision was changed elsewhere, and its new text is shown above. Saving will replace that text.";
const GONE =
  "This decision was changed or deleted elsewhere. You can save your text as a new private decision.";

/** @param {DecisionView | null} decision Null for a new one. */
export function draftKeyOf(decision) {
  return `decision ${decision?.id ?? "new"}`;
}

/**
 * @param {DecisionView | null} original
 * @param {(saved: boolean) => void} onClose
 */
export function decisionEditor(original, onClose) {
  const { problem, run } = actionRunner();
  const start = original ?? BLANK;
  let current = original;

  const title = el("input", { type: "text", required: true, dir: "auto", value: start.title });
  const decision = textArea(start.decision, true);
  const why = textArea(start.why, true);
  const alternatives = listField(textArea(start.alternatives.join("\n")), start.alternatives, "\n");
  const sources = listField(textArea(start.sources.join("\n")), start.sources, "\n");
  const tags = listField(el("input", { type: "text", value: start.tags.join(", ") }), start.tags, /[,，、]/);
  const changed = el("p", { class: "caution", hidden: true }, CHANGED);
  const saveAsNew = button("Keep as a new decision", () => element.reportValidity() && run(() => save(null)));
  saveAsNew.hidden = true;
  const effect = original
    ? "Every computer with a copy gets the change."
    : "It stays private until you share it.";

  const element = form(
    () => run(() => save(current)),
    changed,
    field("Title", title),
    field("Decision", decision),
    field("Why", why),
    field("Alternatives", alternatives.control, "What else was considered, one per line."),
    field("Sources", sources.control, "Files or URLs, one per line."),
    field("Tags", tags.control, "Separated by commas."),
    el(
      "div",
      { class: "action-row" },
      el("p", { class: "hint" }, `Saving needs your passkey. ${effect}`),
      el(
        "div",
        { class: "actions" },
        el("button", { class: "primary" }, "Save decision"),
        saveAsNew,
        button("Cancel", () => close(false)),
      ),
    ),
    problem,
  );
  element.className = "decision-editor";
  keepDraft(draftKeyOf(original), element);

  /** @param {boolean} saved */
  function close(saved) {
    dropDraft(draftKeyOf(original));
    onClose(saved);
  }

  /** @param {DecisionView | null} replaced */
  async function save(replaced) {
    const message = await touch({
      type: "save_decision",
      replaces: replaced && { id: replaced.id, digest: replaced.digest },
      decision: {
        title: title.value,
        decision: decision.value,
        why: why.value,
        alternatives: alternatives.items(),
        sources: sources.items(),
        tags: tags.items(),
      },
    }).catch((error) => {
      if (!(error instanceof PageError) || error.code !== "decision_changed") throw error;
      saveAsNew.hidden = false;
      throw new PageError(error.code, GONE);
    });
    close(true);
    return message;
  }

  return {
    element,
    focus: () => title.focus(),

    /**
     * Records the latest saved version without changing what the person typed.
     * @param {DecisionView} latest
     * @returns {boolean} Whether its text is no longer the one that the editor began with.
     */
    trackSaved(latest) {
      current = latest;
      changed.hidden = textOf(latest) === textOf(start);
      return !changed.hidden;
    },
  };
}

/** @param {Decision} content */
function textOf({ title, decision, why, alternatives, sources, tags }) {
  return JSON.stringify([title, decision, why, alternatives, sources, tags]);
}

/** @param {string} text */
function textArea(text, required = false) {
  return el("textarea", { rows: "2", required, dir: "auto" }, text);
}

/**
 * An item can contain the separator, so the text is split only if the person edited it.
 * @param {HTMLInputElement | HTMLTextAreaElement} control
 * @param {string[]} initial
 * @param {string | RegExp} separator
 */
function listField(control, initial, separator) {
  const untouched = control.value;
  return { control, items: () => (control.value === untouched ? initial : control.value.split(separator)) };
}
