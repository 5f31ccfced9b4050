// The Settings view: what applies to this computer as a whole.

import { attempts } from "../shared/action-runner.js";
import { el, field, form, setText, viewHeading } from "../shared/dom.js";
import { describeLimit, MEGABYTE } from "../shared/format.js";
import { touch } from "../shared/passkey.js";
/** @import { Part, State } from "../shared/types.js" */
import { auditPanel } from "./audit-log-panel.js";
import { auditorPanel } from "./auditor-panel.js";
import { codeGatePanel } from "./code-gate-panel.js";
import { passkeysPanel } from "./passkeys-panel.js";
import { passphrasePanel } from "./passphrase-panel.js";
import { recoveryPanel } from "./recovery-panel.js";
import { relayPanel } from "./relay-panel.js";
import { updatePanel } from "./update-panel.js";
import { wakePanel } from "./wake-panel.js";

const LARGEST_FILE_MB = { min: "1", max: "50000" };

/** @returns {Part<State>} */
export function settingsView() {
  const { problem, run } = attempts();
  const megabytes = el("input", { type: "number", ...LARGEST_FILE_MB, step: "any", required: true });
  const unsaved = el("span", { class: "unsaved" });
  const capped = el("p", { class: "caution", hidden: true });
  const wakePart = wakePanel();
  const auditorPart = auditorPanel();
  const codeGatePart = codeGatePanel();
  const relayPart = relayPanel();
  const passkeysPart = passkeysPanel();
  const recoveryPart = recoveryPanel();
  const updatePart = updatePanel();
  let saved = "";

  const save = () =>
    run(() => touch({ type: "set_largest_file", bytes: Math.round(megabytes.valueAsNumber * MEGABYTE) }));

  function markEdit() {
    const edited = megabytes.valueAsNumber !== Number(saved);
    megabytes.classList.toggle("edited", edited);
    setText(unsaved, edited ? "Not saved yet" : "");
  }
  megabytes.addEventListener("input", markEdit);

  const element = el(
    "div",
    { class: "view" },
    viewHeading("Settings"),
    wakePart.element,
    auditorPart.element,
    codeGatePart.element,
    el(
      "section",
      { class: "panel" },
      el("h2", {}, "Files"),
      form(
        save,
        field(
          "Largest file (MB)",
          megabytes,
          "From 1 to 50,000, for sending and receiving. Between two computers the smaller limit applies. " +
            "Raising yours tells the others, and never changes theirs.",
        ),
        capped,
        el("div", { class: "actions" }, el("button", { class: "primary" }, "Save largest file"), unsaved),
      ),
      problem,
    ),
    relayPart.element,
    passkeysPart.element,
    recoveryPart.element,
    passphrasePanel(),
    auditPanel(),
    updatePart.element,
  );

  /** @param {State} state */
  function update(state) {
    const { largest_file, largest_file_cap: cap, relay } = state;
    wakePart.update(state);
    auditorPart.update(state);
    codeGatePart.update(state);
    relayPart.update(relay);
    passkeysPart.update(state.passkeys);
    recoveryPart.update(state.has_recovery_code);
    updatePart.update(state.update);
    if (location.hash === "#/settings/updates") leadTo(updatePart.element);
    const current = String(largest_file / MEGABYTE);
    if (megabytes.value === saved && current !== saved) megabytes.value = current;
    saved = current;
    markEdit();
    const lowered = cap !== null && cap < largest_file;
    capped.hidden = !lowered;
    if (lowered) setText(capped, `maxFileBytes in settings.json lowers this to ${describeLimit(cap)}.`);
  }

  return { element, update, opened: () => wakePart.opened?.() };
}

/** @param {HTMLElement} panel */
function leadTo(panel) {
  history.replaceState(null, "", "#/settings");
  panel.tabIndex = -1;
  // After the shell, which scrolls to the top on every change of address.
  queueMicrotask(() => panel.focus());
}
