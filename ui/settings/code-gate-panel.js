// The "Code gate" section of Settings: the engines that judge what a woken run writes, and what is
// suppressed.

import { loweringOffer } from "../guard/suppression.js";
import { actionRunner } from "../shared/action-runner.js";
import { button, el, field, form, idOf } from "../shared/dom.js";
import { inlineText } from "../shared/hidden-characters.js";
import { withInlineCode } from "../shared/inline-code.js";
import { liveList } from "../shared/live-list.js";
import { touch } from "../shared/passkey.js";
import { relativeTime } from "../shared/time.js";
import { criticForm } from "./critic-form.js";
import { settingEditor } from "./setting-editor.js";

/** @import { Component, Engines, ProjectRule, StateReply, Suppression } from "../shared/types.js" */

const INTRO =
  "Drawbridge checks what a woken run writes for secrets, broken syntax and unsafe code. " +
  "If they are installed, the engines below also run in the sandbox after each write.";
const OTHER_SETTINGS_HINT =
  "`drawbridge doctor` lists the engines that are available. An agent that you start yourself uses the " +
  "settings in `guard/settings.json`.";

/** @type {[Exclude<keyof Engines, "semgrep_rules">, label: string][]} */
const ENGINES = [
  ["eslint", "ESLint"],
  ["tsc", "TypeScript (tsc)"],
  ["pyright", "Pyright"],
  ["ruff", "Ruff"],
  ["semgrep", "Semgrep"],
];

/** @returns {Component<StateReply>} */
export function codeGatePanel() {
  const heading = el("h2", {}, "Code gate");
  const engines = enginesForm();
  const critic = criticForm();
  const offers = liveList(el("div", { class: "stack" }), {
    key: (/** @type {ProjectRule} */ rule) => JSON.stringify(rule),
    create: (rule) => ({ element: loweringOffer(rule) }),
  });
  const lowered = liveList(el("ul", { class: "suppressed", "aria-label": "Lowered rules" }), {
    key: (/** @type {ProjectRule} */ rule) => JSON.stringify(rule),
    create: (rule) => ({ element: loweredRow(rule) }),
  });
  const lowering = el(
    "div",
    { class: "stack subsection" },
    el("h3", {}, "Lowered rules"),
    offers.element,
    lowered.element,
  );
  const suppressed = liveList(el("ul", { class: "suppressed", "aria-label": "Suppressed findings" }), {
    key: (/** @type {Suppression} */ suppression) => JSON.stringify(suppression),
    create: (suppression) => ({ element: suppressedRow(suppression) }),
  });
  const none = el(
    "p",
    { class: "hint" },
    "None. You can suppress a false positive where it appears in a patch or in Guard.",
  );
  const element = el(
    "section",
    { class: "panel code-gate", "aria-labelledby": idOf(heading) },
    heading,
    el("p", {}, INTRO),
    el("p", { class: "hint" }, ...withInlineCode(OTHER_SETTINGS_HINT)),
    engines.element,
    critic.element,
    el("div", { class: "stack subsection" }, el("h3", {}, "Suppressed findings"), suppressed.element, none),
    lowering,
  );

  /** @param {StateReply} state */
  function update(state) {
    const { gate } = state;
    engines.update(state);
    critic.update(state);
    offers.update(state.rules_to_lower ?? []);
    offers.element.hidden = !state.rules_to_lower;
    lowered.update(gate.lowered ?? []);
    lowered.element.hidden = !gate.lowered;
    lowering.hidden = !state.rules_to_lower && !gate.lowered;
    suppressed.update(gate.suppressed);
    suppressed.element.hidden = gate.suppressed.length === 0;
    none.hidden = gate.suppressed.length > 0;
  }

  return { element, update };
}

/** @returns {Component<StateReply>} */
function enginesForm() {
  const { problem, run } = actionRunner();
  const inputAttributes = { class: "monospace", autocomplete: "off", spellcheck: "false" };
  const paths = ENGINES.map(([name, label]) => ({
    name,
    label,
    input: el("input", { ...inputAttributes, type: "text", placeholder: "Search PATH" }),
  }));
  const rules = el("textarea", { ...inputAttributes, rows: "2" });
  const editor = settingEditor({ read: (state) => state.gate.engines, readForm, fillForm });
  const howTo = el(
    "p",
    { class: "hint" },
    "For each engine, enter a full path, a path that starts with ~, or the word “off”. Leave it empty " +
      "to search PATH.",
  );
  const element = form(
    () => run(() => editor.save({ type: "set_engines", engines: readForm() })),
    el(
      "fieldset",
      { class: "engines", "aria-label": "Engines", "aria-describedby": idOf(howTo) },
      ...paths.map(({ label, input }) => field(label, input)),
      howTo,
    ),
    field(
      "Semgrep’s rules",
      rules,
      "Files or folders, one per line. Leave empty to use Drawbridge’s built-in rules.",
    ),
    el("div", { class: "actions" }, el("button", { class: "primary" }, "Save engines"), editor.unsaved),
    problem,
  );
  element.addEventListener("input", editor.showEdits);

  function readForm() {
    const lines = rules.value.split("\n").map((line) => line.trim());
    /** @type {Engines} */
    const engines = { semgrep_rules: lines.filter((line) => line !== "") };
    for (const { name, input } of paths) engines[name] = input.value.trim() || undefined;
    return engines;
  }

  /** @param {Engines} engines */
  function fillForm(engines) {
    for (const { name, input } of paths) input.value = engines[name] ?? "";
    rules.value = (engines.semgrep_rules ?? []).join("\n");
  }

  return { element, update: editor.update };
}

/** @param {Suppression} suppression */
function suppressedRow({ id, reason, at }) {
  const origin = el("span", { class: "hint" }, el("code", {}, inlineText(id)), " · ", relativeTime(at));
  const description = el("p", {}, inlineText(reason), origin);
  return undoRow(description, "Remove", `the suppression of ${id}`, { type: "unsuppress", id });
}

/** @param {ProjectRule} rule */
function loweredRow(rule) {
  const project = el("span", { class: "hint" }, inlineText(rule.project));
  const description = el("p", {}, el("code", {}, inlineText(rule.rule)), project);
  return undoRow(description, "Restore", `${rule.rule} in ${rule.project}`, { type: "restore_rule", rule });
}

/**
 * @param {HTMLElement} description
 * @param {string} verb
 * @param {string} object Completes the button's name for screen readers.
 * @param {Parameters<typeof touch>[0]} action
 */
function undoRow(description, verb, object, action) {
  const { problem, run } = actionRunner();
  const undo = button(verb, () => run(() => touch(action)));
  undo.ariaLabel = `${verb} ${object}`;
  return el(
    "li",
    { class: "stack" },
    el("div", { class: "action-row" }, description, el("div", { class: "actions" }, undo)),
    problem,
  );
}
