// What lets the person notice that the home folder was tampered with or put back from an old copy.

/** @import { Part, State } from "./types.js" */
import { el, fill } from "./dom.js";
import { inlineText } from "./reveal.js";
import { exactTime } from "./time.js";

/** @returns {Part<State>} */
export function auditWarning() {
  const element = el("div", { class: "audit-warning", role: "alert" });
  /** @type {string | null} */
  let shown = null;
  return {
    element,
    update({ audit_problem: problem }) {
      if (problem === shown) return;
      shown = problem;
      if (problem === null) return fill(element);
      fill(
        element,
        el("h2", {}, "The audit log does not check out"),
        el("p", {}, inlineText(problem)),
        el(
          "p",
          {},
          "Something may have edited Drawbridge’s files. Check your rules before approving anything.",
        ),
      );
    },
  };
}

/** @param {NonNullable<State["last_change"]>} change */
export function describeLastChange({ at, what }) {
  return `Last change: ${what.replace(/\.$/, "")} (${exactTime(at)}).`;
}
