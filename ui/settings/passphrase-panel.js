// The section of Settings that changes the passphrase.

import { PageError, post } from "../shared/api.js";
import { el, field } from "../shared/dom.js";
import { signChallenge } from "../shared/passkey.js";
import { passphraseInput, stepForm } from "./step-form.js";

/** @import { FormStep } from "./step-form.js" */

export function passphrasePanel() {
  const steps = stepForm();
  // This section has no accessible name, because it would be the same as that of the sign-in field.
  return el(
    "section",
    { class: "panel settings-panel" },
    el("h2", {}, "Passphrase"),
    el(
      "p",
      {},
      "The passphrase encrypts this computer’s keys and messages. If you forget it, it cannot be " +
        "recovered, even with the recovery code.",
    ),
    el("div", { class: "actions" }, steps.opener("Change the passphrase", changeStep)),
    steps.element,
  );
}

/** @returns {FormStep} */
function changeStep() {
  const current = passphraseInput("current-password");
  const [newPassphrase, repeated] = [passphraseInput("new-password"), passphraseInput("new-password")];
  return {
    content: [
      field("Current passphrase", current),
      field(
        "New passphrase",
        newPassphrase,
        "At least 8 characters. Existing backups still need the old passphrase.",
      ),
      field("Type the new one again", repeated),
    ],
    label: "Save the new passphrase",
    async submit() {
      if (newPassphrase.value !== repeated.value) {
        repeated.select();
        throw new PageError("mismatch", "The two new passphrases differ. Type them again.");
      }
      const challenge = await post("/api/passphrase/start", {
        current: current.value,
        new: newPassphrase.value,
      });
      return (await signChallenge(challenge)).message;
    },
  };
}
