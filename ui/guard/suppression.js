// Controls for suppressing a false positive of the code gate, shown next to the finding.

import { actionRunner } from "../shared/action-runner.js";
import { button, el, field, form, idOf, renderOnChange, setChildren } from "../shared/dom.js";
import { inlineText } from "../shared/hidden-characters.js";
import { command } from "../shared/inline-code.js";
import { preventMisclicks } from "../shared/live-list.js";
import { touch } from "../shared/passkey.js";

/** @import { CodeFinding, ProjectRule, StateReply } from "../shared/types.js" */

const REASON_LENGTH = 500;

/** @type {Map<string, string>} By the finding's id. */
let reasons = new Map();
/** @type {ProjectRule[]} */
let rulesToLower = [];
/** @type {WeakMap<Element, () => void>} */
const refreshers = new WeakMap();

/**
 * Findings are built once, inside cards and rows that get no state updates, so this finds them in the DOM.
 * @param {StateReply | null | undefined} state
 */
export function refreshSuppressions(state) {
  reasons = new Map(state?.gate.suppressed.map(({ id, reason }) => [id, reason]));
  rulesToLower = state?.rules_to_lower ?? [];
  for (const element of document.querySelectorAll(".suppression")) refreshers.get(element)?.();
}

/**
 * For a woken run's finding: offers to suppress it, or says that it is suppressed.
 * @param {CodeFinding} finding
 * @param {HTMLElement} headline Describes the button, so screen readers can tell the findings apart.
 */
export function suppressControl({ id, project, rule_id }, headline) {
  const rule = project ? { project, rule: rule_id } : null;
  const element = el("div", { class: "suppression", tabindex: "-1" });
  const openButton = button("Suppress…", openForm, "quiet");
  openButton.setAttribute("aria-describedby", idOf(headline));

  function openForm() {
    preventMisclicks(() => setChildren(element, reasonForm(id, rule, cancel)));
    element.querySelector("input")?.focus();
  }

  function cancel() {
    preventMisclicks(() => setChildren(element, openButton));
    openButton.focus();
  }

  const show = renderOnChange(element, (/** @type {[string | null, boolean]} */ [reason, isOffered]) => {
    if (element.contains(document.activeElement)) element.focus({ preventScroll: true });
    if (reason === null) return [openButton];
    const tag = el("span", { class: "tag" }, "Suppressed");
    return [
      el("p", { class: "hint" }, tag, " for later runs: ", inlineText(reason)),
      isOffered && rule && loweringOffer(rule),
    ];
  });
  function refresh() {
    const reason = reasons.get(id) ?? null;
    const isOffered = rulesToLower.some((other) => other.project === project && other.rule === rule_id);
    show([reason, reason !== null && isOffered]);
  }
  refreshers.set(element, refresh);
  refresh();
  return element;
}

/**
 * @param {string} id
 * @param {ProjectRule | null} rule
 * @param {() => void} onCancel
 */
function reasonForm(id, rule, onCancel) {
  const { problem, run } = actionRunner();
  const reason = el("input", {
    type: "text",
    required: true,
    maxlength: String(REASON_LENGTH),
    autocomplete: "off",
  });
  return form(
    () => run(() => touch({ type: "suppress", id, reason: reason.value.trim(), rule })),
    field(
      "Why is this a false positive?",
      reason,
      "The finding is suppressed in later runs until you remove the suppression in Settings.",
    ),
    el(
      "div",
      { class: "actions" },
      el("button", {}, "Suppress finding"),
      button("Cancel", onCancel, "quiet"),
    ),
    problem,
  );
}

/**
 * Offers to lower a rule that the person keeps suppressing in a project.
 * @param {ProjectRule} rule
 */
export function loweringOffer(rule) {
  const { problem, run } = actionRunner();
  const text = el(
    "p",
    {},
    "You keep suppressing ",
    el("code", {}, inlineText(rule.rule)),
    " in ",
    inlineText(rule.project),
    ". If you lower it there, what would block only warns, and what would warn is only listed.",
  );
  const lower = button("Lower the rule", () => run(() => touch({ type: "lower_rule", rule })));
  lower.setAttribute("aria-describedby", idOf(text));
  return el("div", { class: "stack" }, text, el("div", { class: "actions" }, lower), problem);
}

/**
 * For a finding of the person's own agent, whose suppressions the node does not keep.
 * @param {string} id The node lets only hex digits through, so it is safe to paste into a shell.
 */
export function suppressCommand(id) {
  return el(
    "p",
    { class: "hint" },
    "If this is a false positive, run: ",
    command(`drawbridge guard suppress ${id} --reason "…"`),
  );
}
