// The resident memory of running processes, in MiB.

import { readFileSync, writeFileSync } from "node:fs";

const SAMPLE_MS = 10;
/** Written to `clear_refs`, this sets `VmHWM` to the present size. */
const RESET_PEAK = "5";

/**
 * @param {number} pid
 * @param {"VmRSS" | "VmHWM" | "RssAnon"} field
 */
export function memoryOf(pid, field) {
  const status = readFileSync(`/proc/${pid}/status`, "utf8");
  return Number(status.match(`${field}:\\s*(\\d+) kB`)[1]) / 1024;
}

/**
 * Only root may reset a node's peak, because a node is not dumpable. Anyone else takes samples.
 * @param {number} pid
 * @returns {() => number} Ends the watch, and gives the peak since this call.
 */
export function watchPeak(pid) {
  try {
    writeFileSync(`/proc/${pid}/clear_refs`, RESET_PEAK);
    return () => memoryOf(pid, "VmHWM");
  } catch {
    return samplePeak(pid);
  }
}

/** @param {number} pid */
function samplePeak(pid) {
  let peak = memoryOf(pid, "VmRSS");
  const timer = setInterval(() => {
    try {
      peak = Math.max(peak, memoryOf(pid, "VmRSS"));
    } catch {
      // It has ended, which the last reading below reports.
      clearInterval(timer);
    }
  }, SAMPLE_MS).unref();
  return () => {
    clearInterval(timer);
    return Math.max(peak, memoryOf(pid, "VmRSS"));
  };
}
