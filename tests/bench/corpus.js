// Ordinary source code that nobody here wrote: that of the project's locked dependencies.

import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { basename, dirname, join, relative } from "node:path";

const ROOT = join(import.meta.dirname, "../..");
const SOURCE = /\.(rs|c|h|cc|cpp|js|mjs|cjs|ts|py|sh|toml|json|ya?ml|md)$/;
/** Larger files are bundles and generated tables. */
const MAX_FILE_BYTES = 1e6;

/**
 * Leaves out repeated files, which kingfisher would skip.
 * @param {string} folder
 * @param {number} bytes
 */
export function writeCorpus(folder, bytes) {
  const seen = new Set();
  let written = 0;
  for (const [index, from] of packageFolders().entries()) {
    for (const path of filesUnder(from).filter((path) => SOURCE.test(path))) {
      const content = readFileSync(path);
      const hash = createHash("sha256").update(content).digest("hex");
      if (content.length > MAX_FILE_BYTES || seen.has(hash)) continue;
      seen.add(hash);
      const copy = join(folder, `${index}-${basename(from)}`, relative(from, path));
      mkdirSync(dirname(copy), { recursive: true });
      writeFileSync(copy, content);
      written += content.length;
      if (written >= bytes) return;
    }
  }
}

/** @param {string} folder */
export function filesUnder(folder) {
  const entries = readdirSync(folder, { recursive: true, withFileTypes: true });
  const files = entries.filter((entry) => entry.isFile());
  return files.map((entry) => join(entry.parentPath, entry.name)).sort();
}

function packageFolders() {
  const options = /** @type {const} */ ({ cwd: ROOT, encoding: "utf8", maxBuffer: 2 ** 28 });
  const query = ["metadata", "--locked", "--format-version=1", "--filter-platform=x86_64-unknown-linux-gnu"];
  /** @type {{source: string | null, manifest_path: string}[]} */
  const crates = JSON.parse(execFileSync("cargo", query, options)).packages;
  const folders = crates.filter(({ source }) => source).map(({ manifest_path }) => dirname(manifest_path));
  return [join(ROOT, "tests/node_modules"), join(ROOT, "tests/bench/node_modules"), ...folders];
}
