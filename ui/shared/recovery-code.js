// The recovery code's one showing. It stays in this module's memory, and never goes into storage.

import { attempts } from "./action-runner.js";
import { post } from "./api.js";
/** @import { Part, State } from "./types.js" */
import { copyCode } from "./clipboard.js";
import { button, el, fill } from "./dom.js";
import { steadily } from "./live-list.js";

const COPIED = "Copied. Once it is stored, copy something else: an agent can read the clipboard.";
const REMINDER =
  "You never confirmed that you stored your recovery code, and it cannot be shown again. Without it, " +
  "losing your passkeys means starting afresh.";
const shownCode = el("div", { class: "stack" });
const reminder = el("section", { class: "panel recovery-reminder", hidden: true });

/**
 * What stands above every view: a new recovery code or a reminder of one.
 * @param {AbortSignal} signal Ends with this sign-in, and takes the code with it.
 * @param {() => Promise<string>} renewCode
 * @returns {Part<State>}
 */
export function recoveryBanner(signal, renewCode) {
  const { problem, run } = attempts();
  const renew = button("Make a new code", () => run(renewCode));
  const decision = el(
    "div",
    { class: "decision" },
    el("p", {}, REMINDER),
    el("div", { class: "actions" }, renew),
  );
  fill(reminder, decision, problem);
  fill(shownCode);
  signal.addEventListener("abort", () => fill(shownCode));
  return {
    element: el("div", { class: "account-banner" }, shownCode, reminder),
    update(state) {
      reminder.hidden = !state.recovery_code_unconfirmed || shownCode.hasChildNodes();
    },
  };
}

/** @param {string} code */
export function showRecoveryCode(code) {
  const { problem, run } = attempts();
  const symbols = el("p", { class: "code", translate: "no" }, code);
  const banner = el(
    "section",
    { class: "panel recovery-code", tabindex: "-1" },
    el("h2", {}, "Your recovery code"),
    el(
      "p",
      {},
      "If you lose your passkey, this code and your passphrase let you make a new one. It is shown only " +
        "now. Keep it on paper or in a password manager, where no agent can read it.",
    ),
    symbols,
    el(
      "div",
      { class: "actions" },
      button("Copy the code", () => run(() => copyCode(code, symbols, COPIED))),
      button("I have stored it", () => confirmStored(code)),
    ),
    problem,
  );
  steadily(() => {
    fill(shownCode, banner);
    reminder.hidden = true;
  });
  banner.focus();
}

/** @param {string} code */
function confirmStored(code) {
  steadily(() => fill(shownCode));
  document.querySelector("h1")?.focus({ preventScroll: true });
  // If this fails, the reminder comes back.
  post("/api/recovery/confirm", { code }).catch(() => {});
}
