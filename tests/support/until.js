import { setTimeout as sleep } from "node:timers/promises";

/** Generous, because it only decides how long a failing test takes. */
export const PATIENCE_MS = 20_000;
const POLL_MS = 25;

/**
 * Asks again until the answer is truthy, and returns it.
 * @template T
 * @param {string | (() => string)} awaited What to report if it never is.
 * @param {() => T | Promise<T>} probe
 * @returns {Promise<T>}
 */
export async function until(awaited, probe, timeout = PATIENCE_MS) {
  const deadline = Date.now() + timeout;
  do {
    const value = await probe();
    if (value) return value;
    await sleep(POLL_MS);
  } while (Date.now() < deadline);
  throw new Error(`Gave up waiting for ${typeof awaited === "function" ? awaited() : awaited}`);
}
