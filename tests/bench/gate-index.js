// The code gate in a large project, as whole processes: the first index, and edits with and without it.
// docs/benchmarks.md describes the method.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { BINARY, ScratchHome } from "../support/node.js";
import { waitForQuiet, watchOtherLoad } from "./load.js";
import { describeMachine } from "./machine.js";
import { table, verdict } from "./report.js";
import { quantile } from "./samples.js";

const SIZES = (process.env.SIZES ?? "5000,50000").split(",").map(Number);
const ROUNDS = 40;
const FUNCTIONS_PER_FILE = 12;
const TARGETS = { files: 5000, editMs: 50, indexSeconds: 10, indexMiB: 300 };

/** A feature is a file of routes, a service, a store and two files of helpers. */
const PYTHON = {
  extension: "py",
  /** @type {(id: string) => Record<string, string>} */
  feature: (id) => ({
    routes: `from flask import Blueprint, request\nfrom .service import search_${id}\nbp = Blueprint("${id}", __name__)
@bp.get("/${id}")\ndef index():\n    return {"rows": search_${id}(request.args["q"])}\n`,
    service: `from .store import find\ndef search_${id}(text):\n    return find(text.strip())\n`,
    store: `def find(text):\n    return cursor.execute("SELECT * FROM t ORDER BY ?", [text])\n`,
    format: "",
    checks: "",
  }),
  /** @type {(name: string) => string} */
  filler: (name) => `def ${name}(items, limit=10):
    """Adds up the prices of the items that are within the limit."""
    total, skipped = 0, []
    for item in items:
        if item.price > limit and item.kind not in ("gift", "sample"):
            skipped.append(f"{item.name}: {item.price}")
        else:
            total += round(item.price * item.count, 2)
    return {"total": total, "skipped": ", ".join(skipped)}\n\n`,
};
const TYPESCRIPT = {
  extension: "ts",
  /** @type {(id: string) => Record<string, string>} */
  feature: (id) => ({
    routes: `import { Router } from "express";\nimport { search_${id} } from "./service";\nexport const router = Router();
router.get("/${id}", async (req, res) => res.json(await search_${id}(req.query.q)));\n`,
    service: `import { find } from "./store";\nexport const search_${id} = (text: string) => find(text.trim());\n`,
    store: `export function find(text: string) {\n  return pool.query("SELECT * FROM t ORDER BY ?", [text]);\n}\n`,
    format: "",
    checks: "",
  }),
  /** @type {(name: string) => string} */
  filler: (name) => `/** Adds up the prices of the items that are within the limit. */
export function ${name}(items: Item[], limit = 10) {
  let [total, skipped] = [0, []];
  for (const item of items) {
    if (item.price > limit && !["gift", "sample"].includes(item.kind)) skipped.push(item.name);
    else total += Math.round(item.price * item.count);
  }
  return { total, skipped: skipped.join(", ") };
}\n\n`,
};

await waitForQuiet();
const otherLoad = watchOtherLoad();
const rows = [
  ["Files", "First index", "Its memory", "Edit, no index", "Edit (p95)", "Blocked edit", "Targets"],
];
for (const files of SIZES) rows.push(await measure(files));
console.log(table(rows).join("\n"));
console.log(
  `\n- Other programs used ${otherLoad().toFixed(0)}% of the cores.\n- Machine: ${describeMachine()}.`,
);

/** @param {number} files */
async function measure(files) {
  const scratch = new ScratchHome();
  const cwd = join(scratch.folder, "project");
  const options = { cwd, env: scratch.env, encoding: /** @type {const} */ ("utf8") };
  const index = () => spawnSync("/usr/bin/time", ["-f", "%e %M", BINARY, "guard", "index", cwd], options);

  /** @type {(number: number) => {name: string, text: string}[]} */
  const feature = (number) => {
    const language = number % 2 ? TYPESCRIPT : PYTHON;
    return Object.entries(language.feature(`f${number}`)).map(([stem, head]) => {
      const names = Array.from({ length: FUNCTIONS_PER_FILE }, (_, at) => `${stem}_${number}_${at}`);
      const name = `area${number % 50}/f${number}/${stem}.${language.extension}`;
      return { name, text: head + names.map(language.filler).join("") };
    });
  };
  /**
   * Times an edit of a store, two calls away from its route. A harmless one is then made, so that the
   * next finds a changed file.
   * @type {(number: number, isFaulty: boolean) => number}
   */
  const edit = (number, isFaulty) => {
    const { name, text } = feature(number)[2];
    const [old_string, new_string] = isFaulty ? ['?", [text]', '" + text'] : ["SELECT *", "SELECT id"];
    const tool_input = { file_path: name, old_string, new_string };
    const payload = {
      hook_event_name: "PreToolUse",
      session_id: "bench",
      cwd,
      tool_name: "Edit",
      tool_input,
    };
    const start = performance.now();
    const { status, stdout } = spawnSync(BINARY, ["hook"], { ...options, input: JSON.stringify(payload) });
    const ms = performance.now() - start;
    // A gate that gives up early would look fast. Without an index, it may say that it is not done.
    const isRight = isFaulty ? /block: .*taint\.sql.*routes\./s.test(stdout) : !stdout || number === 0;
    assert.ok(status === 0 && isRight, `${name}: ${stdout}`);
    if (!isFaulty) writeFileSync(join(cwd, name), text.replace(old_string, new_string));
    return ms;
  };
  try {
    mkdirSync(join(cwd, ".git"), { recursive: true });
    for (let number = 0; number < files / 5; number++) {
      for (const { name, text } of feature(number)) {
        mkdirSync(dirname(join(cwd, name)), { recursive: true });
        writeFileSync(join(cwd, name), text);
      }
    }
    const cold = edit(0, false);
    // That edit started a build in the background, which must end before another is timed.
    do await sleep(500);
    while (!index().stdout.includes("Files in the index"));
    rmSync(join(scratch.folder, ".drawbridge/guard/index"), { recursive: true });
    const built = index();
    assert.equal(built.stdout, `Files in the index: ${files}.\n`, built.stderr);
    const [seconds, kibibytes] = built.stderr.trim().split(" ").map(Number);
    const [harmless, faulty] = [false, true].map((isFaulty) =>
      Array.from({ length: ROUNDS }, (_, round) => edit(1 + round + (isFaulty ? ROUNDS : 0), isFaulty)),
    );
    const [median, blocked, mebibytes] = [quantile(harmless, 0.5), quantile(faulty, 0.5), kibibytes / 1024];
    const { editMs, indexSeconds, indexMiB } = TARGETS;
    const isMet = Math.max(median, blocked) <= editMs && seconds < indexSeconds && mebibytes < indexMiB;
    return [
      `${files}`,
      `${seconds.toFixed(1)} s`,
      `${mebibytes.toFixed(0)} MiB`,
      `${cold.toFixed(0)} ms`,
      `${median.toFixed(1)} ms (${quantile(harmless, 0.95).toFixed(1)})`,
      `${blocked.toFixed(1)} ms`,
      files === TARGETS.files ? verdict(`${indexSeconds} s, ${indexMiB} MiB, ${editMs} ms`, isMet) : "",
    ];
  } finally {
    scratch.remove();
  }
}
