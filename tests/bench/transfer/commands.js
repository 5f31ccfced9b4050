// Contenders that are plain commands.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { BINARY } from "../../support/node.js";

/** @import { Contender } from "./rounds.js" */

/** Where every contender but Drawbridge puts its copy. */
export const COPY = join(tmpdir(), "copy");
export const ENV = { HOME: tmpdir(), TMPDIR: tmpdir(), PATH: process.env.PATH };

/** `drawbridge scan` ends with this when it finds something, as it may in random bytes. */
const FOUND = 2;

/** @type {Contender} */
export async function scanAlone({ path }) {
  return { seconds: await run([BINARY, "scan", "--only", "secrets", "--json", path], [0, FOUND]) };
}

/**
 * What the disk alone takes: a plain write of the same data, and then its sync.
 * @type {Contender}
 */
export async function writeAndSync({ path }) {
  const writing = await run(["cp", "--recursive", "--reflink=never", path, COPY]);
  return { seconds: writing + (await run(["sync", "--file-system", COPY])), copy: COPY };
}

/**
 * @param {string[]} command
 * @param {number[]} [statuses] Those that mean success.
 * @returns {Promise<number>} The seconds that the whole process took.
 */
export async function run(command, statuses = [0]) {
  const began = performance.now();
  const child = start(command);
  const [errors, [status]] = await Promise.all([text(child.stderr), once(child, "close")]);
  if (!statuses.includes(status)) throw new Error(`${command[0]} failed: ${errors}`);
  return (performance.now() - began) / 1000;
}

/**
 * Starts a program that does not outlive the benchmark.
 * @param {string[]} command
 */
export function start([program, ...args]) {
  const child = spawn(program, args, { env: ENV, stdio: ["ignore", "ignore", "pipe"] });
  const kill = () => child.kill();
  process.once("exit", kill);
  return child.once("close", () => process.off("exit", kill));
}
