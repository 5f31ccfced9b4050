// Searches of a full brain through the MCP tools. docs/benchmarks.md describes the method.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { Agent } from "../support/agent.js";
import { until } from "../support/until.js";
import { Cleanup } from "./cleanup.js";
import { filesUnder } from "./corpus.js";
import { startDrawbridge } from "./drawbridge.js";
import { waitForQuiet } from "./load.js";
import { checkMachine, describeMachine } from "./machine.js";
import { residentMemory } from "./measure.js";
import { table, verdict } from "./report.js";
import { interleave, quantile } from "./samples.js";

const DECISIONS = Number(process.env.BENCH_DECISIONS ?? 10_000);
const ROUNDS = 200;
const TARGET_MS = 10;

const words = prose();
/** @type {(from: number, count: number) => string} */
const passage = (from, count) => {
  const start = from % (words.length - count);
  return words.slice(start, start + count).join(" ");
};

/** @type {Record<string, (round: number) => string>} */
const QUERIES = {
  "One word": (round) => passage(round * 97, 1),
  "Three words": (round) => passage(round * 97, 3),
  "A prefix of two letters": (round) => passage(round * 97, 1).slice(0, 2),
  "Twelve words": (round) => passage(round * 97, 12),
};

checkMachine();
const cleanup = new Cleanup();
try {
  await benchmark();
} finally {
  await cleanup.run();
}

async function benchmark() {
  const drawbridge = await startDrawbridge(cleanup);
  await drawbridge.closePages();
  const [{ agent: asker }, { agent: owner, node }] = drawbridge.computers;
  const peer = await startMiniSearch();
  console.error(`Recording ${DECISIONS} decisions.`);
  for (let number = 0; number < DECISIONS; number++) {
    for (const agent of [owner, peer]) await agent.call("record_decision", decision(number));
  }
  /** @param {string} query */
  const searchCopy = async (query) =>
    (await asker.call("ask_peer_brain", { query })).untrusted_from_other_agent ?? { decisions: [] };
  const last = `n${DECISIONS - 1}x`;
  await until("the copy", async () => (await searchCopy(last)).decisions.length === 1, 120_000);
  const memory = await residentMemory({ asker, pids: [node.program.pid] });

  const subjects = [
    (/** @type {string} */ query) => owner.call("search_my_brain", { query }),
    searchCopy,
    (/** @type {string} */ query) => peer.call("search_my_brain", { query }),
  ];
  await waitForQuiet();
  const rows = [["Query", "Own brain", "p95", "A peer's copy", "p95", "MiniSearch", "Ratio", "Target"]];
  for (const [name, query] of Object.entries(QUERIES)) {
    const times = await interleave(subjects, ROUNDS, async (search, round) => {
      const start = performance.now();
      const { decisions } = await search(query(round));
      assert.ok(decisions.length > 0, query(round));
      return performance.now() - start;
    });
    const [own, copy, theirs] = times.map((all) => quantile(all, 0.5));
    const figures = [own, quantile(times[0], 0.95), copy, quantile(times[1], 0.95), theirs];
    const met = verdict(`≤ ${TARGET_MS} ms`, Math.max(own, copy) <= TARGET_MS);
    rows.push([name, ...figures.map((ms) => `${ms.toFixed(1)} ms`), (own / theirs).toFixed(2), met]);
  }
  console.log(table(rows).join("\n"));
  console.log(`\n- The owner's node holds ${memory.toFixed(0)} MiB.\n- Machine: ${describeMachine()}.`);
}

/** @param {number} number */
function decision(number) {
  const from = number * 89;
  return {
    title: `${passage(from, 6)} n${number}x`,
    decision: passage(from + 6, 25),
    why: passage(from + 31, 55),
    tags: [passage(from + 86, 1), passage(from + 87, 1)],
    shared: true,
  };
}

/**
 * The words in the npm packages' Markdown files. Each line's words are sorted, so that no phrase gets
 * flagged.
 */
function prose() {
  const documents = filesUnder(join(import.meta.dirname, "../node_modules")).filter((path) =>
    path.endsWith(".md"),
  );
  const lines = documents.flatMap((path) => readFileSync(path, "utf8").split("\n"));
  return lines.flatMap((line) => (line.match(/\b[a-z]{2,14}\b/g) ?? []).sort());
}

async function startMiniSearch() {
  const client = new Client({ name: "drawbridge-bench", version: "1.0.0" });
  const args = [join(import.meta.dirname, "peer/brain.js")];
  await client.connect(new StdioClientTransport({ command: process.execPath, args }));
  cleanup.add(() => client.close());
  return new Agent(client);
}
