// Warnings that help the person notice that the home folder was tampered with or restored from an old copy.

import { actionRunner } from "./shared/action-runner.js";
import { button, el, setChildren } from "./shared/dom.js";
import { inlineText } from "./shared/hidden-characters.js";
import { touch } from "./shared/passkey.js";
import { exactTime } from "./shared/time.js";

/** @import { Component, StateReply } from "./shared/types.js" */

/**
 * @param {{canRestart: boolean}} options False until a passkey exists, because starting a new log needs one.
 * @returns {Component<StateReply>}
 */
export function auditWarning({ canRestart }) {
  const { problem: failure, run } = actionRunner();
  const restart = button("Start a new log", () => run(() => touch({ type: "restart_audit_log" })));
  const element = el("div", { class: "audit-warning", role: "alert" });
  /** @type {string | null} */
  let shown = null;
  return {
    element,
    update({ audit_problem: problem }) {
      if (problem === shown) return;
      shown = problem;
      if (problem === null) return setChildren(element);
      setChildren(
        element,
        el("h2", {}, "The audit log failed its integrity check"),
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

/** @param {NonNullable<StateReply["last_change"]>} change */
export function describeLastChange({ at, what }) {
  return `Last change: ${what.replace(/\.$/, "")} (${exactTime(at)}).`;
}
