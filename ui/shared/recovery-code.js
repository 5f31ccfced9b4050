// Shows a new recovery code, once. The code stays in memory and is never written to browser storage.

import { actionRunner } from "./action-runner.js";
import { post } from "./api.js";
import { copyCode } from "./clipboard.js";
import { button, el, setChildren } from "./dom.js";
import { preventMisclicks } from "./live-list.js";

/** @import { Component, StateReply } from "./types.js" */

const COPIED =
  "Copied. After you store the code, copy something else, because an agent can read the clipboard.";
const REMINDER =
  "You have not confirmed that you stored your recovery code, and it cannot be shown again. If you lose " +
  "your passkeys and have no code, you will have to set up Drawbridge again.";
const shownCode = el("div", { class: "stack" });
const reminder = el("section", { class: "panel recovery-reminder", hidden: true });

/**
 * The banner above every view. It shows a new recovery code, or a reminder to store one.
 * @param {AbortSignal} signal Aborts at sign-out, which removes the code from the page.
 * @param {() => Promise<string>} renewCode
 * @returns {Component<StateReply>}
 */
export function recoveryBanner(signal, renewCode) {
  const { problem, run } = actionRunner();
  const renew = button("Make a new code", () => run(renewCode));
  const actionRow = el(
    "div",
    { class: "action-row" },
    el("p", {}, REMINDER),
    el("div", { class: "actions" }, renew),
  );
  setChildren(reminder, actionRow, problem);
  setChildren(shownCode);
  signal.addEventListener("abort", () => setChildren(shownCode));
  return {
    element: el("div", { class: "recovery-banner" }, shownCode, reminder),
    update(state) {
      reminder.hidden = !state.recovery_code_unconfirmed || shownCode.hasChildNodes();
    },
  };
}

/** @param {string} code */
export function showRecoveryCode(code) {
  const { problem, run } = actionRunner();
  const codeElement = el("p", { class: "code", translate: "no" }, code);
  const banner = el(
    "section",
    { class: "panel recovery-code", tabindex: "-1" },
    el("h2", {}, "Your recovery code"),
    el(
      "p",
      {},
      "If you lose your passkey, you can create a new one with this code and your passphrase. The code " +
        "is shown only once. Keep it on paper or in a password manager, where no agent can read it.",
    ),
    codeElement,
    el(
      "div",
      { class: "actions" },
      button("Copy the code", () => run(() => copyCode(code, codeElement, COPIED))),
      button("I have stored it", () => confirmStored(code)),
    ),
    problem,
  );
  preventMisclicks(() => {
    setChildren(shownCode, banner);
    reminder.hidden = true;
  });
  banner.focus();
}

/** @param {string} code */
function confirmStored(code) {
  preventMisclicks(() => setChildren(shownCode));
  document.querySelector("h1")?.focus({ preventScroll: true });
  // If this fails, the reminder comes back.
  post("/api/recovery/confirm", { code }).catch(() => {});
}
