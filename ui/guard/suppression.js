// Suppressing a false finding of the code gate, from beside that finding.

/** @import { Suppression } from "../shared/types.js" */
import { attempts } from "../shared/action-runner.js";
import { button, el, field, fill, filler, form, idOf } from "../shared/dom.js";
import { inlineText } from "../shared/hidden-characters.js";
import { command } from "../shared/inline-code.js";
import { steadily } from "../shared/live-list.js";
import { touch } from "../shared/passkey.js";

const REASON_LENGTH = 500;

/** @type {Map<string, string>} By the finding's id. */
let reasons = new Map();
/** @type {WeakMap<Element, () => void>} */
const refreshers = new WeakMap();

/**
 * Findings are built once, deep inside cards and rows that no state reaches, so they are looked up instead.
 * @param {Suppression[]} suppressed
 */
export function refreshSuppressions(suppressed) {
  reasons = new Map(suppressed.map(({ id, reason }) => [id, reason]));
  for (const element of document.querySelectorAll(".suppression")) refreshers.get(element)?.();
}

/**
 * For a woken run's finding: offers to suppress it, or says that it is suppressed.
 * @param {string} id
 * @param {HTMLElement} headline Tells one finding's button from another's.
 */
export function suppressControl(id, headline) {
  const element = el("div", { class: "suppression", tabindex: "-1" });
  const offer = button("Suppress…", ask, "quiet");
  offer.setAttribute("aria-describedby", idOf(headline));

  function ask() {
    steadily(() => fill(element, reasonForm(id, cancel)));
    element.querySelector("input")?.focus();
  }

  function cancel() {
    steadily(() => fill(element, offer));
    offer.focus();
  }

  const show = filler(element, (/** @type {string | null} */ reason) => {
    if (element.contains(document.activeElement)) element.focus({ preventScroll: true });
    if (reason === null) return [offer];
    const tag = el("span", { class: "tag" }, "Suppressed");
    return [el("p", { class: "hint" }, tag, " for later runs: ", inlineText(reason))];
  });
  const refresh = () => show(reasons.get(id) ?? null);
  refreshers.set(element, refresh);
  refresh();
  return element;
}

/**
 * @param {string} id
 * @param {() => void} onCancel
 */
function reasonForm(id, onCancel) {
  const { problem, run } = attempts();
  const reason = el("input", {
    type: "text",
    required: true,
    maxlength: String(REASON_LENGTH),
    autocomplete: "off",
  });
  return form(
    () => run(() => touch({ type: "suppress", id, reason: reason.value.trim() })),
    field(
      "Why is this finding false?",
      reason,
      "It counts for later runs, until you remove it under Settings.",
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
 * For a finding of the person's own agent, whose suppressions the node does not keep.
 * @param {string} id The node lets only hex digits through, so it is safe to paste into a shell.
 */
export function suppressCommand(id) {
  return el(
    "p",
    { class: "hint" },
    "If it is false: ",
    command(`drawbridge guard suppress ${id} --reason "…"`),
  );
}
