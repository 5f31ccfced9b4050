// How much of the processor other programs take, since that spoils timings.

import { readdirSync, readFileSync } from "node:fs";
import { availableParallelism } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";

/** /proc counts processor time in hundredths of a second. */
const TICK_MS = 10;
/** The parent of all kernel threads. */
const KTHREADD = 2;
const QUIET_PERCENT = 5;
const QUIET_SECONDS = 2;
const QUIET_ATTEMPTS = 30;

/** @returns {() => number} The percentage of all cores that other programs have used since this call. */
export function watchOtherLoad() {
  const [ticks, start] = [otherTicks(), performance.now()];
  return () => {
    const usedMs = Math.max(0, otherTicks() - ticks) * TICK_MS;
    return (100 * usedMs) / ((performance.now() - start) * availableParallelism());
  };
}

/** Gives up after a minute. The results then show the load. */
export async function waitForQuiet() {
  for (let attempt = 0; attempt < QUIET_ATTEMPTS; attempt++) {
    const load = watchOtherLoad();
    await sleep(QUIET_SECONDS * 1000);
    if (load() <= QUIET_PERCENT) return;
  }
}

/** Leaves out all that the benchmark started, and the kernel's threads, which write its files to disk. */
function otherTicks() {
  const processes = readdirSync("/proc")
    .filter((name) => /^\d+$/.test(name))
    .flatMap(readProcess);
  const parents = new Map(processes.map(({ pid, parent }) => [pid, parent]));
  const isOurs = (/** @type {number} */ pid) =>
    pid === process.pid || (parents.has(pid) && isOurs(parents.get(pid)));
  return processes
    .filter(({ pid, parent }) => !isOurs(pid) && parent !== KTHREADD)
    .reduce((total, { ticks }) => total + ticks, 0);
}

/**
 * @param {string} pid
 * @returns {{pid: number, parent: number, ticks: number}[]} Nothing if it has just ended.
 */
function readProcess(pid) {
  try {
    const stat = readFileSync(`/proc/${pid}/stat`, "utf8");
    const fields = stat
      .slice(stat.lastIndexOf(")") + 2)
      .split(" ")
      .map(Number);
    // Its own user and system time, and those of its ended children.
    const ticks = fields.slice(11, 15).reduce((total, part) => total + part);
    return [{ pid: Number(pid), parent: fields[1], ticks }];
  } catch {
    return [];
  }
}
