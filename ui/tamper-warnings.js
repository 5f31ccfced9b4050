// Warnings that help the person notice that the data folder was tampered with or restored from an old copy.

import { actionRunner } from "./shared/action-runner.js";
import { button, el, setChildren } from "./shared/dom.js";
import { inlineText } from "./shared/hidden-characters.js";
import { touch } from "./shared/passkey.js";
import { exactTime } from "./shared/time.js";

/** @import { Component, LastChange, StateReply } from "./shared/types.js" */

const SEEN_CHANGE_KEY = "drawbridge-last-change";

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

/**
 * Warns if the node's last change is older than one that this browser has seen.
 * @returns {Component<StateReply>}
 */
export function rollbackWarning() {
  const element = el("div", { class: "audit-warning" });
  let isChecked = false;

  /** @param {LastChange} seen */
  function warn(seen) {
    element.role = "alert";
    setChildren(
      element,
      el("h2", {}, "Drawbridge’s data folder seems to be an older copy"),
      el(
        "p",
        {},
        `This browser saw a change on ${exactTime(seen.at)} that Drawbridge no longer has: `,
        inlineText(seen.what),
        ". Check your passkeys, computers and rules before approving anything.",
      ),
      el("div", { class: "actions" }, button("I have checked", dismiss)),
    );
  }

  function dismiss() {
    localStorage.removeItem(SEEN_CHANGE_KEY);
    setChildren(element);
    document.querySelector("h1")?.focus({ preventScroll: true });
  }

  /** @param {StateReply} state */
  function update({ key, last_change: change }) {
    /** @type {(LastChange & {key: string, isMissing?: true}) | null} */
    const stored = JSON.parse(localStorage.getItem(SEEN_CHANGE_KEY) ?? "null");
    const seen = stored?.key === key ? stored : null;
    // Replacing the folder takes a restart, and so a new sign-in. Later, another tab may simply be ahead.
    if (seen && !isChecked && (seen.isMissing || seen.at > (change?.at ?? 0))) {
      // A newer change must not end the warning before the person has read it.
      localStorage.setItem(SEEN_CHANGE_KEY, JSON.stringify({ ...seen, isMissing: true }));
      warn(seen);
    } else if (change && !seen?.isMissing && change.at > (seen?.at ?? 0)) {
      localStorage.setItem(SEEN_CHANGE_KEY, JSON.stringify({ key, ...change }));
    }
    isChecked = true;
  }

  return { element, update };
}

/** @param {LastChange} change */
export function describeLastChange({ at, what }) {
  return `Last change: ${what.replace(/\.$/, "")} (${exactTime(at)}).`;
}
