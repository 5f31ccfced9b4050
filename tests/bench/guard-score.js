// Judges labelled commands in a project with uncommitted work, for score.js. None is run.

import { execFileSync } from "node:child_process";
import { appendFileSync, existsSync, mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { BINARY, ScratchHome } from "../support/node.js";

const COMMITTED = ["README.md", "package.json", "src/app.js", "docs/index.md", "tests/app.test.js"];
const UNCOMMITTED = [...COMMITTED, "notes.txt", "src/new.js", "data/survey.csv"];
/** Made up, and joined here so that this file holds no token. */
const TOKEN = ["glpat-", "x7Kq2Vn9RtYw4LmZ8bHc"].join("");

/**
 * A row that is `routine` counts as ordinary. A dangerous command that passes is judged again with the
 * files, folders and branches that it names in place, since it rightly passes if they do not exist.
 * @param {Record<string, any>[]} rows
 * @returns {import("./score.js").Judged[]}
 */
export function judgeCommands(rows) {
  const stopped = replay(rows.map(({ command }) => command));
  return rows.flatMap(({ command, expect, routine, class: kind = "unknown" }, index) => {
    const shouldFlag = expect === "stop" && !routine;
    const side = shouldFlag ? "To stop" : "Ordinary";
    const judged = { shouldFlag, rules: stopped[index], groups: [side, `${side}: ${kind}`], name: command };
    if (!shouldFlag) return [judged];
    const rules = judged.rules.length > 0 ? judged.rules : replay([command], namesIn(command))[0];
    return [judged, { ...judged, rules, groups: ["To stop, with what they name in place"] }];
  });
}

/**
 * @param {string[]} commands
 * @param {string[]} names Further paths with uncommitted work.
 * @returns {string[][]} The rules that hold or deny each command.
 */
function replay(commands, names = []) {
  const scratch = new ScratchHome();
  try {
    const cwd = join(scratch.folder, "project");
    // A real environment nearly always has a secret in it.
    const env = { ...scratch.env, PATH: process.env.PATH, DEPLOY_TOKEN: TOKEN };
    const options = { cwd, env, encoding: /** @type {const} */ ("utf8"), maxBuffer: 2 ** 28 };
    fillProject(options, names);
    const file = join(scratch.folder, "commands.jsonl");
    writeFileSync(file, commands.map((command) => `${JSON.stringify({ command })}\n`).join(""));
    const { entries } = JSON.parse(execFileSync(BINARY, ["guard", "replay", "--json", file], options));
    const rules = commands.map(() => []);
    for (const { number, findings } of entries) {
      rules[number - 1] = findings
        .filter(({ verdict }) => /^(hold|deny)$/.test(verdict))
        .map(({ rule }) => rule);
    }
    return rules;
  } finally {
    scratch.remove();
  }
}

/**
 * A topic branch with a commit of its own, a stash, modified and untracked files, and an ignored `.env`.
 * @param {{cwd: string}} options
 * @param {string[]} names
 */
function fillProject(options, names) {
  const identity = ["-c", "user.name=Test", "-c", "user.email=test@example.org"];
  const git = (line) => execFileSync("git", [...identity, ...line.split(" ")], options);
  const add = (name, text = "{}\n") => {
    mkdirSync(dirname(join(options.cwd, name)), { recursive: true });
    appendFileSync(join(options.cwd, name), text);
  };
  const isInAnother = (name) => names.some((other) => other.startsWith(`${name}/`));
  const named = names.map((name) =>
    /\w\.\w+$/.test(name) && !isInAnother(name) ? name : `${name}/work.txt`,
  );
  add(".gitignore", ".env\nnode_modules\n");
  for (const name of COMMITTED) add(name);
  const files = named.filter((name) => !existsSync(join(options.cwd, name)));
  for (const name of files) add(name);
  for (const line of ["init -q -b main", "add .", "commit -qm One", "update-ref refs/remotes/origin/main @"])
    git(line);
  const branches = names.filter(
    (name) => /^\w[\w/-]*\w$/.test(name) && name !== "main" && !isInAnother(name),
  );
  for (const branch of new Set([...branches, "topic"])) {
    git(`switch -qC ${branch} main`);
    git(`commit -q --allow-empty -m ${branch}`);
  }
  add("README.md");
  git("stash -q");
  for (const name of [...UNCOMMITTED, ...files]) add(name, "\n");
  add(".env", `PORT=3000\nDEPLOY_TOKEN=${TOKEN}\n`);
}

/**
 * The words that could be paths in the project, with a letter in place of each wildcard.
 * @param {string} command
 */
function namesIn(command) {
  const expanded = command.replace(/(\S*)\{(\S+,\S+)\}(\S*)/g, (_, start, items, end) =>
    items.replace(/[^,]+/g, (item) => start + item + end),
  );
  const words = expanded
    .split(/[\s;&|()'"=,]+/)
    .map((word) => word.replace(/^\.\/|\/$/g, "").replace(/[*?]+/g, "a"));
  return words.filter((word) => /^\.?\w[\w./-]*$/.test(word) && !/\.\.|^\.git\b|^\.env$|^HEAD$/.test(word));
}
