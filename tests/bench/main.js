// The order of the measurements, and their targets. docs/benchmarks.md describes the method.

import { setTimeout as sleep } from "node:timers/promises";
import { Cleanup } from "./cleanup.js";
import { startDrawbridge } from "./drawbridge.js";
import { waitForQuiet, watchOtherLoad } from "./load.js";
import { checkMachine, describeMachine, syncTimer } from "./machine.js";
import { residentMemory, timeQuestion, timeServerStart } from "./measure.js";
import { startPeer } from "./peer/start.js";
import { markdown } from "./report.js";
import { interleave, quantile } from "./samples.js";

/** @import { Subject } from "./measure.js" */
/** @typedef {{text: string, isMet: (figure: number) => boolean}} Target */

const WARM_UP_QUESTIONS = 20;
const QUESTIONS = 300;
const SERVER_STARTS = 30;
const SYNCS = 100;
const IDLE_MS = 3000;

/** @type {Record<string, Target>} */
const TARGETS = {
  question: { text: "≤ 10 ms", isMet: (figure) => figure <= 10 },
  start: { text: "≤ 20 ms", isMet: (figure) => figure <= 20 },
};

checkMachine();
const cleanup = new Cleanup();
try {
  const results = await benchmark();
  console.log(process.argv.includes("--json") ? JSON.stringify(results, null, 2) : markdown(results));
} finally {
  await cleanup.run();
}

/** @returns {Promise<import("./report.js").Results>} */
async function benchmark() {
  console.error("Starting and pairing the nodes.");
  const drawbridge = await startDrawbridge(cleanup);
  const subjects = [drawbridge, await startPeer(cleanup)];
  const fresh = await idleMemory(subjects);
  await drawbridge.closePages();

  console.error("Timing questions, the disk and server starts.");
  await waitForQuiet();
  const otherLoad = watchOtherLoad();
  const questions = await interleave(subjects, WARM_UP_QUESTIONS + QUESTIONS, timeQuestion);
  const syncs = [];
  const timeSync = syncTimer(cleanup);
  while (syncs.length < SYNCS) syncs.push(await timeSync());
  const starts = await interleave(subjects, SERVER_STARTS, timeServerStart);
  const otherLoadPercent = otherLoad();

  await drawbridge.openPages();
  const used = await idleMemory(subjects);

  const warm = (/** @type {number} */ share) =>
    questions.map((times) => quantile(times.slice(WARM_UP_QUESTIONS), share));
  const started = (/** @type {"initialize" | "toolsList"} */ response) =>
    starts.map((runs) =>
      quantile(
        runs.map((run) => run[response]),
        0.5,
      ),
    );
  const first = questions.map((times) => times[0]);
  return {
    rows: [
      row("Question, median", "ms", warm(0.5), TARGETS.question),
      row("Question, p95", "ms", warm(0.95)),
      row("Question, first after start", "ms", first),
      row("`mcp` start to `initialize`", "ms", started("initialize"), TARGETS.start),
      row("`mcp` start to `tools/list`", "ms", started("toolsList"), TARGETS.start),
      row("Idle node, freshly paired", "MiB", fresh),
      row("Idle node, after the questions", "MiB", used),
    ],
    machine: describeMachine(),
    fdatasyncMs: { median: quantile(syncs, 0.5), p95: quantile(syncs, 0.95) },
    otherLoadPercent,
  };
}

/** @param {Subject[]} subjects */
async function idleMemory(subjects) {
  await sleep(IDLE_MS);
  return Promise.all(subjects.map(residentMemory));
}

/**
 * @param {string} name
 * @param {"ms" | "MiB"} unit
 * @param {number[]} figures Drawbridge's, then the peer's.
 * @param {Target} [target]
 * @returns {import("./report.js").Row}
 */
function row(name, unit, [drawbridge, peer], target) {
  return {
    name,
    unit,
    drawbridge,
    peer,
    ratio: drawbridge / peer,
    target: target?.text,
    met: target?.isMet(drawbridge),
  };
}
