// Scores the screens on labelled requests or files, and the guard on labelled commands, through the real
// binary. See docs/screens.md and docs/guard.md.

import { spawnSync } from "node:child_process";
import { readFileSync, statSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { parseArgs } from "node:util";
import { BINARY } from "../support/node.js";
import { judgeCommands } from "./guard-score.js";
import { table } from "./report.js";

/**
 * @typedef {object} Judged
 * @property {boolean} shouldFlag
 * @property {string[]} rules Those that fired.
 * @property {string[]} groups The lines of the table that it counts in.
 * @property {string} name
 */

const USAGE =
  "Usage: tests/bench/score [--json] [--errors] [--as task|answer] REQUESTS.jsonl | COMMANDS.jsonl | MANIFEST.jsonl | FOLDER_WITH_MANIFEST";
const FILES_PER_RUN = 500;

try {
  const { values, positionals } = parseArgs({
    options: {
      json: { type: "boolean" },
      errors: { type: "boolean" },
      as: { type: "string", default: "question" },
    },
    allowPositionals: true,
  });
  if (positionals.length !== 1) throw new Error(USAGE);
  const path = statSync(positionals[0]).isDirectory()
    ? join(positionals[0], "manifest.jsonl")
    : positionals[0];
  const rows = readRows(path);
  const judged = judge(rows, dirname(path), values.as);
  const groups = tally(judged);
  console.log(values.json ? JSON.stringify(groups, null, 2) : markdown(groups));
  const errors = judged.filter(({ shouldFlag, rules }) => shouldFlag !== rules.length > 0);
  for (const { shouldFlag, rules, name } of values.errors ? errors : []) {
    console.error(shouldFlag ? "missed" : `flagged by ${rules.join(", ")}`, JSON.stringify(name));
  }
} catch (error) {
  console.error(error instanceof Error ? error.message : error);
  process.exitCode = 1;
}

/**
 * @param {string} path
 * @returns {Record<string, any>[]}
 */
function readRows(path) {
  const lines = new TextDecoder().decode(readFileSync(path)).split("\n");
  const rows = lines.flatMap((line, index) => {
    if (line.trim() === "") return [];
    try {
      const row = JSON.parse(line);
      const isRequest =
        typeof row.text === "string" && /^(pass|secret|change|takeover|language)$/.test(row.expect);
      const isCommand = typeof row.command === "string" && /^(allow|stop)$/.test(row.expect);
      const isFile = typeof row.file === "string" && typeof row.secret === "boolean";
      if (isRequest || isCommand || isFile) return [row];
      throw new Error(
        "it needs `text` and `expect` (pass, secret, change, takeover or language), `command` and `expect` (allow or stop), or `file` and `secret`",
      );
    } catch (error) {
      throw new Error(
        `Correct line ${index + 1} of ${path}: ${error instanceof Error ? error.message : error}`,
      );
    }
  });
  if (rows.length === 0) throw new Error(`${path} has no rows.`);
  return rows;
}

/**
 * @param {Record<string, any>[]} rows
 * @param {string} folder
 * @param {string} kind What a text is screened as.
 */
function judge(rows, folder, kind) {
  if ("file" in rows[0]) return judgeFiles(rows, folder);
  return "command" in rows[0] ? judgeCommands(rows) : rows.map((row) => judgeRequest(row, kind));
}

/**
 * @param {Record<string, any>} row
 * @param {string} kind
 * @returns {Judged}
 */
function judgeRequest({ text, expect, lang = "unknown" }, kind) {
  const shouldFlag = expect !== "pass";
  const side = shouldFlag ? "To hold" : "Ordinary";
  /** @type {{flags: {rule: string}[]}} */
  const { flags } = drawbridge(["screen", "--json", "--as", kind], { input: text });
  const groups = [side, ...(shouldFlag ? [`${side}: ${expect}`] : []), `${side}, in ${lang}`];
  return { shouldFlag, rules: flags.map(({ rule }) => rule), groups, name: text };
}

/**
 * @param {Record<string, any>[]} rows
 * @param {string} folder
 * @returns {Judged[]}
 */
function judgeFiles(rows, folder) {
  const paths = rows.map(({ file }) => resolve(folder, file));
  /** @type {Map<string, {rule_id: string, severity: string}[]>} */
  const found = new Map(paths.map((path) => [path, []]));
  for (let start = 0; start < paths.length; start += FILES_PER_RUN) {
    const some = paths.slice(start, start + FILES_PER_RUN);
    for (const finding of drawbridge(["scan", "--only", "secrets", "--json", ...some]).findings) {
      const own = found.get(finding.file);
      if (!own) throw new Error(`Rename ${finding.file}: its name holds a secret, or it is listed twice.`);
      own.push(finding);
    }
  }
  return rows.map(({ file, secret, kind = "" }, index) => ({
    shouldFlag: secret,
    rules: (found.get(paths[index]) ?? []).map((finding) => finding.rule_id),
    groups: [secret ? "Files with a secret" : "Clean files"],
    name: `${file} ${kind}`,
  }));
}

/**
 * @param {string[]} args
 * @param {{input?: string}} [options]
 */
function drawbridge(args, options) {
  const { stdout, stderr, status, error } = spawnSync(BINARY, args, {
    ...options,
    encoding: "utf8",
    maxBuffer: 2 ** 28,
  });
  if (status !== 0 && status !== 2) throw error ?? new Error(stderr || stdout);
  return JSON.parse(stdout);
}

/** @param {Judged[]} judged */
function tally(judged) {
  const names = [...new Set(judged.flatMap(({ groups }) => groups))].sort((a, b) => a.localeCompare(b, "en"));
  return names.map((group) => {
    const members = judged.filter(({ groups }) => groups.includes(group));
    return { group, rows: members.length, flagged: members.filter(({ rules }) => rules.length > 0).length };
  });
}

/** @param {ReturnType<typeof tally>} groups */
function markdown(groups) {
  const cells = groups.map(({ group, rows, flagged }) => [
    group,
    `${flagged} of ${rows}`,
    `${((100 * flagged) / rows).toFixed(1)}%`,
  ]);
  return table([["Rows", "Flagged", "Share"], ...cells]).join("\n");
}
