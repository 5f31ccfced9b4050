// Runs a button's action. Only one action runs at a time, and an error is shown next to the button.

import { el, setChildren, setText } from "./dom.js";
import { inlineText } from "./hidden-characters.js";
import { announce } from "./status.js";

/**
 * @typedef {object} ActionRunner
 * @property {HTMLElement} problem Shows errors. The buttons next to it are disabled while an action runs.
 * @property {(work: () => Promise<string | void>) => Promise<void>} run Shows what `work` returns in the
 *   same place.
 */

/** @returns {ActionRunner} */
export function actionRunner() {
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

  /** @type {ActionRunner["run"]} */
  async function run(work) {
    if (running) return;
    setRunning(true);
    setChildren(problem);
    try {
      const message = await work();
      problem.dispatchEvent(new Event("actiondone", { bubbles: true }));
      if (message) announce(message, { place: (status) => problem.after(status) });
    } catch (error) {
      const message = messageOf(error);
      if (problem.isConnected) setChildren(problem, inlineText(message));
      else announce(message);
    } finally {
      setRunning(false);
    }
  }

  return { problem, run };
}

/**
 * Returns a function that calls `load`, with at most one call in flight. A burst of requests causes only two
 * calls, and responses cannot arrive out of order.
 * @param {HTMLElement} problem Shows a failure until a later call succeeds.
 * @param {() => Promise<void>} load
 */
export function coalescedLoader(problem, load) {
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
