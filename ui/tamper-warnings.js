// What lets the person notice that the home folder was tampered with or put back from an old copy.

/** @import { Part, State } from "./shared/types.js" */
import { attempts } from "./shared/action-runner.js";
import { button, el, fill } from "./shared/dom.js";
import { inlineText } from "./shared/hidden-characters.js";
import { touch } from "./shared/passkey.js";
import { exactTime } from "./shared/time.js";

/**
 * @param {{canRestart: boolean}} options Starting a new log takes a passkey, so there must be one.
 * @returns {Part<State>}
 */
export function auditWarning({ canRestart }) {
  const { problem: failure, run } = attempts();
  const restart = button("Start a new log", () => run(() => touch({ type: "restart_audit_log" })));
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
        ...(canRestart ? [el("div", { class: "actions" }, restart), failure] : []),
      );
    },
  };
}

/** @param {NonNullable<State["last_change"]>} change */
export function describeLastChange({ at, what }) {
  return `Last change: ${what.replace(/\.$/, "")} (${exactTime(at)}).`;
}
