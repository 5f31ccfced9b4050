// How long a question takes while a large file or folder moves between the same two nodes.

import { setTimeout as sleep } from "node:timers/promises";
import { timeQuestion } from "../measure.js";
import { verdict } from "../report.js";
import { quantile } from "../samples.js";
import { carriersOf } from "./cells.js";
import { randomFile, smallFiles } from "./inputs.js";
import { startNodes } from "./nodes.js";
import { takeTurns } from "./rounds.js";

/** @typedef {Pick<import("../measure.js").Subject, "asker" | "answerer">} Direction */

const IDLE_QUESTIONS = 50;
const MAX_MS = 50;
/** Asked back to back, each question's syncs would clear the disk for the next. */
const PAUSE_MS = 200;

let asked = 0;

/** @type {import("./main.js").Part} */
export async function question(cleanup) {
  const rows = [["Question", "Median", "p95", "Worst", "Idle median", "Idle worst", "Questions", "Target"]];
  const cases = /** @type {const} */ ([
    ["auto", await randomFile(1)],
    ["quic", await randomFile(1)],
    ["auto", await smallFiles(10_000)],
  ]);
  for (const [bulk, input] of cases) {
    const { sender, receiver, transfer } = await startNodes(cleanup, bulk);
    const directions = [
      { asker: sender.agent, answerer: receiver.agent },
      { asker: receiver.agent, answerer: sender.agent },
    ];
    const [idle, busy] = [[], []];
    await askWhile(() => idle.length < IDLE_QUESTIONS, directions, idle);
    const [runs] = await takeTurns(input, [
      () => transfer(input, (isMoving) => askWhile(isMoving, directions, busy)),
    ]);
    const times = [
      ...[0.5, 0.95, 1].map((share) => quantile(busy, share)),
      quantile(idle, 0.5),
      quantile(idle, 1),
    ];
    rows.push([
      `During ${input.label} (${carriersOf(runs)})`,
      ...times.map((time) => `${time.toFixed(1)} ms`),
      String(busy.length),
      verdict(`worst ≤ ${MAX_MS} ms`, quantile(busy, 1) <= MAX_MS),
    ]);
  }
  return { rows, notes: [] };
}

/**
 * @param {() => boolean} shouldContinue
 * @param {Direction[]} directions Taken in turns.
 * @param {number[]} times Gets each question's milliseconds.
 */
async function askWhile(shouldContinue, directions, times) {
  for (await sleep(PAUSE_MS); shouldContinue(); await sleep(PAUSE_MS)) {
    times.push(await timeQuestion(directions[asked % directions.length], asked++));
  }
}
