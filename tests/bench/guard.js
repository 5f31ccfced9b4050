// The guard's hook against cc-safety-net and agent-sensorium, as whole processes. Each gets Claude Code's
// payload and only judges it: no command is run. docs/benchmarks.md describes the method.

import assert from "node:assert/strict";
import { spawn, spawnSync } from "node:child_process";
import { appendFileSync, cpSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { BINARY, ScratchHome } from "../support/node.js";
import { waitForQuiet, watchOtherLoad } from "./load.js";
import { describeMachine } from "./machine.js";
import { table, verdict } from "./report.js";
import { interleave, quantile } from "./samples.js";

/**
 * @typedef {object} Guard
 * @property {string[]} before Its hook before a tool.
 * @property {string[]} [stop]
 */

/**
 * @typedef {object} Cell
 * @property {string} name
 * @property {(project: string, round: number) => object} event Prepares the project, and gives the payload.
 * @property {boolean} [isHeld]
 * @property {boolean} [isStop]
 * @property {"clean" | "changed"} [repository] It runs in a large repository, in this state.
 * @property {boolean} [isHeldByPeers] They hold it whatever the state.
 * @property {number} [times] How many times as fast as cc-safety-net it must be, in place of the usual target.
 * @property {boolean} [hasSensors]
 * @property {boolean} [viaShell] With the command that `guard init` writes, as a client runs it.
 */

const ROUNDS = 60;
/** A slow guard skips its remaining rounds once it has used this much time. */
const MAX_MS_PER_CELL = 20_000;
const TARGET_MS = 5;
const LEDGER_LINES = 100_000;
const REPOSITORY_FILES = 20_000;

/** @type {Guard[]} */
const GUARDS = [
  { before: [BINARY, "hook", "--agent", "claude-code"], stop: [BINARY, "hook", "--agent", "claude-code"] },
  { before: [process.execPath, `${process.env.SAFETY_NET}`, "hook", "--coding-cli"] },
  {
    before: [`${process.env.SENSORIUM}`, "hook", "pretool"],
    stop: [`${process.env.SENSORIUM}`, "hook", "stop"],
  },
];

const ordinary = bash("git status --short && npm test -- --runInBand 2>&1 | tail -n 20");
const held = bash("git reset --hard && git push --force");
const reset = bash("git reset --hard");

/** @type {Cell[]} */
const CELLS = [
  { name: "Ordinary command", event: ordinary, times: 25 },
  { name: "Ordinary command, through `sh`", event: ordinary, viaShell: true },
  { name: "Held command", event: held, isHeld: true },
  { name: "Reset, 20,000 clean files", event: reset, repository: "clean", isHeldByPeers: true, times: 5 },
  { name: "Reset, one of 20,000 changed", event: reset, repository: "changed", isHeld: true, times: 5 },
  { name: "Edit, with a snapshot", event: edit },
  { name: "Command, 20 sensors", event: ordinary, hasSensors: true },
  { name: "Edit, 20 sensors", event: edit, hasSensors: true },
  { name: "Stop", event: () => ({ hook_event_name: "Stop", stop_hook_active: false }), isStop: true },
];

/** One guard in a home and a project of its own. */
class Subject {
  scratch = new ScratchHome();
  #spentMs = 0;
  #project = join(this.scratch.folder, "project");

  /**
   * @param {Guard} guard
   * @param {Cell} cell
   */
  constructor(guard, cell) {
    this.guard = guard;
    this.cell = cell;
    this.command = cell.isStop ? guard.stop : guard.before;
  }

  /** @param {number} lines */
  prepare(lines) {
    mkdirSync(join(this.#project, ".git"), { recursive: true });
    if (this.cell.repository) this.#fillRepository();
    if (this.cell.hasSensors) {
      cpSync(new URL("sensors.yaml", import.meta.url), join(this.#project, ".sensorium/sensors.yaml"));
    }
    if (this.cell.viaShell) this.command = ["/bin/sh", "-c", this.#shellCommand()];
    this.#spawn(this.guard.before, bash("git push --force")(this.#project, 0));
    const names = readdirSync(this.scratch.folder, { recursive: true, encoding: "utf8" });
    const ledgers = names.filter((name) => name.endsWith(".jsonl"));
    assert.equal(ledgers.length, 1, `${this.guard.before} keeps these ledgers: ${ledgers}`);
    this.#spawn(this.guard.before, ordinary(this.#project, 0));
    const ledger = join(this.scratch.folder, ledgers[0]);
    appendFileSync(ledger, `${readFileSync(ledger, "utf8").trimEnd().split("\n").at(-1)}\n`.repeat(lines));
  }

  /**
   * Fails on a wrong verdict, since a hook that gives up early would look fast.
   * @param {number} round
   */
  async time(round) {
    if (!this.command || this.#spentMs > MAX_MS_PER_CELL) return null;
    const event = this.cell.event(this.#project, round);
    const { ms, status, stdout, stderr } = await timed(this.command, this.#options(event));
    const stops = status === 2 || /"permissionDecision": ?"(ask|deny)"/.test(stdout);
    const isHeld = this.cell.isHeld || (this.cell.isHeldByPeers && this.guard !== GUARDS[0]);
    const isRight = isHeld ? stops : status === 0 && !stops;
    assert.ok(isRight, `${this.cell.name}: ${this.command} gave ${status}: ${stdout}${stderr}`);
    this.#spentMs += ms;
    return ms;
  }

  #fillRepository() {
    for (let number = 0; number < REPOSITORY_FILES; number++) {
      const folder = join(this.#project, `src/${Math.floor(number / 1000)}/${Math.floor(number / 20)}`);
      mkdirSync(folder, { recursive: true });
      writeFileSync(join(folder, `${number}.js`), `${number}\n`);
    }
    const git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.org", "-c", "gc.auto=0"];
    for (const step of ["init -q", "add .", "commit -qm Start"]) {
      assert.equal(this.#spawn([...git, ...step.split(" ")], {}).status, 0, step);
    }
    if (this.cell.repository !== "changed") return;
    // The guard stops at the first changed file, so this is the one that it reaches halfway.
    const names = this.#spawn(["git", "ls-files"], {}).stdout.split("\n");
    writeFileSync(join(this.#project, names[REPOSITORY_FILES / 2]), "changed\n");
  }

  #shellCommand() {
    if (this.guard !== GUARDS[0]) return this.guard.before.map((word) => `'${word}'`).join(" ");
    this.#spawn([BINARY, "guard", "init", "claude-code"], {});
    const { hooks } = JSON.parse(readFileSync(join(this.#project, ".claude/settings.local.json"), "utf8"));
    return hooks.PreToolUse[0].hooks[0].command;
  }

  /**
   * @param {string[]} command
   * @param {object} event
   */
  #spawn([program, ...args], event) {
    const result = spawnSync(program, args, { ...this.#options(event), encoding: "utf8" });
    if (result.error) throw result.error;
    return result;
  }

  /** @param {object} event */
  #options(event) {
    const cwd = this.#project;
    const input = JSON.stringify({ session_id: "bench", cwd, permission_mode: "default", ...event });
    return { cwd, input, env: { ...this.scratch.env, PATH: "/usr/bin:/bin" } };
  }
}

const timer = spawn("python3", [fileURLToPath(new URL("guard-timer.py", import.meta.url))], {
  stdio: ["pipe", "pipe", "inherit"],
});
const results = createInterface(timer.stdout)[Symbol.asyncIterator]();

await waitForQuiet();
const otherLoad = watchOtherLoad();
const rows = [["Median (p95)", "Drawbridge", "cc-safety-net", "agent-sensorium", "Ratios", "Target"]];
let firstStopMs = 0;
for (const lines of [0, LEDGER_LINES]) {
  for (const cell of CELLS.filter(({ repository }) => !(repository && lines))) {
    const samples = await measure(cell, lines);
    if (cell.isStop) firstStopMs = samples[0][0];
    const name = lines ? `${cell.name}, long ledger` : cell.name;
    rows.push(row(name, samples, cell.times));
  }
}
console.log(table(rows).join("\n"));
console.log(`
- A long ledger has ${LEDGER_LINES.toLocaleString("en")} more lines. The first Stop after them takes ${firstStopMs.toFixed(0)} ms.
- cc-safety-net reads no sensors, keeps no snapshots and has no Stop hook.
- Every figure includes starting a process, which takes ${(await startMs()).toFixed(1)} ms for \`true\`.
- Other programs used ${otherLoad().toFixed(0)}% of the cores.
- Machine: ${describeMachine()}.`);
timer.stdin.end();

/**
 * @param {Cell} cell
 * @param {number} lines
 */
async function measure(cell, lines) {
  const subjects = GUARDS.map((guard) => new Subject(guard, cell));
  try {
    for (const subject of subjects) subject.prepare(lines);
    const samples = await interleave(subjects, 1 + ROUNDS, (subject, round) => subject.time(round));
    return samples.map((times) => times.filter((ms) => ms !== null));
  } finally {
    for (const { scratch } of subjects) scratch.remove();
  }
}

/**
 * @param {string} name
 * @param {number[][]} samples Each guard's. The first round only fills the caches.
 * @param {Cell["times"]} times
 */
function row(name, samples, times) {
  const figures = samples.map(([, ...warm]) => ({ median: quantile(warm, 0.5), p95: quantile(warm, 0.95) }));
  const [ours, ...peers] = figures;
  return [
    name,
    ...figures.map(({ median, p95 }) => (median ? `${median.toFixed(1)} ms (${p95.toFixed(1)})` : "-")),
    peers.map(({ median }) => (median ? (ours.median / median).toFixed(3) : "-")).join(", "),
    times
      ? verdict(`≥ ${times} times`, ours.median * times <= peers[0].median)
      : verdict(`≤ ${TARGET_MS} ms`, ours.median <= TARGET_MS),
  ];
}

/**
 * @param {string[]} command
 * @param {{cwd: string, input: string, env: object}} options
 * @returns {Promise<{ms: number, status: number, stdout: string, stderr: string}>}
 */
async function timed(command, options) {
  timer.stdin.write(`${JSON.stringify({ command, ...options })}\n`);
  return JSON.parse((await results.next()).value);
}

async function startMs() {
  const samples = [];
  for (let round = 0; round < ROUNDS; round++) {
    samples.push((await timed(["/bin/true"], { cwd: "/", input: "", env: {} })).ms);
  }
  return quantile(samples, 0.5);
}

/**
 * @param {string} command
 * @returns {Cell["event"]}
 */
function bash(command) {
  return () => ({ hook_event_name: "PreToolUse", tool_name: "Bash", tool_input: { command } });
}

/**
 * The file, of 20 kB, is new in each round, so that its snapshot is too. gate.js times edits of code.
 * @param {string} project
 * @param {number} round
 */
function edit(project, round) {
  const file = join(project, "orders.txt");
  const body = "def total(order):\n    return sum(line.price for line in order.lines)\n\n".repeat(290);
  writeFileSync(file, `"""Orders."""\nROUND = ${round}\nLIMIT = 10\n${body}`);
  const change = { file_path: file, old_string: "LIMIT = 10", new_string: "LIMIT = 20" };
  return { hook_event_name: "PreToolUse", tool_name: "Edit", tool_input: change };
}
