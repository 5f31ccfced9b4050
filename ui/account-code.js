// The recovery code's one showing. It stays in this module's memory, and never goes into storage.

import { attempts } from "./attempt.js";
/** @import { Part, State } from "./types.js" */
import { copyCode } from "./clipboard.js";
import { button, el, fill } from "./dom.js";
import { steadily } from "./list.js";
import { updateNotice } from "./update-notice.js";

const COPIED = "Copied. Once it is stored, copy something else: an agent can read the clipboard.";
const shownCode = el("div", { class: "stack" });

/**
 * What stands above every view: a new recovery code, and word of an update.
 * @param {AbortSignal} signal Ends with this sign-in, and takes the code with it.
 * @returns {Part<State>}
 */
export function recoveryBanner(signal) {
  const notice = updateNotice();
  fill(shownCode);
  signal.addEventListener("abort", () => fill(shownCode));
  return {
    element: el("div", { class: "account-banner" }, shownCode, notice.element),
    update: notice.update,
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
      button("I have stored it", dismiss),
    ),
    problem,
  );
  steadily(() => fill(shownCode, banner));
  banner.focus();
}

function dismiss() {
  steadily(() => fill(shownCode));
  document.querySelector("h1")?.focus({ preventScroll: true });
}
