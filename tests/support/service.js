// Stands in for systemd: `systemctl` only records its calls, and a test runs the unit itself.

import { chmodSync } from "node:fs";
import { join } from "node:path";
import { readFolder, writeFolder } from "./files.js";

const SYSTEMCTL = '#!/bin/sh\necho "$*" >> "$HOME/calls"\nenv >> "$HOME/environments"\n';

export function installSystemctl(node) {
  const folder = writeFolder(node, "systemd", { systemctl: SYSTEMCTL });
  chmodSync(join(folder, "systemctl"), 0o755);
  node.env.PATH = `${folder}:${node.env.PATH}`;
}

/** The text of each installed unit, by its file's name. */
export function unitsOf(node) {
  return readFolder(join(node.env.HOME, ".config/systemd/user"));
}

/** The command and the environment that systemd would start the node with. */
export function serviceOf(node) {
  const [unit] = Object.values(unitsOf(node));
  const words = (key) =>
    unit
      .match(new RegExp(`^${key}=.*`, "gm"))
      .flatMap((line) => line.match(/"[^"]*"/g))
      .map((word) => JSON.parse(word));
  const variables = words("Environment").map((pair) => pair.match(/^([^=]*)=(.*)/).slice(1));
  return { command: words("ExecStart"), env: { HOME: node.env.HOME, ...Object.fromEntries(variables) } };
}
