// Chooses which screen to show: sign-in, passkey set-up, "not running" or the main page.

import { notRunningScreen, passkeySetupScreen, restartingScreen, signInScreen } from "./entry-screens.js";
import { isSignedIn, session } from "./shared/api.js";
import { preventMisclicks } from "./shared/live-list.js";
import { countWaiting } from "./shared/state.js";
import { announce, clearStatus } from "./shared/status-bar.js";
import { refreshTimes } from "./shared/time.js";
import { checkForUpdate, isRestarting, reloadIfVersionChanged } from "./shared/version-watch.js";
import { createShell } from "./shell.js";
import { pollState } from "./state-polling.js";
import { describeLastChange } from "./tamper-warnings.js";

/** @import { StateReply } from "./shared/types.js" */

const TIME_REFRESH_MS = 20_000;

// These screens are built in advance, so that their icon loads while the node can still serve it.
const notRunning = notRunningScreen();
const restarting = restartingScreen();
let signedIn = new AbortController();

session.addEventListener("change", () => startSession(true));
setInterval(refreshTimes, TIME_REFRESH_MS);
startSession(false);

/**
 * Rebuilds the page, so that nothing from the previous sign-in remains on it.
 * @param {boolean} showLastChange Whether to announce the last change to passkeys, computers or rules.
 */
function startSession(showLastChange) {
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
  let lastChangePending = showLastChange;
  let hasCheckedForUpdate = false;

  /** @param {StateReply | null} state */
  function render(state) {
    if (!state && isRestarting()) return show(restarting, "Restarting · Drawbridge");
    if (!state) return show(notRunning, "Not running · Drawbridge");
    if (!hasCheckedForUpdate) checkForUpdate();
    hasCheckedForUpdate = true;
    const waiting = countWaiting(state);
    const count = waiting > 0 ? `(${waiting}) ` : "";
    const title = `${count}${state.name} · Drawbridge`;
    if (!state.has_passkey) {
      lastChangePending = false;
      passkeySetUp.update(state);
      return show(passkeySetUp.element, title);
    }
    preventMisclicks(() => {
      show(shell.element, title);
      shell.update(state);
    });
    if (lastChangePending && state.last_change) {
      announce(
        `${describeLastChange(state.last_change)} ` +
          "If you made a change after that, Drawbridge’s folder was rolled back.",
      );
    }
    lastChangePending = false;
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
