// Changes the name under which this computer knows a peer.

import { stepForm } from "../settings/step-form.js";
import { el, field } from "../shared/dom.js";
import { touch } from "../shared/passkey.js";

/** @import { PeerView } from "../shared/types.js" */

const HINT =
  "Letters, digits and dashes. That computer is not told, and files already received stay where they are.";

/** @param {PeerView} peer */
export function renameControls({ key, name }) {
  const steps = stepForm();
  function step() {
    const input = el("input", {
      type: "text",
      value: name,
      required: true,
      maxlength: "32",
      pattern: "[A-Za-z0-9\\-]+",
      title: "Letters, digits and dashes only",
      autocomplete: "off",
      spellcheck: "false",
    });
    return {
      content: [field("New name", input, HINT)],
      label: "Change the name",
      submit: () => touch({ type: "rename_peer", key, name: input.value }),
    };
  }
  return { opener: steps.opener("Rename", step, "quiet"), form: steps.element };
}
