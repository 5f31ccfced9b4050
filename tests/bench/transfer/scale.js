// Whether ten times as much takes ten times as long, in the same memory.

import { verdict } from "../report.js";
import { peakMemory, seconds } from "./cells.js";
import { writeAndSync } from "./commands.js";
import { randomFile, smallFiles } from "./inputs.js";
import { startNodes } from "./nodes.js";
import { median, takeTurns } from "./rounds.js";

/** Time counts as linear while each byte or file takes at most this many times as long. */
const MAX_GROWTH = 1.25;

/** @type {import("./main.js").Part} */
export async function scale(cleanup) {
  const { transfer } = await startNodes(cleanup);
  const rows = [
    ["Input", "Preparing", "Transfer", "Plain write", "Peak, sender / receiver", "Memory", "Time"],
  ];
  const pairs = [
    [await randomFile(1), await randomFile(10)],
    [await smallFiles(10_000), await smallFiles(100_000)],
  ];
  for (const [lesser, greater] of pairs) {
    const [base, grown] = [await measure(lesser, transfer), await measure(greater, transfer)];
    const growth = grown.times.map(
      (time, index) => time / greater.bytes / (base.times[index] / lesser.bytes),
    );
    const [preparing, moving] = growth;
    const linear = verdict(`≤ ${MAX_GROWTH} times`, Math.max(preparing, moving) <= MAX_GROWTH);
    rows.push(base.row, grown.row, [
      "Ratio of time per unit",
      ...growth.map((ratio) => ratio.toFixed(2)),
      "",
      "",
      linear,
    ]);
  }
  return { rows, notes: ["The plain write includes its sync, and shows how linear the disk itself is."] };
}

/**
 * @param {import("./inputs.js").Input} input
 * @param {import("./rounds.js").Contender} transfer
 */
async function measure(input, transfer) {
  const [ours, disk] = await takeTurns(input, [transfer, writeAndSync]);
  const times = [median(ours, "preparing"), median(ours), median(disk)];
  const { figures, target } = peakMemory(ours);
  return { times, row: [input.label, ...times.map(seconds), figures, target, ""] };
}
