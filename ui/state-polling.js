// Polls the node's state for as long as the person is signed in.

import { readState } from "./shared/state.js";

/** @import { StateReply } from "./shared/types.js" */

const RETRY_MS = 1000;
const BACKGROUND_POLL_MS = 3000;

/**
 * Reports each new state, or null while the node does not answer, until `signal` aborts.
 * @param {(state: StateReply | null) => void} report
 * @param {AbortSignal} signal
 */
export async function pollState(report, signal) {
  /** @type {number | null} */
  let version = null;
  while (!signal.aborted) {
    // A browser allows six connections to one host, so background tabs must not each keep one open.
    /** @type {boolean} */
    const longPoll = version !== null && !document.hidden;
    /** @type {StateReply | null} */
    const state = await readState(longPoll ? version : null, signal).catch(() => null);
    if (signal.aborted) return;

    if (state) {
      if (state.version !== version) report(state);
      version = state.version;
      if (document.hidden) await pause(BACKGROUND_POLL_MS);
      continue;
    }
    // A restarted node numbers its versions from the start again.
    version = null;
    // A long poll also breaks when the computer sleeps, so only a failed plain call means an outage.
    if (longPoll) continue;
    report(null);
    await pause(RETRY_MS);
  }
}

/**
 * Waits for a time, or until the tab becomes visible again.
 * @param {number} milliseconds
 * @returns {Promise<void>}
 */
function pause(milliseconds) {
  return new Promise((resolve) => {
    const finish = () => {
      clearTimeout(timer);
      document.removeEventListener("visibilitychange", finish);
      resolve();
    };
    const timer = setTimeout(finish, milliseconds);
    document.addEventListener("visibilitychange", finish);
  });
}
