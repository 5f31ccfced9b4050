// The "Recovery" section of Settings: a new recovery code, and using one to replace lost passkeys.

import { post } from "../shared/api.js";
import { el, field, idOf } from "../shared/dom.js";
import { touch } from "../shared/passkey.js";
/** @import { Step } from "./step-form.js" */
/** @import { Part } from "../shared/types.js" */
import { enrolmentStep, passphraseInput, unfolding } from "./step-form.js";

/** @returns {Part<boolean>} Of whether there is a code. */
export function recoveryPanel() {
  const heading = el("h2", {}, "Recovery");
  const missing = el(
    "p",
    { class: "caution" },
    "You have no recovery code. Make one now: without it, losing your passkeys means starting afresh.",
  );
  const place = unfolding();
  const element = el(
    "section",
    { class: "panel account-panel", "aria-labelledby": idOf(heading) },
    heading,
    el(
      "p",
      {},
      "The recovery code works once. With your passphrase, it replaces all your passkeys with a new one.",
    ),
    missing,
    el(
      "div",
      { class: "actions" },
      place.opener("New recovery code", renewalStep),
      place.opener("Lost your passkey?", recoveryStep),
    ),
    place.element,
  );

  /** @param {boolean} hasCode */
  function update(hasCode) {
    missing.hidden = hasCode;
  }

  return { element, update };
}

/** @returns {Step} */
function renewalStep() {
  return {
    content: [el("p", {}, "The new code is shown once, and any earlier one stops working.")],
    label: "Make the code",
    submit: () => touch({ type: "renew_recovery_code" }),
  };
}

/** @returns {Step} */
function recoveryStep() {
  const passphrase = passphraseInput("current-password");
  const code = el("input", {
    type: "text",
    class: "literal",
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
        "Both are right. The passkey that you make now replaces all the others.",
      );
    },
  };
}
