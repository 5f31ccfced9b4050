// The result of a project's test command, which the node ran itself.

import { el } from "./dom.js";
import { command } from "./inline-code.js";
import { textBlock } from "./text.js";

/** @import { TestRun } from "./types.js" */

const PROBLEMS = { time_limit: "Tests ran out of time", not_started: "Tests could not start" };

/**
 * @param {Omit<TestRun, "changed_test_files"> & Partial<TestRun>} tests
 * @param {string} runner Who ran them, such as "Drawbridge".
 */
export function testResult(tests, runner) {
  const { exit_status, problem, output, changed_test_files } = tests;
  const passed = exit_status === 0;
  const outcome = problem ? PROBLEMS[problem] : `Tests ${passed ? "passed" : "failed"}`;
  const summary = el(
    "p",
    {},
    el("span", { class: passed ? "tag good" : "tag bad" }, outcome),
    ...(problem === "not_started" ? [" "] : [` ${runner} ran `]),
    command(tests.command),
    exit_status !== null && ` (exit status ${exit_status})`,
  );
  return el(
    "div",
    { class: "stack test-result" },
    summary,
    !!changed_test_files &&
      el(
        "p",
        { class: "caution" },
        "The task changed test files, so check that the tests still prove as much.",
      ),
    output.trim() !== "" && outputBlock(output, !passed),
  );
}

/**
 * @param {string} output
 * @param {boolean} open
 */
function outputBlock(output, open) {
  const block = textBlock("Test output", output.replaceAll("\r\n", "\n").trimEnd());
  block.classList.add("monospace");
  const details = el(
    "details",
    { class: "collapsible", open },
    el("summary", {}, "End of the output"),
    el("div", { class: "stack" }, block),
  );
  // Test runners print their verdict last.
  details.addEventListener("toggle", () => {
    const box = block.querySelector(".text-box");
    box?.scrollTo({ top: box.scrollHeight });
  });
  return details;
}
