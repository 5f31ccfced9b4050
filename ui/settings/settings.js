// The Settings view: what applies to this computer as a whole.

import { actionRunner } from "../shared/action-runner.js";
import { el, field, form, setText, viewHeading } from "../shared/dom.js";
import { describeLimit, MEGABYTE } from "../shared/format.js";
import { touch } from "../shared/passkey.js";
import { auditPanel } from "./audit-log-panel.js";
import { auditorPanel } from "./auditor-panel.js";
import { codeGatePanel } from "./code-gate-panel.js";
import { ownAgentPanel } from "./own-agent-panel.js";
import { passkeysPanel } from "./passkeys-panel.js";
import { passphrasePanel } from "./passphrase-panel.js";
import { recoveryPanel } from "./recovery-panel.js";
import { relayPanel } from "./relay-panel.js";
import { updatePanel } from "./update-panel.js";
import { wakePanel } from "./wake-panel.js";

/** @import { Component, StateReply } from "../shared/types.js" */

const LARGEST_FILE_MB = { min: "1", max: "50000" };

/** @returns {Component<StateReply>} */
export function settingsView() {
  const { problem, run } = actionRunner();
  const megabytes = el("input", { type: "number", ...LARGEST_FILE_MB, step: "any", required: true });
  const unsaved = el("span", { class: "unsaved" });
  const capped = el("p", { class: "caution", hidden: true });
  const wakeSection = wakePanel();
  const ownAgentSection = ownAgentPanel();
  const auditorSection = auditorPanel();
  const codeGateSection = codeGatePanel();
  const relaySection = relayPanel();
  const passkeysSection = passkeysPanel();
  const recoverySection = recoveryPanel();
  const updateSection = updatePanel();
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
    wakeSection.element,
    ownAgentSection.element,
    auditorSection.element,
    codeGateSection.element,
    el(
      "section",
      { class: "panel" },
      el("h2", {}, "Files"),
      form(
        save,
        field(
          "Largest file (MB)",
          megabytes,
          "From 1 to 50,000, for both sending and receiving. Between two computers, the smaller limit " +
            "applies. If you raise your limit, your peers are told, but their limits do not change.",
        ),
        capped,
        el("div", { class: "actions" }, el("button", { class: "primary" }, "Save largest file"), unsaved),
      ),
      problem,
    ),
    relaySection.element,
    passkeysSection.element,
    recoverySection.element,
    passphrasePanel(),
    auditPanel(),
    updateSection.element,
  );

  /** @param {StateReply} state */
  function update(state) {
    const { largest_file, largest_file_cap: cap, relay } = state;
    wakeSection.update(state);
    ownAgentSection.update(state);
    auditorSection.update(state);
    codeGateSection.update(state);
    relaySection.update(relay);
    passkeysSection.update(state.passkeys);
    recoverySection.update(state.has_recovery_code);
    updateSection.update(state.update);
    if (location.hash === "#/settings/updates") focusSection(updateSection.element);
    if (location.hash === "#/settings/relay") focusSection(relaySection.element);
    const current = String(largest_file / MEGABYTE);
    if (megabytes.value === saved && current !== saved) megabytes.value = current;
    saved = current;
    markEdit();
    const lowered = cap !== null && cap < largest_file;
    capped.hidden = !lowered;
    if (lowered) setText(capped, `maxFileBytes in settings.json lowers this to ${describeLimit(cap)}.`);
  }

  return { element, update, opened: () => wakeSection.opened?.() };
}

/** @param {HTMLElement} panel */
function focusSection(panel) {
  history.replaceState(null, "", "#/settings");
  panel.tabIndex = -1;
  // Wait for the shell, which scrolls to the top whenever the URL changes.
  queueMicrotask(() => panel.focus());
}
