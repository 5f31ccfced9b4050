// "Try the test command": runs it in the real sandbox, and shows what is missing.

import { actionRunner } from "../shared/action-runner.js";
import { post } from "../shared/api.js";
import { button, el, setChildren } from "../shared/dom.js";
import { withInlineCode } from "../shared/inline-code.js";
import { testResult } from "../shared/test-result.js";

/** @import { Project, TestTrial } from "../shared/types.js" */

/** @param {() => Project} readForm */
export function testTrial(readForm) {
  const { problem, run } = actionRunner();
  const result = el("div", { "aria-live": "polite" });
  const start = button("Try the test command", () => run(tryCommand));
  const stopButton = button("Stop", stop, "quiet");
  const element = el("div", { class: "test-trial" }, el("div", { class: "actions" }, start), result, problem);
  let trial = new AbortController();

  /** The node ends the command when the call is dropped. */
  function stop() {
    trial.abort();
    if (document.activeElement === stopButton) start.focus();
  }

  async function tryCommand() {
    const project = readForm();
    if (project.test_command === null) throw new Error("Type a test command first.");
    trial = new AbortController();
    setChildren(result, el("p", {}, "Running it in the sandbox… ", stopButton));
    try {
      /** @type {TestTrial} */
      const outcome = await post("/api/projects/try", { project }, trial.signal);
      const advice =
        outcome.advice !== null && el("p", { class: "caution" }, ...withInlineCode(outcome.advice));
      const tests = testResult({ ...outcome, command: project.test_command }, "Drawbridge");
      setChildren(result, el("div", { class: "stack" }, tests, advice));
    } catch (error) {
      setChildren(result);
      if (!trial.signal.aborted) throw error;
    }
  }

  return { element, stop };
}
