// The screens shown instead of the main page: sign-in, passkey set-up, "restarting" and "not running".

import { stepsAhead } from "./checklist/steps.js";
import { passkeyChoices } from "./passkey-choices.js";
import { actionRunner } from "./shared/action-runner.js";
import { hasSignInExpired, post, signIn, signOut } from "./shared/api.js";
import { button, el, field, form, viewHeading } from "./shared/dom.js";
import { enrol, hasOwnAuthenticator, readLock, signInWithPasskey } from "./shared/passkey.js";
import { auditWarning } from "./tamper-warnings.js";

/** @import { Child } from "./shared/dom.js" */
/** @import { Component, StateReply } from "./shared/types.js" */

/** @param {AbortSignal} signal Aborts when the screen is replaced. */
export function signInScreen(signal) {
  const { problem, run } = actionRunner();
  const passphrase = el("input", { type: "password", autocomplete: "current-password", required: true });
  const submit = () =>
    run(async () => {
      passphrase.select();
      await signIn(passphrase.value);
    });
  const purpose = el(
    "p",
    {},
    "Decide what other people’s agents may ask of yours, and what yours sends back.",
  );
  const lockNote = el(
    "p",
    { class: "caution", hidden: true },
    "Drawbridge is locked. Nothing comes in or goes out until you sign in.",
  );
  const expiryNote = el(
    "p",
    { class: "caution", hidden: !hasSignInExpired() },
    "Your sign-in has expired. That happens after some hours, and whenever Drawbridge is restarted.",
  );
  const otherBrowserNote = el(
    "p",
    { hidden: true },
    "Use the passphrase this time. Your passkey unlocks only in the browser and at the address where you " +
      "last used it, and not after that site’s data was cleared. Your next touch here sets it up again.",
  );
  const usePasskey = button("Use your passkey", () => run(signInWithPasskey));
  usePasskey.hidden = true;

  async function showLock() {
    if (document.hidden) return;
    const lock = await readLock(signal).catch(() => null);
    if (signal.aborted || !lock) return;
    lockNote.hidden = !lock.locked;
    purpose.hidden = lock.locked;
    expiryNote.hidden = lock.locked || !hasSignInExpired();
    usePasskey.hidden = !lock.takes_passkey;
    otherBrowserNote.hidden = !lock.passkey_is_for_another_browser;
    document.title = `${lock.locked ? "Locked" : "Sign in"} · Drawbridge`;
  }
  // The tab may have been open since before the computer restarted.
  document.addEventListener("visibilitychange", showLock, { signal });
  showLock();

  return entryScreen(
    "Drawbridge",
    el("div", { class: "stack", "aria-live": "polite" }, purpose, lockNote, otherBrowserNote, expiryNote),
    form(
      submit,
      field("Passphrase", passphrase, "The one you chose for Drawbridge. Never give it to an agent."),
      el("div", { class: "actions" }, el("button", { class: "primary" }, "Sign in"), usePasskey),
      problem,
    ),
  );
}

/** @returns {Component<StateReply>} */
export function passkeySetupScreen() {
  const { problem, run } = actionRunner();
  const warning = auditWarning({ canRestart: false });
  const choices = passkeyChoices();
  choices.hidden = true;
  hasOwnAuthenticator().then((hasAuthenticator) => {
    if (!hasAuthenticator) choices.hidden = false;
  });

  async function setUp() {
    const challenge = await post("/api/passkey/start");
    await enrol(challenge).catch((error) => {
      choices.hidden = false;
      throw error;
    });
  }

  const demoNote = el(
    "p",
    { hidden: true },
    "Even in the demo, every approval is real. You can delete this passkey afterwards.",
  );
  const signOutButton = button("Sign out", signOut, "quiet");
  const ahead = stepsAhead();
  const element = entryScreen(
    "First, a passkey",
    el(
      "p",
      {},
      "You approve things with a passkey: your fingerprint, face, device PIN or security key. " +
        "An agent on this computer can type and click, but it cannot use your passkey.",
    ),
    el(
      "div",
      { class: "actions" },
      button("Set up passkey", () => run(setUp), "primary"),
      signOutButton,
    ),
    demoNote,
    problem,
    warning.element,
    choices,
    ahead,
  );

  /** @param {StateReply} state */
  function update(state) {
    warning.update(state);
    demoNote.hidden = !state.demo;
    signOutButton.hidden = ahead.hidden = !!state.demo;
  }

  return { element, update };
}

export function restartingScreen() {
  return entryScreen(
    "Drawbridge is restarting",
    el(
      "p",
      { role: "alert" },
      "The new version is starting. You will stay signed in, and this page will reload automatically.",
    ),
  );
}

export function notRunningScreen() {
  return entryScreen(
    "Drawbridge is not running",
    el("p", { role: "alert" }, "Nothing comes in or goes out while it is stopped. To start it, run:"),
    el("p", { class: "code" }, "drawbridge start"),
    el("p", { class: "hint" }, "Keep that terminal open. This page will reconnect automatically."),
  );
}

/**
 * @param {string} title
 * @param {...Child} children
 */
function entryScreen(title, ...children) {
  const logo = el("img", { src: "/ui/icon.svg", alt: "", width: "44", height: "44" });
  return el("main", { class: "entry-screen panel" }, logo, viewHeading(title), ...children);
}
