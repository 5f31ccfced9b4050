// Figures about transfers, as the tables show them.

import { verdict } from "../report.js";

/** @import { Transfer } from "./nodes.js" */

const MAX_MIB = 64;

/** @param {number} figure */
export function seconds(figure) {
  return `${figure.toFixed(2)} s`;
}

/** @param {Transfer[]} runs */
export function carriersOf(runs) {
  const seen = new Set(runs.flatMap(({ carriers }) => carriers));
  return [...seen].map((name) => name.toUpperCase()).join(" and ") || "too brief to tell";
}

/**
 * The highest peak of the sender and of the receiver, and how they compare with the target.
 * @param {Transfer[]} runs
 */
export function peakMemory(runs) {
  const peaks = ["senderMiB", "receiverMiB"].map((side) => Math.max(...runs.map((run) => run[side])));
  return {
    figures: `${peaks.map((peak) => peak.toFixed(1)).join(" / ")} MiB`,
    target: verdict(`< ${MAX_MIB} MiB`, Math.max(...peaks) < MAX_MIB),
  };
}
