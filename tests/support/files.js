// Files and folders for one computer to share, and a way to see what arrived.

import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { mkdirSync, readdirSync, readFileSync, realpathSync, writeFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";

/**
 * Makes a folder in the scratch home of a node's person, and returns its full path.
 * @param {import("./node.js").Node} node
 * @param {string} name Its path below `~`.
 * @param {Record<string, string | Uint8Array>} files The content of each, by its path in the folder.
 */
export function writeFolder(node, name, files) {
  const folder = join(realpathSync(node.env.HOME), name);
  mkdirSync(folder, { recursive: true });
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), content);
  }
  return folder;
}

/**
 * Like `writeFolder`, with the files committed to its git repository, which is made if need be.
 * @param {import("./node.js").Node} node
 * @param {string} name
 * @param {Record<string, string | Uint8Array>} files
 */
export function writeRepository(node, name, files) {
  const cwd = writeFolder(node, name, files);
  const author = ["-c", "user.name=Alice", "-c", "user.email=alice@example.com"];
  for (const args of [["init"], ["add", "."], [...author, "commit", "-m", "Start"]]) {
    execFileSync("git", args, { cwd, env: node.env, stdio: "pipe" });
  }
  return cwd;
}

/**
 * The text of every file below a folder, by its path there.
 * @param {string} folder
 * @returns {Record<string, string>}
 */
export function readFolder(folder) {
  const entries = readdirSync(folder, { recursive: true, withFileTypes: true });
  const paths = entries.filter((entry) => entry.isFile()).map((file) => join(file.parentPath, file.name));
  return Object.fromEntries(paths.map((path) => [relative(folder, path), readFileSync(path, "utf8")]));
}

/** @param {string | Uint8Array} content */
export function sha256(content) {
  return createHash("sha256").update(content).digest("hex");
}
