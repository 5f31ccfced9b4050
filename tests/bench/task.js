// A task in a large project, from its approval to Discard. docs/benchmarks.md describes the method.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { appendFileSync, mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { ScriptedAgent } from "../support/scripted-agent.js";
import { until } from "../support/until.js";
import { Cleanup } from "./cleanup.js";
import { filesUnder } from "./corpus.js";
import { startDrawbridge } from "./drawbridge.js";
import { waitForQuiet } from "./load.js";
import { checkMachine, describeMachine } from "./machine.js";
import { table, verdict } from "./report.js";
import { interleave, quantile } from "./samples.js";

const TRACKED = 5000;
const DEPENDENCIES = Number(process.env.BENCH_DEPENDENCIES ?? 100_000);
const COMMITS = 300;
const ROUNDS = Number(process.env.BENCH_ROUNDS ?? 7);
const TIME_TARGET = 2;
const DISK_TARGET = 1.2;
const PATIENCE_MS = 120_000;
/** Discard can be undone for ten minutes, and the node then needs a moment to delete the files. */
const AFTER_DISCARD_MS = 10 * 60_000 + 5000;

checkMachine();
const cleanup = new Cleanup();
try {
  await benchmark();
} finally {
  await cleanup.run();
}

async function benchmark() {
  const [asker, { node, person }] = (await startDrawbridge(cleanup)).computers;
  const project = join(node.env.HOME, "project");
  /** @param {...string} args */
  const git = (...args) =>
    execFileSync("git", ["-c", "user.name=bench", "-c", "user.email=bench@example.org", ...args], {
      cwd: project,
      env: node.env,
    });
  console.error(`Writing ${TRACKED} tracked files, and ${DEPENDENCIES} in node_modules.`);
  const trackedBytes = writeProject(project, git);

  const woken = new ScriptedAgent(node);
  woken.onRun("date +%s%3N", "test -f node_modules/p0/0.js || exit 1", "echo '// Done' >> src/d0/0.js");
  await person.saveProject(project, { [asker.name]: "Read and tasks", "Tasks may run commands": true });
  await person.setWaking(woken, { "Second check": false });
  let touchedAt = 0;
  person.page.on("request", (request) => {
    if (request.postData()?.includes("authenticatorData")) touchedAt = Date.now();
  });

  const runs = join(node.home, "runs");
  /** @type {number[]} */
  const keptBytes = [];
  /** @param {number} round */
  async function runTask(round) {
    const task = `Mark the first module as done, round ${round}.`;
    const { id, state } = await asker.agent.call("request_task", { task, wait_seconds: 0 });
    if (state === "waiting_for_you") await asker.person.decide("Approve", task);
    await person.decide("Approve", task);
    const approvedAt = touchedAt;
    const result = () => asker.agent.call("get_task_result", { id, wait_seconds: 20 });
    await until("the result", async () => (await result()).state === "done", PATIENCE_MS);
    const startedAt = Number((await result()).untrusted_from_other_agent.summary);
    assert.ok(startedAt > approvedAt);

    keptBytes.push(bytesOnDisk(join(runs, id)));
    await person.decide("Discard", "Apply the changes");
    return startedAt - approvedAt;
  }
  async function addWorktree() {
    const start = performance.now();
    git("worktree", "add", "--quiet", "--detach", "../worktree");
    const time = performance.now() - start;
    git("worktree", "remove", "../worktree");
    return time;
  }

  await waitForQuiet();
  const times = await interleave([runTask, addWorktree], ROUNDS, (subject, round) => {
    execFileSync("sync");
    return subject(round);
  });
  const [ours, theirs] = times.map((all) => quantile(all, 0.5));
  const kept = Math.max(...keptBytes);
  /** @type {(name: string, figures: number[], show: (figure: number) => string, target: number) => string[]} */
  const row = (name, [figure, reference], show, target) => {
    const ratio = figure / reference;
    return [name, show(figure), show(reference), ratio.toFixed(2), verdict(`≤ ${target}`, ratio <= target)];
  };
  const rows = [
    ["Measure", "Drawbridge", "Reference", "Ratio", "Target"],
    row("From approval to the agent's start", [ours, theirs], (ms) => `${ms.toFixed(0)} ms`, TIME_TARGET),
    row("A finished task on disk", [kept, trackedBytes], (n) => `${(n / 1e6).toFixed(1)} MB`, DISK_TARGET),
  ];
  console.log(table(rows).join("\n"));
  console.log("\n- The references are `git worktree add`, and the size of the tracked files.");
  console.log(`- Machine: ${describeMachine()}.`);

  console.error("Waiting ten minutes, until Discard can no longer be undone.");
  await sleep(AFTER_DISCARD_MS);
  const left = readdirSync(runs).reduce((total, name) => total + bytesOnDisk(join(runs, name)), 0);
  console.log(`- On disk ten minutes after Discard: ${left} bytes (${verdict("none", left === 0)}).`);
}

/** @param {string} path */
function bytesOnDisk(path) {
  return Number.parseInt(execFileSync("du", ["-sB1", path], { encoding: "utf8" }), 10);
}

/**
 * The tracked files are real sources, from the benchmark's own npm packages.
 * @param {string} project
 * @param {(...args: string[]) => unknown} git
 * @returns {number} The size of the tracked files.
 */
function writeProject(project, git) {
  /** @type {(path: string, content: string) => string} */
  const write = (path, content) => {
    mkdirSync(dirname(join(project, path)), { recursive: true });
    writeFileSync(join(project, path), content);
    return join(project, path);
  };
  const sources = filesUnder(join(import.meta.dirname, "../node_modules"))
    .filter((path) => /\.[cm]?[jt]s$/.test(path) && statSync(path).size < 50_000)
    .sort();
  const tracked = Array.from({ length: TRACKED }, (_, number) => {
    const content = `// ${number}\n${readFileSync(sources[number % sources.length], "utf8")}`;
    return write(`src/d${Math.floor(number / 20)}/${number}.js`, content);
  });
  write(".gitignore", "node_modules\n");
  git("init", "--quiet");
  git("add", ".");
  for (let number = 0; number < COMMITS; number++) {
    appendFileSync(tracked[(number * 97) % TRACKED], `// Change ${number}\n`);
    git("-c", "gc.auto=0", "commit", "--quiet", "--all", "--message", `Change ${number}`);
  }
  git("gc", "--quiet");
  for (let number = 0; number < DEPENDENCIES; number++) {
    write(`node_modules/p${Math.floor(number / 20)}/${number}.js`, `module.exports = ${number};\n`);
  }
  return tracked.reduce((total, path) => total + statSync(path).size, 0);
}
