import { setTimeout as sleep } from "node:timers/promises";

/** Generous, because it only decides how long a failing test takes. */
export const TIMEOUT_MS = 20_000;
const POLL_MS = 25;

/**
 * Polls until `probe` returns a truthy value, and returns that value.
 * @template T
 * @param {string | (() => string)} awaited What was expected, for the error on a timeout.
 * @param {() => T | Promise<T>} probe
 * @returns {Promise<T>}
 */
export async function until(awaited, probe, timeout = TIMEOUT_MS) {
  const deadline = Date.now() + timeout;
  do {
    const value = await probe();
    if (value) return value;
    await sleep(POLL_MS);
  } while (Date.now() < deadline);
  throw new Error(`Gave up waiting for ${typeof awaited === "function" ? awaited() : awaited}`);
}
