// Runs what a button does: one thing at a time, with any failure shown next to the button.

import { el, fill, setText } from "./dom.js";
import { inlineText } from "./hidden-characters.js";
import { announce } from "./status-bar.js";

/**
 * @typedef {object} Attempts
 * @property {HTMLElement} problem Where a failure shows. Buttons beside it wait while work runs.
 * @property {(work: () => Promise<string | void>) => Promise<void>} run Announces what `work` returns.
 */

/** @returns {Attempts} */
export function attempts() {
  const problem = el("p", { class: "problem", role: "alert" });
  let running = false;

  /** @param {boolean} value */
  function setRunning(value) {
    running = value;
    // Unlike `disabled`, this leaves the focus on the button.
    for (const button of problem.parentElement?.querySelectorAll(".actions button") ?? []) {
      button.ariaDisabled = value ? "true" : null;
    }
  }

  /** @type {Attempts["run"]} */
  async function run(work) {
    if (running) return;
    setRunning(true);
    fill(problem);
    try {
      const message = await work();
      if (message) announce(message);
    } catch (error) {
      const message = messageOf(error);
      if (problem.isConnected) fill(problem, inlineText(message));
      else announce(message);
    } finally {
      setRunning(false);
    }
  }

  return { problem, run };
}

/**
 * Loads again whenever asked, but one call at a time, so that a burst of changes costs two calls and
 * answers cannot overtake each other.
 * @param {HTMLElement} problem Shows a failure until a later call succeeds.
 * @param {() => Promise<void>} load
 */
export function oneAtATime(problem, load) {
  let loading = false;
  let stale = false;
  return async () => {
    stale = true;
    if (loading) return;
    loading = true;
    while (stale) {
      stale = false;
      setText(problem, await load().then(() => "", messageOf));
    }
    loading = false;
  };
}

/** @param {unknown} error */
function messageOf(error) {
  return error instanceof Error ? error.message : String(error);
}
