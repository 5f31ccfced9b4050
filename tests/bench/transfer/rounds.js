// Gives every contender the same start, and checks what it delivers.

import assert from "node:assert/strict";
import { rm } from "node:fs/promises";
import { interleave, quantile } from "../samples.js";
import { run } from "./commands.js";
import { fingerprint } from "./inputs.js";

/** @import { Input } from "./inputs.js" */

/**
 * @typedef {object} Run
 * @property {number} seconds
 * @property {string} [copy] Where the input arrived.
 */

/** @typedef {(input: Input) => Promise<Run>} Contender */

export const ROUNDS = Number(process.env.BENCH_ROUNDS || 5);

/**
 * @param {Input} input
 * @param {Contender[]} contenders
 * @returns {Promise<any[][]>} Each contender's runs.
 */
export function takeTurns(input, contenders) {
  return interleave(contenders, ROUNDS, async (contender) => {
    // Reading the input also puts it in the page cache.
    const expected = await fingerprint(input.path);
    await run(["sync", "--file-system", input.path]);
    const result = await contender(input);
    if (result.copy) {
      assert.equal(await fingerprint(result.copy), expected, `${result.copy} differs from the input.`);
      await rm(result.copy, { recursive: true });
    }
    return result;
  });
}

/**
 * @param {Record<string, any>[]} runs
 * @param {string} [figure]
 */
export function median(runs, figure = "seconds") {
  return quantile(
    runs.map((result) => result[figure]),
    0.5,
  );
}
