// How many faulty programs the code gate, Bandit and Semgrep report, and how many of their fixes.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { BINARY, ScratchHome } from "../support/node.js";
import { table, verdict } from "./report.js";
import { unpack } from "./taint-pairs.js";
import { CONTROLS, rules } from "./taint-semgrep.js";

/** @typedef {import("./taint-pairs.js").Pair} Pair */
/** @typedef {(program: string) => boolean} Reports */

// Shown for comparison only: these rules do not ask where a value comes from, so they are not equivalent.
const ANY_PARAMETER = "Semgrep, also from any parameter";
const { BANDIT = "", SEMGREP = "", PATH } = process.env;
const home = new ScratchHome();
try {
  const folder = join(home.folder, "programs");
  const pairs = unpack(folder);
  const peers = process.argv.includes("--gate-only") ? {} : { ...bandit(folder), ...semgrep(folder) };
  print(pairs, gate(pairs), peers);
} finally {
  home.remove();
}

/**
 * @param {Pair[]} pairs
 * @returns {Reports}
 */
function gate(pairs) {
  const programs = pairs.flatMap((pair) => [pair.faulty, pair.fixed]);
  const blocked = programs.filter((program) => {
    assert.equal(spawnSync("git", ["init", "--quiet", "--template=", program]).status, 0);
    // Without a PATH, only the built-in engines run.
    const report = json(BINARY, ["scan", "--json", "."], { cwd: program, env: { ...home.env, PATH: "" } });
    assert(!report.findings.some(({ engine }) => engine === "syntax"), `${program} does not parse`);
    return report.verdict === "block";
  });
  return (program) => blocked.includes(program);
}

/** @param {string} folder */
function bandit(folder) {
  const { results, errors } = json(BANDIT, ["--recursive", "--quiet", "--format=json", folder]);
  assert.deepEqual(errors, []);
  // Its low findings include every import of `subprocess` or `pickle`.
  const serious = results.filter((result) => result.issue_severity !== "LOW");
  return { "Bandit, medium and high": within(serious.map((result) => result.filename)) };
}

/** @param {string} folder */
function semgrep(folder) {
  const config = join(home.folder, "rules.json");
  writeFileSync(config, JSON.stringify({ rules }));
  for (const [name, text] of Object.entries(CONTROLS)) writeFileSync(join(folder, name), text);
  const options = ["--oss-only", "--metrics=off", "--disable-version-check", "--no-git-ignore", "--json"];
  const { results, errors } = json(SEMGREP, ["scan", ...options, "--config", config, folder], {
    env: { ...home.env, PATH: `${dirname(SEMGREP)}:${PATH}` },
  });
  assert.deepEqual(errors, []);
  for (const { id } of rules) {
    const isFound = results.some((result) => result.check_id.endsWith(id) && dirname(result.path) === folder);
    assert(isFound, `Semgrep's rule ${id} misses a flow inside one function`);
  }
  /** @param {string} source */
  const from = (source) =>
    within(results.filter((result) => result.check_id.endsWith(source)).map((result) => result.path));
  return { "Semgrep, from requests": from("request"), [ANY_PARAMETER]: from("parameter") };
}

/**
 * @param {string[]} files
 * @returns {Reports}
 */
function within(files) {
  return (program) => files.some((file) => file.startsWith(`${program}/`));
}

/**
 * @param {string} program
 * @param {string[]} args
 * @param {import("node:child_process").SpawnSyncOptions} options
 */
function json(program, args, options = { env: home.env }) {
  const { stdout, stderr, error } = spawnSync(program, args, {
    ...options,
    encoding: "utf8",
    maxBuffer: 1e8,
  });
  assert(stdout, `${program} printed nothing: ${error ?? stderr}`);
  return JSON.parse(stdout);
}

/**
 * @param {Pair[]} pairs
 * @param {Reports} blocks
 * @param {Record<string, Reports>} peers
 */
function print(pairs, blocks, peers) {
  /** @type {(some: Pair[], reports: Reports, side: "faulty" | "fixed") => number} */
  const count = (some, reports, side) => some.filter((pair) => reports(pair[side])).length;
  /** @type {(some: Pair[], reports: Reports) => string[]} */
  const cells = (some, reports) => [
    `${count(some, reports, "faulty")} of ${some.length}`,
    `${count(some, reports, "fixed")} of ${some.length}`,
  ];
  const python = pairs.filter((pair) => pair.isPython);
  const rows = Object.entries({ Drawbridge: blocks, ...peers }).map(([name, reports]) => [
    name,
    ...cells(pairs, reports),
    ...cells(python, reports),
  ]);
  console.log(
    table([["Reported by", "Faulty", "Fixed", "Faulty, Python", "Fixed, Python"], ...rows]).join("\n"),
  );

  const found = count(pairs, blocks, "faulty");
  console.log(`\n- ${verdict("At least 85% of the faulty programs block", found >= 0.85 * pairs.length)}`);
  console.log(
    `- ${verdict("At most 3% of the fixed ones", count(pairs, blocks, "fixed") <= 0.03 * pairs.length)}`,
  );
  for (const [name, reports] of Object.entries(peers).filter(([name]) => name !== ANY_PARAMETER)) {
    console.log(`- ${verdict(`Twice as many as "${name}"`, found >= 2 * count(pairs, reports, "faulty"))}`);
  }
  if (!process.argv.includes("--misses")) return;
  console.log();
  for (const pair of pairs) {
    if (!blocks(pair.faulty)) console.log(`Missed: ${pair.name}`);
    if (blocks(pair.fixed)) console.log(`Blocked although fixed: ${pair.name}`);
  }
}
