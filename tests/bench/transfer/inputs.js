// What is sent. Each input is written once, into the folder that the sender shares.

import { createHash, randomBytes } from "node:crypto";
import { closeSync, existsSync, mkdirSync, openSync, readSync, statSync, writeFileSync } from "node:fs";
import { mkdir, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, relative } from "node:path";
import { setImmediate as yieldToEventLoop } from "node:timers/promises";
import { filesUnder } from "../corpus.js";

/** @typedef {{label: string, path: string, bytes: number}} Input */

export const SHARED = join(tmpdir(), "shared");

const SHRINK = Number(process.env.BENCH_SHRINK || 1);
const MIB = 2 ** 20;
const SMALL_FILE_BYTES = 4096;
const FILES_PER_FOLDER = 200;
const LOG_START = Date.UTC(2025, 0, 1);

mkdirSync(SHARED, { recursive: true });

/** @param {number} gibibytes */
export function randomFile(gibibytes) {
  return largeFile(`random-${gibibytes}.bin`, "random bytes", gibibytes, randomBytes);
}

/** @param {number} gibibytes */
export function logFile(gibibytes) {
  return largeFile(`server-${gibibytes}.log`, "log text", gibibytes, logWriter());
}

/**
 * A folder of folders of log text.
 * @param {number} fullCount
 * @returns {Promise<Input>}
 */
export async function smallFiles(fullCount) {
  const [path, count] = [join(SHARED, `logs-${fullCount}`), Math.ceil(fullCount / SHRINK)];
  const input = {
    label: `${count.toLocaleString("en")} files of 4 KiB`,
    path,
    bytes: count * SMALL_FILE_BYTES,
  };
  if (existsSync(path)) return input;
  const content = logWriter();
  for (let index = 0; index < count; index++) {
    const folder = join(path, `day-${Math.floor(index / FILES_PER_FOLDER)}`);
    if (index % FILES_PER_FOLDER === 0) await mkdir(folder, { recursive: true });
    writeFileSync(join(folder, `job-${index}.log`), content(SMALL_FILE_BYTES));
  }
  return input;
}

/**
 * The SHA-256 of a file, or of every name and file in a folder.
 * @param {string} path
 */
export async function fingerprint(path) {
  const [hash, buffer] = [createHash("sha256"), Buffer.alloc(MIB)];
  for (const name of statSync(path).isDirectory() ? filesUnder(path) : [path]) {
    hash.update(`${relative(path, name)}\0`);
    const file = openSync(name);
    for (let count = readSync(file, buffer); count > 0; count = readSync(file, buffer)) {
      hash.update(buffer.subarray(0, count));
      // Lets Ctrl-C through.
      await yieldToEventLoop();
    }
    closeSync(file);
  }
  return hash.digest("hex");
}

/**
 * @param {string} name
 * @param {string} kind
 * @param {number} gibibytes
 * @param {(bytes: number) => Buffer} content
 * @returns {Promise<Input>}
 */
async function largeFile(name, kind, gibibytes, content) {
  const [path, mebibytes] = [join(SHARED, name), Math.ceil((1024 * gibibytes) / SHRINK)];
  function* chunks() {
    for (let index = 0; index < mebibytes; index++) yield content(MIB);
  }
  if (!existsSync(path)) await writeFile(path, chunks());
  const size = mebibytes % 1024 ? `${mebibytes} MiB` : `${mebibytes / 1024} GiB`;
  return { label: `${size} of ${kind}`, path, bytes: mebibytes * MIB };
}

/** @returns {(bytes: number) => Buffer} The next part of a server's log, which holds no secret. */
function logWriter() {
  let line = 0;
  return (bytes) => {
    let text = "";
    while (text.length < bytes) text += logLine(line++);
    return Buffer.from(`${text.slice(0, bytes - 1)}\n`);
  };
}

/** @param {number} line */
function logLine(line) {
  const mixed = Math.imul(line, 0x9e3779b1) >>> 0;
  const start = `${new Date(LOG_START + 7 * line).toISOString()} [${mixed.toString(16)}]`;
  switch (mixed % 8) {
    case 0:
      return `${start} WARN retrying https://stock.example/v2/items/${mixed % 9973} after ${mixed % 800} ms\n`;
    case 1:
      return `${start} INFO session refreshed for user ${mixed % 5003}, token expires in ${mixed % 3600} s\n`;
    case 2:
      return `${start} DEBUG query="SELECT id, total FROM orders WHERE customer = $1" rows=${mixed % 97}\n`;
    default:
      return `${start} INFO GET /api/orders/${mixed % 99991} status=200 bytes=${mixed % 65521} ms=${mixed % 251}\n`;
  }
}
