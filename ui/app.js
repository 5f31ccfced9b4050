// Chooses which screen to show: sign-in, passkey set-up, "not running" or the main page.

import { notRunningScreen, passkeySetupScreen, restartingScreen, signInScreen } from "./entry-screens.js";
import { isSignedIn, session, takeDemoSignIn } from "./shared/api.js";
import { preventMisclicks } from "./shared/live-list.js";
import { countWaiting } from "./shared/state.js";
import { clearStatus, setAgentScripted } from "./shared/status.js";
import { refreshTimes } from "./shared/time.js";
import { checkForUpdate, isRestarting, reloadIfVersionChanged } from "./shared/version-watch.js";
import { createShell } from "./shell.js";
import { pollState } from "./state-polling.js";
import { demoEndedScreen } from "./tour.js";

/** @import { StateReply } from "./shared/types.js" */

const TIME_REFRESH_MS = 20_000;

// These screens are built in advance, so that their icon loads while the node can still serve it.
const notRunning = notRunningScreen();
const restarting = restartingScreen();
const demoEnded = demoEndedScreen();
let signedIn = new AbortController();

session.addEventListener("change", startSession);
setInterval(refreshTimes, TIME_REFRESH_MS);
takeDemoSignIn().then(startSession);

/** Rebuilds the page, so that nothing from the previous sign-in remains on it. */
function startSession() {
  signedIn.abort();
  signedIn = new AbortController();
  clearStatus();
  if (!isSignedIn()) {
    show(signInScreen(signedIn.signal), "Sign in · Drawbridge");
    document.querySelector("input")?.focus();
    return;
  }

  const shell = createShell(signedIn.signal);
  const passkeySetUp = passkeySetupScreen();
  let isDemo = false;
  let hasCheckedForUpdate = false;

  /** @param {StateReply | null} state */
  function render(state) {
    if (!state && isRestarting()) return show(restarting, "Restarting · Drawbridge");
    if (!state && isDemo) return show(demoEnded, "Demo ended · Drawbridge");
    if (!state) return show(notRunning, "Not running · Drawbridge");
    if (!hasCheckedForUpdate) checkForUpdate();
    hasCheckedForUpdate = true;
    isDemo = !!state.demo;
    setAgentScripted(isDemo);
    const waiting = countWaiting(state);
    const count = waiting > 0 ? `(${waiting}) ` : "";
    const title = `${count}${state.name} · Drawbridge`;
    if (!state.has_passkey) {
      passkeySetUp.update(state);
      return show(passkeySetUp.element, title);
    }
    preventMisclicks(() => {
      show(shell.element, title);
      shell.update(state);
    });
  }
  pollState((state) => {
    // Check this before rendering, because these scripts may not understand another version's state.
    if (state && reloadIfVersionChanged(state.update.version)) return;
    render(state);
  }, signedIn.signal);
}

/**
 * @param {HTMLElement} screen
 * @param {string} title
 */
function show(screen, title) {
  if (document.title !== title) document.title = title;
  if (!screen.isConnected) document.body.replaceChildren(screen);
}
