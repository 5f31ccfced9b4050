// The "Recovery" section of Settings: a new recovery code, and using one to replace lost passkeys.

import { post } from "../shared/api.js";
import { el, field, idOf } from "../shared/dom.js";
import { touch } from "../shared/passkey.js";
import { enrolmentStep, passphraseInput, stepForm } from "./step-form.js";

/** @import { FormStep } from "./step-form.js" */
/** @import { Component } from "../shared/types.js" */

/** @returns {Component<boolean>} Its value is whether a recovery code exists. */
export function recoveryPanel() {
  const heading = el("h2", {}, "Recovery");
  const missing = el(
    "p",
    { class: "caution" },
    "You have no recovery code. Create one now. If you lose your passkeys and have no code, you will " +
      "have to set up Drawbridge again.",
  );
  const steps = stepForm();
  const element = el(
    "section",
    { class: "panel settings-panel", "aria-labelledby": idOf(heading) },
    heading,
    el(
      "p",
      {},
      "With the recovery code and your passphrase, you can replace all your passkeys with a new one. " +
        "Each code works once.",
    ),
    missing,
    el(
      "div",
      { class: "actions" },
      steps.opener("New recovery code", renewalStep),
      steps.opener("Lost your passkey?", recoveryStep),
    ),
    steps.element,
  );

  /** @param {boolean} hasCode */
  function update(hasCode) {
    missing.hidden = hasCode;
  }

  return { element, update };
}

/** @returns {FormStep} */
function renewalStep() {
  return {
    content: [el("p", {}, "The new code is shown once, and any earlier one stops working.")],
    label: "Make the code",
    submit: () => touch({ type: "renew_recovery_code" }),
  };
}

/** @returns {FormStep} */
function recoveryStep() {
  const passphrase = passphraseInput("current-password");
  const code = el("input", {
    type: "text",
    class: "monospace",
    required: true,
    autocomplete: "off",
    autocapitalize: "characters",
    spellcheck: "false",
  });
  return {
    content: [
      field("Your passphrase", passphrase),
      field("Recovery code", code, "32 letters and digits. Case, spaces and dashes do not matter."),
    ],
    label: "Continue",
    async submit() {
      const challenge = await post("/api/recovery/start", { passphrase: passphrase.value, code: code.value });
      return enrolmentStep(
        challenge,
        "The passphrase and the code are correct. The passkey that you create now will replace all the " +
          "others.",
      );
    },
  };
}
