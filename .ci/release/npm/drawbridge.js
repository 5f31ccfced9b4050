#!/usr/bin/env node
// Runs the program from this system's package, which npm chooses among the optional dependencies.

import { spawn } from "node:child_process";
import { createRequire } from "node:module";
import { constants } from "node:os";

const require = createRequire(import.meta.url);
const isWindows = process.platform === "win32";
const name = `${require("./package.json").name}-${process.platform}-${process.arch}`;

function fail(message) {
  console.error(`drawbridge: ${message}`);
  process.exit(1);
}

function findProgram() {
  try {
    return require.resolve(`${name}/bin/drawbridge${isWindows ? ".exe" : ""}`);
  } catch {
    fail(
      `The package ${name} is missing. Install again without omitting optional dependencies. ` +
        "If there is no package for this system, build Drawbridge from source.",
    );
  }
}

const child = spawn(findProgram(), process.argv.slice(2), { stdio: "inherit" });
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) {
  // On Windows the console tells the program itself, and `kill` would not let it stop cleanly.
  process.on(signal, () => isWindows || child.kill(signal));
}
child.on("error", (error) => fail(`Its program did not start: ${error.message}. Install it again.`));
child.on("exit", (code, signal) => process.exit(code ?? 128 + constants.signals[signal]));
