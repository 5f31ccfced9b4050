// The code gate's built-in engines, as the whole hook process, against a native linter or formatter on the
// same file. docs/benchmarks.md describes the method.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { BINARY, ScratchHome } from "../support/node.js";
import { waitForQuiet, watchOtherLoad } from "./load.js";
import { describeMachine } from "./machine.js";
import { table, verdict } from "./report.js";
import { interleave, quantile } from "./samples.js";

/**
 * @typedef {object} Language
 * @property {string} name
 * @property {string} file
 * @property {string[]} parts Real files, to be joined.
 * @property {string} comment
 * @property {string} fault One line that blocks.
 * @property {string} peer
 * @property {string[]} peerCommand It gets the file on standard input.
 */

const ROUNDS = 40;
const TARGET_MS = 25;
const SIZES = [1000, 3000, 10_000];
const { BIOME = "", RUFF = "", RUSTFMT = "", PYTHON_LIBRARY = "" } = process.env;

const script = {
  parts: read(fileURLToPath(new URL("../../ui", import.meta.url)), /\.js$/),
  comment: "//",
  fault: "eval(process.argv[2]);",
  peer: "biome format",
};
/** @type {Language[]} */
const LANGUAGES = [
  {
    name: "Python",
    file: "a.py",
    parts: read(PYTHON_LIBRARY, /^[a-z]+\.py$/, { recursive: false }),
    comment: "#",
    fault: "eval(input())",
    peer: "ruff check",
    peerCommand: [RUFF, "check", "--isolated", "--exit-zero", "--stdin-filename=a.py"],
  },
  { ...script, name: "JavaScript", file: "a.js", peerCommand: [BIOME, "format", "--stdin-file-path=a.js"] },
  { ...script, name: "TSX", file: "a.tsx", peerCommand: [BIOME, "format", "--stdin-file-path=a.tsx"] },
  {
    name: "Rust",
    file: "a.rs",
    parts: read(fileURLToPath(new URL("../../src/net", import.meta.url)), /\.rs$/).map((part) =>
      // Inner comments and attributes are valid only at the start of a file.
      part.replaceAll("//!", "//").replace(/^#!\[/gm, "#["),
    ),
    comment: "//",
    fault: "fn f() { Client::builder().danger_accept_invalid_certs(true); }",
    peer: "rustfmt",
    peerCommand: [RUSTFMT, "--edition=2024"],
  },
];

await waitForQuiet();
const otherLoad = watchOtherLoad();
const rows = [
  ["Median (p95)", "Lines", "New file", "Edit", "Edit, old fault", "Cached", "Peer", "Ratio", "Target"],
];
for (const language of LANGUAGES) {
  for (const lines of SIZES) rows.push(await measure(language, lines));
}
console.log(table(rows).join("\n"));
console.log(`
- The ratio is that of a new file to the peer.
- Other programs used ${otherLoad().toFixed(0)}% of the cores.
- Machine: ${describeMachine()}.`);

/**
 * @param {Language} language
 * @param {number} lines
 */
async function measure({ name, file, parts, comment, fault, peer, peerCommand }, lines) {
  const scratch = new ScratchHome();
  const cwd = join(scratch.folder, "project");
  const body = joined(parts, lines);
  /** @type {(round: number) => string} It differs in each round, so that the cache does not know it. */
  const content = (round) => `${comment} Round ${round}.\n${body}${fault}\n`;

  /** @type {(command: string[], input: string) => {ms: number, status: number | null, stdout: string}} */
  const spawn = ([program, ...args], input) => {
    const start = performance.now();
    const result = spawnSync(program, args, { input, cwd, env: scratch.env, encoding: "utf8" });
    return { ...result, ms: performance.now() - start };
  };
  /** @type {(tool_name: string, tool_input: object, blocks: boolean) => number} */
  const hook = (tool_name, tool_input, blocks) => {
    const payload = { hook_event_name: "PreToolUse", session_id: "bench", cwd, tool_name, tool_input };
    const { ms, status, stdout } = spawn([BINARY, "hook"], JSON.stringify(payload));
    // A gate that gives up early would look fast.
    const isRight = blocks
      ? /block: [^[]*\[rules/.test(stdout) && !/block: [^[]*\[syntax/.test(stdout)
      : !stdout;
    assert.ok(status === 0 && isRight, `${name}: ${stdout}`);
    return ms;
  };
  /** @param {string} before */
  const edit = (before) => {
    writeFileSync(join(cwd, file), before);
    return hook("Edit", { file_path: file, old_string: "Round", new_string: "Turn" }, false);
  };
  /** @type {((round: number) => number)[]} */
  const subjects = [
    (round) => hook("Write", { file_path: `new/${file}`, content: content(round) }, true),
    (round) => edit(content(round).replace(fault, "")),
    // An old fault makes the gate judge both versions.
    (round) => edit(content(round)),
    () => hook("Write", { file_path: `same/${file}`, content: content(0) }, true),
    (round) => {
      const { ms, stdout, stderr } = spawn(peerCommand, content(round));
      assert.ok(stdout, `${peer} printed nothing: ${stderr}`);
      return ms;
    },
  ];
  try {
    mkdirSync(join(cwd, ".git"), { recursive: true });
    const samples = await interleave(subjects, 1 + ROUNDS, async (subject, round) => subject(round));
    const warm = samples.map(([, ...times]) => times);
    const medians = warm.map((times) => quantile(times, 0.5));
    const shown = warm.map(
      (times, at) => `${medians[at].toFixed(1)} ms (${quantile(times, 0.95).toFixed(1)})`,
    );
    const isMet = medians.slice(0, -1).every((median) => median <= TARGET_MS);
    const ratio = `${(medians[0] / medians[4]).toFixed(2)} of ${peer}`;
    return [name, `${lines}`, ...shown, ratio, lines === SIZES[0] ? verdict(`≤ ${TARGET_MS} ms`, isMet) : ""];
  } finally {
    scratch.remove();
  }
}

/**
 * @param {string} folder
 * @param {RegExp} names
 */
function read(folder, names, { recursive = true } = {}) {
  const files = readdirSync(folder, { recursive }).filter((name) => names.test(name));
  return files.sort().map((name) => readFileSync(join(folder, name), "utf8"));
}

/**
 * Whole files that make 1,000 lines, give or take 20, repeated, so that only the size differs from row to
 * row.
 * @param {string[]} parts
 * @param {number} lines
 */
function joined(parts, lines) {
  let [text, left] = ["", SIZES[0]];
  for (const part of parts) {
    const length = part.split("\n").length - 1;
    if (left > 0 && length <= left + 20) [text, left] = [text + part, left - length];
  }
  assert.ok(left <= 20, `${left} lines are missing`);
  return text.repeat(lines / SIZES[0]);
}
