// Chooses the screen: sign-in, passkey set-up, "not running" or the page proper.

/** @import { State } from "./types.js" */
import { isSignedIn, session } from "./api.js";
import { notRunningGate, passkeyGate, signInGate } from "./gates.js";
import { describeLastChange } from "./integrity.js";
import { steadily } from "./list.js";
import { followState } from "./live.js";
import { createShell } from "./shell.js";
import { announce, clearStatus } from "./status.js";
import { refreshTimes } from "./time.js";

const TIME_REFRESH_MS = 20_000;

// Built now, so that its icon is fetched while the node can still serve it.
const notRunning = notRunningGate();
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
    show(signInGate(), "Sign in · Drawbridge");
    document.querySelector("input")?.focus();
    return;
  }

  const shell = createShell(signedIn.signal);
  const passkeySetUp = passkeyGate();
  let greeting = greet;

  /** @param {State | null} state */
  function render(state) {
    if (!state) return show(notRunning, "Not running · Drawbridge");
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
  followState(render, signedIn.signal);
}

/**
 * @param {HTMLElement} screen
 * @param {string} title
 */
function show(screen, title) {
  if (document.title !== title) document.title = title;
  if (!screen.isConnected) document.body.replaceChildren(screen);
}
