// The "Code gate" section of Settings: the engines that judge what a woken run writes, and what is suppressed.

/** @import { EngineName, Engines, Part, State, Suppression } from "../shared/types.js" */
import { attempts } from "../shared/action-runner.js";
import { button, el, field, form, idOf } from "../shared/dom.js";
import { inlineText } from "../shared/hidden-characters.js";
import { withCommands } from "../shared/inline-code.js";
import { liveList } from "../shared/live-list.js";
import { touch } from "../shared/passkey.js";
import { relativeTime } from "../shared/time.js";
import { setting } from "./setting-editor.js";

const INTRO =
  "Drawbridge checks what a woken run writes for secrets, broken syntax and unsafe code. " +
  "Where installed, these engines also run in the sandbox after each write.";
const ELSEWHERE =
  "`drawbridge doctor` lists the live ones. Your own agent has its own settings, in `guard/settings.json`.";

/** @type {[EngineName, label: string][]} */
const ENGINES = [
  ["eslint", "ESLint"],
  ["tsc", "TypeScript (tsc)"],
  ["pyright", "Pyright"],
  ["ruff", "Ruff"],
  ["semgrep", "Semgrep"],
];

/** @returns {Part<State>} */
export function codeGatePanel() {
  const heading = el("h2", {}, "Code gate");
  const engines = enginesForm();
  const suppressed = liveList(el("ul", { class: "suppressed", "aria-label": "Suppressed findings" }), {
    key: (/** @type {Suppression} */ suppression) => JSON.stringify(suppression),
    create: (suppression) => ({ element: suppressedRow(suppression) }),
  });
  const none = el(
    "p",
    { class: "hint" },
    "None. You can suppress a false finding beside a patch, or in Guard.",
  );
  const element = el(
    "section",
    { class: "panel code-gate", "aria-labelledby": idOf(heading) },
    heading,
    el("p", {}, INTRO),
    el("p", { class: "hint" }, ...withCommands(ELSEWHERE)),
    engines.element,
    el("div", { class: "stack part" }, el("h3", {}, "Suppressed findings"), suppressed.element, none),
  );

  /** @param {State} state */
  function update(state) {
    const { gate } = state;
    engines.update(state);
    suppressed.update(gate.suppressed);
    suppressed.element.hidden = gate.suppressed.length === 0;
    none.hidden = gate.suppressed.length > 0;
  }

  return { element, update };
}

/** @returns {Part<State>} */
function enginesForm() {
  const { problem, run } = attempts();
  const literal = { class: "literal", autocomplete: "off", spellcheck: "false" };
  const paths = ENGINES.map(([name, label]) => ({
    name,
    label,
    input: el("input", { ...literal, type: "text", placeholder: "Look on PATH" }),
  }));
  const rules = el("textarea", { ...literal, rows: "2" });
  const edited = setting({ read: (state) => state.gate.engines, chosen, fill });
  const howTo = el(
    "p",
    { class: "hint" },
    "Each takes a full path, a path from ~, or the word “off”. Empty looks on PATH.",
  );
  const element = form(
    () => run(() => edited.save({ type: "set_engines", engines: chosen() })),
    el(
      "fieldset",
      { class: "engines", "aria-label": "Engines", "aria-describedby": idOf(howTo) },
      ...paths.map(({ label, input }) => field(label, input)),
      howTo,
    ),
    field("Semgrep’s rules", rules, "Files or folders, one a line. Empty uses Drawbridge’s own."),
    el("div", { class: "actions" }, el("button", { class: "primary" }, "Save engines"), edited.unsaved),
    problem,
  );
  element.addEventListener("input", edited.showEdits);

  function chosen() {
    const lines = rules.value.split("\n").map((line) => line.trim());
    /** @type {Engines} */
    const engines = { semgrep_rules: lines.filter((line) => line !== "") };
    for (const { name, input } of paths) engines[name] = input.value.trim() || undefined;
    return engines;
  }

  /** @param {Engines} engines */
  function fill(engines) {
    for (const { name, input } of paths) input.value = engines[name] ?? "";
    rules.value = (engines.semgrep_rules ?? []).join("\n");
  }

  return { element, update: edited.update };
}

/** @param {Suppression} suppression */
function suppressedRow({ id, reason, at }) {
  const { problem, run } = attempts();
  const remove = button("Remove", () => run(() => touch({ type: "unsuppress", id })));
  remove.ariaLabel = `Remove the suppression of ${id}`;
  const origin = el("span", { class: "hint" }, el("code", {}, inlineText(id)), " · ", relativeTime(at));
  return el(
    "li",
    { class: "stack" },
    el(
      "div",
      { class: "decision" },
      el("p", {}, inlineText(reason), origin),
      el("div", { class: "actions" }, remove),
    ),
    problem,
  );
}
