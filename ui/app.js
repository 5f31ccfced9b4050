// Chooses the screen: sign-in, passkey set-up, "not running" or the page proper.

import { notRunningGate, passkeyGate, restartingGate, signInGate } from "./entry-screens.js";
/** @import { State } from "./shared/types.js" */
import { isSignedIn, session } from "./shared/api.js";
import { steadily } from "./shared/live-list.js";
import { announce, clearStatus } from "./shared/status-bar.js";
import { refreshTimes } from "./shared/time.js";
import { checkForUpdate, isRestarting, reloadsFor } from "./shared/version-watch.js";
import { createShell } from "./shell.js";
import { followState } from "./state-polling.js";
import { describeLastChange } from "./tamper-warnings.js";

const TIME_REFRESH_MS = 20_000;

// Built now, so that their icon is fetched while the node can still serve it.
const notRunning = notRunningGate();
const restarting = restartingGate();
let signedIn = new AbortController();

session.addEventListener("change", () => begin(true));
setInterval(refreshTimes, TIME_REFRESH_MS);
begin(false);

/**
 * Starts afresh, so that nothing from one sign-in is left on the page after it.
 * @param {boolean} greet Whether to point out the last change.
 */
function begin(greet) {
  signedIn.abort();
  signedIn = new AbortController();
  clearStatus();
  if (!isSignedIn()) {
    show(signInGate(signedIn.signal), "Sign in · Drawbridge");
    document.querySelector("input")?.focus();
    return;
  }

  const shell = createShell(signedIn.signal);
  const passkeySetUp = passkeyGate();
  let greeting = greet;
  let checked = false;

  /** @param {State | null} state */
  function render(state) {
    if (!state && isRestarting()) return show(restarting, "Restarting · Drawbridge");
    if (!state) return show(notRunning, "Not running · Drawbridge");
    if (!checked) checkForUpdate();
    checked = true;
    const count = state.cards.length > 0 ? `(${state.cards.length}) ` : "";
    const title = `${count}${state.name} · Drawbridge`;
    if (!state.has_passkey) {
      greeting = false;
      passkeySetUp.update(state);
      return show(passkeySetUp.element, title);
    }
    steadily(() => {
      show(shell.element, title);
      shell.update(state);
    });
    if (greeting && state.last_change) {
      announce(
        `${describeLastChange(state.last_change)} If you made a later one, Drawbridge’s folder was rolled back.`,
      );
    }
    greeting = false;
  }
  followState((state) => {
    // Before rendering, since these scripts may not understand another version's state.
    if (state && reloadsFor(state.update.version)) return;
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
