// The section of Settings that changes the passphrase.

import { Problem, post } from "../shared/api.js";
import { el, field } from "../shared/dom.js";
import { answer } from "../shared/passkey.js";
/** @import { Step } from "./step-form.js" */
import { passphraseInput, unfolding } from "./step-form.js";

export function passphrasePanel() {
  const place = unfolding();
  // Not a named region: its name would be that of the sign-in field.
  return el(
    "section",
    { class: "panel account-panel" },
    el("h2", {}, "Passphrase"),
    el(
      "p",
      {},
      "It seals this computer’s keys and messages. Nothing can recover it, not even the recovery code.",
    ),
    el("div", { class: "actions" }, place.opener("Change the passphrase", changeStep)),
    place.element,
  );
}

/** @returns {Step} */
function changeStep() {
  const current = passphraseInput("current-password");
  const [fresh, again] = [passphraseInput("new-password"), passphraseInput("new-password")];
  return {
    content: [
      field("Current passphrase", current),
      field("New passphrase", fresh, "At least 8 characters. Earlier backups keep the old one."),
      field("The new one again", again),
    ],
    label: "Change it",
    async submit() {
      if (fresh.value !== again.value) {
        again.select();
        throw new Problem("mismatch", "The two new passphrases differ. Type them again.");
      }
      const challenge = await post("/api/passphrase/start", { current: current.value, new: fresh.value });
      return (await answer(challenge)).message;
    },
  };
}
