// The secret scan against kingfisher, as whole processes. docs/benchmarks.md describes the method.

import { spawnSync } from "node:child_process";
import { statSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { ScratchHome } from "../support/node.js";
import { filesUnder, writeCorpus } from "./corpus.js";
import { waitForQuiet } from "./load.js";
import { describeMachine } from "./machine.js";
import { table, verdict } from "./report.js";
import { interleave, quantile } from "./samples.js";

/** @typedef {{ms: number, peakMiB: number}} Run */
/** @typedef {(path: string) => string[]} Scanner The command that scans a path. */

const CORPUS_BYTES = 100e6;
const ROUNDS = 9;
const WORST_CASE_BYTES = 4e6;
/** Each makes a rule start again every few bytes, and read as far as it may. */
const WORST_CASES = [
  "password=",
  "token ",
  "://a:b",
  "sk-",
  ".eyJ",
  "-----BEGIN PRIVATE KEY-----",
  "curl ",
  "@tcp(",
  "cookie:",
  '"d":"',
  "\0",
];

/** @type {Scanner} */
const drawbridge = (path) => [`${process.env.DRAWBRIDGE_BIN}`, "scan", "--only", "secrets", "--json", path];
/** @type {Scanner} */
const kingfisher = (path) => [
  `${process.env.KINGFISHER}`,
  ...[
    "scan",
    path,
    "--no-validate",
    "--no-update-check",
    "--git-history",
    "none",
    "--format",
    "json",
    "--quiet",
  ],
];

const scratch = new ScratchHome();
try {
  const corpus = process.argv[2] ? resolve(process.argv[2]) : join(scratch.folder, "corpus");
  if (!process.argv[2]) writeCorpus(corpus, CORPUS_BYTES);
  const files = filesUnder(corpus);
  const megabytes = files.reduce((total, file) => total + statSync(file).size, 0) / 1e6;
  await waitForQuiet();

  const [ours, theirs] = await compare(corpus);
  const [ourStart, theirStart] = await compare(scratchFile("print('hello')\n"));
  const speedUp = theirs.ms / ours.ms;
  const rows = [
    ["Measure", "Drawbridge", "kingfisher", "Ratio", "Target"],
    [
      ...row("Throughput", "MB/s", (1000 * megabytes) / ours.ms, (1000 * megabytes) / theirs.ms),
      verdict("≥ 10 times", speedUp >= 10),
    ],
    [...row("Peak memory", "MiB", ours.peakMiB, theirs.peakMiB), verdict("< 64 MiB", ours.peakMiB < 64)],
    [...row("One small file", "ms", ourStart.ms, theirStart.ms), ""],
  ];
  console.log(table(rows).join("\n"));
  console.log(`\n- Input: ${megabytes.toFixed(0)} MB in ${files.length.toLocaleString("en")} files.`);
  console.log(`- ${worstCases()}`);
  console.log(`- Machine: ${describeMachine()}.`);
} finally {
  scratch.remove();
}

/**
 * The first round fills the page cache and kingfisher's cache of compiled rules.
 * @param {string} path
 * @returns {Promise<Run[]>}
 */
async function compare(path) {
  const runs = await interleave([drawbridge, kingfisher], 1 + ROUNDS, async (scanner) => run(scanner(path)));
  return runs.map(([, ...warm]) => ({
    ms: quantile(
      warm.map(({ ms }) => ms),
      0.5,
    ),
    peakMiB: Math.max(...warm.map(({ peakMiB }) => peakMiB)),
  }));
}

function worstCases() {
  const results = WORST_CASES.map((unit) => {
    const [small, large] = [1, 4].map((times) =>
      run(drawbridge(scratchFile(unit.repeat((times * WORST_CASE_BYTES) / unit.length)))),
    );
    return { unit, growth: large.ms / small.ms, ...large };
  });
  const [slowest] = results.toSorted((a, b) => b.ms - a.ms);
  const most = (/** @type {"growth" | "peakMiB"} */ figure) =>
    Math.max(...results.map((result) => result[figure])).toFixed(1);
  return (
    `Worst cases: the slowest, \`${slowest.unit}\` repeated, runs at ${((4 * WORST_CASE_BYTES) / 1000 / slowest.ms).toFixed(0)} MB/s on one core. ` +
    `Four times the input takes at most ${most("growth")} times as long, in ${most("peakMiB")} MiB.`
  );
}

/**
 * @param {string[]} command
 * @returns {Run}
 */
function run(command) {
  const start = performance.now();
  const { status, stderr, error } = spawnSync("/usr/bin/time", ["--format=%M", ...command], {
    env: { HOME: scratch.folder, TMPDIR: scratch.folder },
    stdio: ["ignore", "ignore", "pipe"],
    encoding: "utf8",
  });
  const ms = performance.now() - start;
  if (error) throw new Error("The benchmark needs GNU time. Install the package `time`.", { cause: error });
  // Each says with its status that it found something.
  if (![0, 2, 200].includes(status ?? -1)) throw new Error(`${command[0]} failed: ${stderr}`);
  return { ms, peakMiB: Number(stderr.trim().split("\n").at(-1)) / 1024 };
}

/** @param {string} content */
function scratchFile(content) {
  const path = join(scratch.folder, "one.py");
  writeFileSync(path, content);
  return path;
}

/**
 * @param {string} name
 * @param {string} unit
 * @param {number} ours
 * @param {number} theirs
 */
function row(name, unit, ours, theirs) {
  return [name, `${ours.toFixed(1)} ${unit}`, `${theirs.toFixed(1)} ${unit}`, (ours / theirs).toFixed(2)];
}
