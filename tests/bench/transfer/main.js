// Runs the parts of tests/bench/files, each with nodes of its own. docs/benchmarks.md describes the method.

import { Cleanup } from "../cleanup.js";
import { waitForQuiet, watchOtherLoad } from "../load.js";
import { checkMachine, describeMachine } from "../machine.js";
import { table } from "../report.js";
import { question } from "./question.js";
import { ROUNDS } from "./rounds.js";
import { scale } from "./scale.js";
import { large, prepare, small } from "./speed.js";

/** @typedef {{rows: string[][], notes: string[]}} Results The first row is the table's head. */
/** @typedef {(cleanup: Cleanup) => Promise<Results>} Part */

/** @type {Record<string, Part>} */
const PARTS = { large, prepare, small, question, scale };

checkMachine();
// Exiting ends the nodes, Chromium and sshd, each by a listener. tests/bench/files then removes every file.
process.setMaxListeners(0);
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => process.exit(130));

await waitForQuiet();
const otherLoad = watchOtherLoad();
for (const name of process.argv.slice(2)) {
  console.error(`Measuring: ${name}.`);
  const cleanup = new Cleanup();
  try {
    const { rows, notes } = await PARTS[name](cleanup);
    console.log([...table(rows), "", ...notes.map((note) => `- ${note}`), ""].join("\n"));
  } finally {
    await cleanup.run();
  }
}
console.log(`- Machine: ${describeMachine()}.`);
console.log(`- Rounds: ${ROUNDS}. Other programs used ${otherLoad().toFixed(0)}% of the cores.`);
