// What the woken agent is used for.

import { choice, el } from "../shared/dom.js";

/** @import { WakeSettings } from "../shared/types.js" */

/** @typedef {Omit<WakeSettings, "agent">} Options */

export function wakeOptions() {
  const wakes = el("input", { type: "checkbox" });
  const checks = el("input", { type: "checkbox" });
  const element = el(
    "fieldset",
    { class: "stack" },
    el("legend", {}, "Use it for"),
    choice(
      "Answers and work",
      wakes,
      "A question or task that is cleared by you or by a rule starts a run. A run that answers a " +
        "question cannot write files.",
    ),
    choice(
      "Second check",
      checks,
      "The agent first reads each Automatic question, without any tools. A question that may be " +
        "asking for a change or a secret waits as a card.",
    ),
    el(
      "p",
      { class: "hint" },
      "What a run can read, and what a task may do, is set ",
      el("a", { href: "#/projects" }, "for each project"),
      ".",
    ),
  );

  function refresh() {
    checks.setCustomValidity(
      wakes.checked || checks.checked ? "" : "Select at least one of these two options.",
    );
  }
  element.addEventListener("input", refresh);

  return {
    element,

    /** @returns {Options} */
    readForm: () => ({ wakes: wakes.checked, checks: checks.checked }),

    /** @param {Options | null} saved */
    show(saved) {
      wakes.checked = saved?.wakes ?? true;
      checks.checked = saved?.checks ?? true;
      refresh();
    },
  };
}
