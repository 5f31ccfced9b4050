// Converts between libFuzzer's file for each case, and a `.cases` file with one percent-encoded case a line.

import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";

const [command, file, ...paths] = process.argv.slice(2);
const lines = readFileSync(file, "latin1").split("\n").filter(Boolean);

const decoded = (line) => line.replace(/%(..)/g, (_, hex) => String.fromCharCode(Number.parseInt(hex, 16)));
const encoded = (text) =>
  text.replace(/[^ -$&-~]| $/g, (byte) => `%${byte.charCodeAt(0).toString(16).padStart(2, "0")}`);

if (command === "unpack") {
  for (const [index, line] of lines.entries())
    writeFileSync(join(paths[0], `${index}`), decoded(line), "latin1");
} else {
  const more = paths.filter(existsSync).map((path) => encoded(readFileSync(path, "latin1")));
  writeFileSync(file, [...new Set([...lines, ...more])].map((line) => `${line}\n`).join(""));
}
