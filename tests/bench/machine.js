// What the figures depend on: the hardware and the disk.

import { closeSync, fdatasyncSync, openSync, statfsSync, writeSync } from "node:fs";
import { arch, availableParallelism, cpus, release, tmpdir, totalmem, type } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { ScratchHome } from "../support/node.js";
import { SETTLE_MS } from "./measure.js";

const TMPFS_MAGIC = 0x01021994;

export function checkMachine() {
  if (type() !== "Linux") throw new Error("The benchmark reads /proc, so it needs Linux.");
  if (statfsSync(tmpdir()).type === TMPFS_MAGIC) {
    throw new Error(
      `${tmpdir()} is in memory, where a sync costs nothing. Set BENCH_DIR to a folder on a disk.`,
    );
  }
}

export function describeMachine() {
  const processor = `${availableParallelism()} cores of ${cpus()[0].model.trim()} (${arch()})`;
  const kernel = `${type()} ${release().match(/^\d+\.\d+/)}`;
  return `${processor}, ${Math.round(totalmem() / 2 ** 30)} GiB, ${kernel}, Node ${process.versions.node}`;
}

/**
 * Opens a file on the nodes' disk.
 * @param {import("./cleanup.js").Cleanup} cleanup
 * @returns {() => Promise<number>} Times one small append and its `fdatasync`, in milliseconds.
 */
export function syncTimer(cleanup) {
  const scratch = new ScratchHome();
  cleanup.add(() => scratch.remove());
  const file = openSync(join(scratch.folder, "log"), "a");
  cleanup.add(() => closeSync(file));
  return async () => {
    await sleep(SETTLE_MS);
    const start = performance.now();
    writeSync(file, "x".repeat(256));
    fdatasyncSync(file);
    return performance.now() - start;
  };
}
