// Unpacks tests/labelled/taint, whose README gives the format.

import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { fileURLToPath } from "node:url";

/**
 * @typedef {object} Pair
 * @property {string} name
 * @property {string} framework
 * @property {string} kind
 * @property {boolean} isPython
 * @property {string} faulty The folder of the faulty program.
 * @property {string} fixed
 */

const LABELLED = fileURLToPath(new URL("../labelled/taint", import.meta.url));

/**
 * @param {string} folder
 * @returns {Pair[]}
 */
export function unpack(folder) {
  const lists = readdirSync(LABELLED).filter((list) => list.endsWith(".txt"));
  return lists.flatMap((list) =>
    sections(readFileSync(join(LABELLED, list), "utf8"), "===").map(({ title, body }) => {
      const framework = basename(list, ".txt");
      const name = `${framework}-${title.replace(" ", "-")}`;
      // The folders' names give no label away.
      const [faulty, fixed] = ["a", "b"].map((side) => join(folder, name, side));
      const files = sections(body, ">>>");
      for (const file of files) {
        write(join(faulty, file.title), file.body.replace(/^\+.*\n/gm, "").replace(/^-/gm, ""));
        write(join(fixed, file.title), file.body.replace(/^-.*\n/gm, "").replace(/^\+/gm, ""));
      }
      const isPython = files.some((file) => file.title.endsWith(".py"));
      return { name, framework, kind: title.split(" ")[0], isPython, faulty, fixed };
    }),
  );
}

/**
 * @param {string} text
 * @param {string} marker
 */
function sections(text, marker) {
  const [, ...parts] = text.split(new RegExp(`^${marker} `, "m"));
  return parts.map((part) => {
    const end = part.indexOf("\n");
    return { title: part.slice(0, end), body: part.slice(end + 1) };
  });
}

/**
 * @param {string} path
 * @param {string} text
 */
function write(path, text) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, text);
}
