// The Settings view: what applies to this computer as a whole, in sections with an index.

import { el, viewHeading } from "../shared/dom.js";
import { keepDraft } from "../shared/drafts.js";
import { auditPanel } from "./audit-log-panel.js";
import { auditorPanel } from "./auditor-panel.js";
import { codeGatePanel } from "./code-gate-panel.js";
import { largestFilePanel } from "./largest-file-panel.js";
import { ownAgentPanel } from "./own-agent-panel.js";
import { passkeysPanel } from "./passkeys-panel.js";
import { passphrasePanel } from "./passphrase-panel.js";
import { recoveryPanel } from "./recovery-panel.js";
import { relayPanel } from "./relay-panel.js";
import { updatePanel } from "./update-panel.js";
import { wakePanel } from "./wake-panel.js";

/** @import { Component, StateReply } from "../shared/types.js" */

/** The sections whose forms take no secret. */
const WITH_DRAFTS = ["wake", "largest-file", "relay", "code-gate", "auditor"];

/** @returns {Component<StateReply>} */
export function settingsView() {
  const passkeys = passkeysPanel();
  const recovery = recoveryPanel();
  const wake = wakePanel();
  const ownAgent = ownAgentPanel();
  const largestFile = largestFilePanel();
  const relay = relayPanel();
  const updates = updatePanel();
  const codeGate = codeGatePanel();
  const auditor = auditorPanel();

  /** @type {Record<string, Record<string, HTMLElement>>} Each section has the address #/settings/KEY. */
  const groups = {
    Account: { passkeys: passkeys.element, recovery: recovery.element, passphrase: passphrasePanel() },
    Agents: { wake: wake.element, "own-agent": ownAgent.element },
    Connections: { "largest-file": largestFile.element, relay: relay.element },
    Maintenance: { updates: updates.element, "audit-log": auditPanel() },
    Advanced: { "code-gate": codeGate.element, auditor: auditor.element },
  };
  const sections = new Map(Object.values(groups).flatMap(Object.entries));
  const index = el(
    "nav",
    { class: "settings-index", "aria-label": "Sections" },
    ...Object.entries(groups).map(([group, members]) => indexGroup(group, members)),
  );
  const element = el(
    "div",
    { class: "view settings" },
    viewHeading("Settings"),
    index,
    el("div", { class: "stack" }, ...sections.values()),
  );
  let hasLoaded = false;

  /** @param {StateReply} state */
  function update(state) {
    passkeys.update(state.passkeys);
    recovery.update(state.has_recovery_code);
    relay.update(state.relay);
    updates.update(state.update);
    for (const section of [wake, ownAgent, largestFile, codeGate, auditor]) section.update(state);
    for (const key of hasLoaded ? [] : WITH_DRAFTS) keepDraft(`settings ${key}`, sections.get(key));
    hasLoaded = true;
    const linked = sections.get(location.hash.slice("#/settings/".length));
    if (linked) focusSection(linked);
  }

  return { element, update, opened: () => wake.opened?.() };
}

/**
 * @param {string} name
 * @param {Record<string, HTMLElement>} sections
 */
function indexGroup(name, sections) {
  const links = Object.entries(sections).map(([key, section]) =>
    el("li", {}, el("a", { href: `#/settings/${key}` }, section.querySelector("h2")?.textContent ?? key)),
  );
  return el("div", {}, el("p", {}, name), el("ul", {}, ...links));
}

/** @param {HTMLElement} section */
function focusSection(section) {
  history.replaceState(null, "", "#/settings");
  section.tabIndex = -1;
  // Wait for the shell, which scrolls to the top whenever the URL changes.
  queueMicrotask(() => {
    section.scrollIntoView();
    section.focus({ preventScroll: true });
  });
}
