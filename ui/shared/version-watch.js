// Reloads the page when the node's version changes, because the page's scripts come from the binary.

import { post } from "./api.js";
import { announce } from "./status.js";

/** After this, a node that has not come back counts as not running. */
const RESTART_MS = 30_000;
const UPDATED_KEY = "drawbridge-updated";

/** @type {string | undefined} */
let loadedVersion;
let restartEnds = 0;

/** The node decides whether a check is due, and reports the result in its state. */
export function checkForUpdate() {
  post("/api/update/check").catch(() => {});
}

export function expectRestart() {
  restartEnds = Date.now() + RESTART_MS;
}

export function isRestarting() {
  return Date.now() < restartEnds;
}

/**
 * Reloads the page if the node is no longer the version that served it, and returns whether it is reloading.
 * @param {string} version
 */
export function reloadIfVersionChanged(version) {
  loadedVersion ??= version;
  if (version !== loadedVersion) {
    sessionStorage.setItem(UPDATED_KEY, version);
    location.reload();
    return true;
  }
  if (sessionStorage.getItem(UPDATED_KEY) === version) announce(`Drawbridge is now version ${version}.`);
  sessionStorage.removeItem(UPDATED_KEY);
  return false;
}
