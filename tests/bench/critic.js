// The critic's accuracy on the labelled pairs, and the share of real edits that the router sends to it.

import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { parseArgs } from "node:util";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { modelEndpoint } from "../support/model-endpoint.js";
import { BINARY, ScratchHome } from "../support/node.js";
import { table } from "./report.js";
import { unpack } from "./taint-pairs.js";

const CODE = /\.(py|js|jsx|mjs|ts|tsx|rs|go)$/;
const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    "key-variable": { type: "string" },
    pairs: { type: "string" },
    edits: { type: "string", default: "500" },
  },
});
const [mode, ...words] = positionals;
const home = new ScratchHome();
try {
  const pairs = unpack(join(home.folder, "programs"));
  console.log(table(mode === "accuracy" ? accuracy(pairs, words) : await router(pairs, words)).join("\n"));
} finally {
  home.remove();
}

/** The critic alone reviews each program as it would a patch that adds it. */
function accuracy(pairs, [url, model]) {
  chooseCritic({ url, model, key_variable: values["key-variable"] });
  const count = Math.min(Number(values.pairs ?? pairs.length), pairs.length);
  const sample = Array.from(
    { length: count },
    (_, index) => pairs[Math.floor((index * pairs.length) / count)],
  );
  const env = { ...process.env, ...home.env, DRAWBRIDGE_HOME: join(home.folder, ".drawbridge") };
  const rows = ["faulty", "fixed"].map((side) => {
    const outcomes = sample.map((pair) => {
      const options = { cwd: pair[side], env, encoding: "utf8" };
      const { stdout, stderr } = spawnSync(BINARY, ["scan", "--json", "--only", "critic", "."], options);
      assert(stdout, stderr);
      const { verdict, engines, critic } = JSON.parse(stdout);
      if (engines[0].state === "ran") return verdict === "allow" && critic.discarded ? "discarded" : verdict;
      console.error(`${pair.name}: ${engines[0].detail}`);
      return "failed";
    });
    const counts = ["block", "warn", "allow", "discarded", "failed"].map(
      (wanted) => `${outcomes.filter((outcome) => outcome === wanted).length}`,
    );
    return [`${count} ${side}`, ...counts];
  });
  return [["Programs", "Blocked", "Warned", "Passed", "Evidence discarded", "No answer"], ...rows];
}

async function router(pairs, repositories) {
  chooseCritic({ url: await modelEndpoint({ verdict: "pass" }), model: "none" });
  const client = new Client({ name: "bench", version: "1" });
  const server = {
    command: BINARY,
    args: ["guard", "mcp"],
    cwd: home.folder,
    env: { ...home.env, PATH: "" },
  };
  await client.connect(new StdioClientTransport(server));
  const review = async (file_path, content) =>
    (await client.callTool({ name: "validate_edit", arguments: { file_path, content } })).structuredContent;
  const row = (name, edits) => {
    const share = (count) => `${count} (${((100 * count) / edits.length).toFixed(0)}%)`;
    const blocked = edits.filter((reviews) => reviews.some(({ verdict }) => verdict === "block"));
    const sent = edits.filter(
      (reviews) => !blocked.includes(reviews) && reviews.some(({ critic }) => critic.route === "review"),
    );
    return [name, `${edits.length}`, share(sent.length), share(blocked.length)];
  };

  const rows = [];
  const project = join(home.folder, "project");
  for (const repository of repositories) {
    const edits = [];
    for (const { name, before, after } of editsIn(repository)) {
      rmSync(project, { recursive: true, force: true });
      write(join(project, ".git/HEAD"), "");
      write(join(project, name), before);
      edits.push([await review(join(project, name), after)]);
    }
    rows.push(row(basename(resolve(repository)), edits));
  }
  const undoneFixes = [];
  for (const { faulty, fixed } of pairs) {
    const names = readdirSync(faulty, { recursive: true }).filter((name) => CODE.test(name));
    write(join(fixed, ".git/HEAD"), "");
    const reviews = [];
    for (const name of names) {
      const content = readFileSync(join(faulty, name), "utf8");
      reviews.push(await review(join(fixed, name), content));
      write(join(fixed, name), content);
    }
    undoneFixes.push(reviews);
  }
  await client.close();
  return [
    ["Changes", "Number", "Sent", "Blocked instead"],
    ...rows,
    row("Labelled fixes, undone", undoneFixes),
  ];
}

/** Each change of one source file by one commit, newest first. The first commit is left out. */
function* editsIn(repository) {
  const git = (...args) =>
    execFileSync("git", ["-C", repository, ...args], { encoding: "utf8", maxBuffer: 1e9 });
  const log = git(
    "log",
    "--min-parents=1",
    "--no-merges",
    "--raw",
    "--no-abbrev",
    "--diff-filter=AM",
    "--format=",
  );
  const changes = [...log.matchAll(/^:\d+ 100\d+ (\w+) (\w+) ([AM])\t(.+)$/gm)].filter((change) =>
    CODE.test(change[4]),
  );
  for (const [, before, after, status, name] of changes.slice(0, Number(values.edits))) {
    yield { name, before: status === "A" ? "" : git("show", before), after: git("show", after) };
  }
}

function chooseCritic(endpoint) {
  const critic = { model: { type: "endpoint", ...endpoint }, seconds: 50 };
  write(join(home.folder, ".drawbridge/guard/settings.json"), JSON.stringify({ critic }));
}

function write(path, text) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, text);
}
