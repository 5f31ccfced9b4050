// The frame around the views: navigation, warnings and the latest result.

import { brainView } from "./brain/brain.js";
import { computersView } from "./computers/computers.js";
import { guardView } from "./guard/guard.js";
import { refreshSuppressions } from "./guard/suppression.js";
import { historyView } from "./history/history.js";
import { inboxView } from "./inbox/inbox.js";
import { pauseControls } from "./pause.js";
import { projectsView } from "./projects/projects.js";
import { settingsView } from "./settings/settings.js";
import { signOut } from "./shared/api.js";
import { button, el, setChildren, setText } from "./shared/dom.js";
import { touch } from "./shared/passkey.js";
import { recoveryBanner } from "./shared/recovery-code.js";
import { countWaiting } from "./shared/state.js";
import { clearStatus, retract, statusSlot } from "./shared/status.js";
import { refreshTimes } from "./shared/time.js";
import { auditWarning, describeLastChange, rollbackWarning } from "./tamper-warnings.js";
import { tourGuide } from "./tour.js";
import { updateNotice } from "./update-notice.js";

/** @import { Component, StateReply } from "./shared/types.js" */

/**
 * @param {AbortSignal} signal Aborts at sign-out.
 * @returns {Component<StateReply>}
 */
export function createShell(signal) {
  // Hidden from assistive technology so that the link's name stays the same. The tab's title has the count.
  const badge = el("span", { class: "badge", "aria-hidden": "true" });
  const inbox = { link: el("a", { href: "#/inbox" }, "Inbox", badge), view: inboxView() };
  const routes = [
    inbox,
    { link: el("a", { href: "#/projects" }, "Projects"), view: projectsView() },
    { link: el("a", { href: "#/computers" }, "Computers"), view: computersView() },
    { link: el("a", { href: "#/history" }, "History"), view: historyView() },
    { link: el("a", { href: "#/brain" }, "Brain"), view: brainView() },
    { link: el("a", { href: "#/guard" }, "Guard"), view: guardView(signal) },
    { link: el("a", { href: "#/settings" }, "Settings"), view: settingsView() },
  ];
  const ownName = el("span", { class: "own-name" });
  const recovery = recoveryBanner(signal, () => touch({ type: "renew_recovery_code" }));
  const newVersion = updateNotice();
  const warning = auditWarning({ canRestart: true });
  const pauseSwitch = pauseControls();
  const rollback = rollbackWarning();
  const tour = tourGuide();
  const signOutButton = button("Sign out", signOut, "quiet");
  const outlet = el("div");
  const footer = el("footer");
  const element = el(
    "div",
    { class: "shell" },
    el(
      "header",
      { class: "top-bar" },
      el("span", { class: "brand" }, el("img", { src: "/ui/icon.svg", alt: "" }), "Drawbridge"),
      el("nav", {}, ...routes.map(({ link }) => link)),
      el("span", { class: "account" }, ownName, pauseSwitch.pause, signOutButton),
    ),
    el(
      "main",
      {},
      recovery.element,
      newVersion.element,
      warning.element,
      rollback.element,
      pauseSwitch.banner,
      tour.element,
      statusSlot,
      outlet,
    ),
    footer,
  );
  /** @type {StateReply | null} */
  let latest = null;

  // Views stay in memory while they are not shown, so a half-filled form survives switching views.
  function showRoute() {
    // A notification's address has no slash after the #.
    if (/^#\w/.test(location.hash)) history.replaceState(null, "", `#/${location.hash.slice(1)}`);
    const current = routes.find(({ link }) => location.hash.startsWith(link.hash)) ?? inbox;
    for (const { link } of routes) link.ariaCurrent = link === current.link ? "page" : null;
    if (current.view.element.parentNode !== outlet) {
      if (outlet.hasChildNodes()) clearStatus();
      setChildren(outlet, current.view.element);
      current.view.opened?.();
    }
    if (latest) current.view.update(latest);
    refreshSuppressions(latest);
    refreshTimes();
  }

  addEventListener(
    "hashchange",
    () => {
      showRoute();
      scrollTo(0, 0);
      outlet.querySelector("h1")?.focus({ preventScroll: true });
    },
    { signal },
  );

  /** @param {StateReply} state */
  function update(state) {
    latest = state;
    badge.dataset.count = String(countWaiting(state));
    setText(ownName, state.name);
    setText(footer, state.last_change ? describeLastChange(state.last_change) : "");
    recovery.update(state);
    // A demo has no passphrase to sign in with again, and nothing worth recovering.
    recovery.element.hidden = signOutButton.hidden = !!state.demo;
    tour.update(state);
    rollback.update(state);
    newVersion.update(state);
    warning.update(state);
    pauseSwitch.update(state);
    // "Compare the safety number" is out of date once the other person has decided.
    if (state.joining.every(({ id }) => !id)) retract("join");
    showRoute();
  }

  return { element, update };
}
