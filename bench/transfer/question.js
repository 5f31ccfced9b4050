// How long a question takes while a large file moves between the same two nodes.

import { timeQuestion } from "../measure.js";
import { verdict } from "../report.js";
import { quantile } from "../samples.js";
import { carriersOf } from "./cells.js";
import { randomFile } from "./inputs.js";
import { startNodes } from "./nodes.js";
import { takeTurns } from "./rounds.js";

/** @typedef {Pick<import("../measure.js").Subject, "asker" | "answerer">} Direction */

const IDLE_QUESTIONS = 50;
const MOST_MS = 50;

let asked = 0;

/** @type {import("./main.js").Part} */
export async function question(cleanup) {
  const input = await randomFile(1);
  const rows = [["Question", "Median", "Worst", "Idle median", "Idle worst", "Questions", "Target"]];
  for (const bulk of /** @type {const} */ (["auto", "quic"])) {
    const { sender, receiver, transfer } = await startNodes(cleanup, bulk);
    const directions = [
      { name: "With the data", asker: sender.agent, answerer: receiver.agent },
      { name: "Against the data", asker: receiver.agent, answerer: sender.agent },
    ];
    for (const direction of directions) {
      const [idle, busy] = [[], []];
      await askWhile(() => idle.length < IDLE_QUESTIONS, direction, idle);
      const [runs] = await takeTurns(input, [
        () => transfer(input, (isMoving) => askWhile(isMoving, direction, busy)),
      ]);
      rows.push([
        `${direction.name} (${carriersOf(runs)})`,
        ...[busy, idle].flatMap((times) =>
          [0.5, 1].map((share) => `${quantile(times, share).toFixed(1)} ms`),
        ),
        String(busy.length),
        verdict(`worst ≤ ${MOST_MS} ms`, quantile(busy, 1) <= MOST_MS),
      ]);
    }
  }
  return {
    rows,
    notes: [`Asked one after another, from the approval of ${input.label} until it has arrived.`],
  };
}

/**
 * @param {() => boolean} goesOn
 * @param {Direction} direction
 * @param {number[]} times Gets each question's milliseconds.
 */
async function askWhile(goesOn, direction, times) {
  while (goesOn()) times.push(await timeQuestion(direction, asked++));
}
