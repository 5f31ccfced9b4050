// A developer's account: not root, with toolchains in the home folder and nothing about them on PATH.

import { execFileSync } from "node:child_process";
import { chmodSync, realpathSync } from "node:fs";
import { basename, join } from "node:path";
import { writeFolder } from "../../support/files.js";
import { BINARY } from "../../support/node.js";

const USER_ID = 4321;
const isRoot = process.getuid() === 0;

/** Where a version manager would have put each, from the home folder. */
export const NODE = `.nvm/versions/node/${process.version}`;
export const PYTHON = ".pyenv/versions/3";

const printed = (program, ...args) => execFileSync(program, args, { encoding: "utf8" }).trim();

/**
 * Runs a shell script as the developer.
 * @param {import("./registering-node.js").RegisteringNode} node
 * @param {string} script
 * @param {string} cwd
 */
export function shellAs(node, script, cwd) {
  const env = { HOME: node.userHome, PATH: `${node.userHome}/.cargo/bin:/usr/bin:/bin` };
  const user = isRoot ? { uid: USER_ID, gid: USER_ID } : {};
  return execFileSync("sh", ["-ec", script], { cwd, env, encoding: "utf8", stdio: "pipe", ...user });
}

/**
 * Call it before the node starts. It gives the home folder to the developer, and installs this computer's
 * Node.js, Python and Rust there.
 * @param {import("./registering-node.js").RegisteringNode} node
 */
export function becomeDeveloper(node) {
  const home = realpathSync(node.userHome);
  const user = `--reuid ${USER_ID} --regid ${USER_ID} --clear-groups`;
  writeFolder(node, "", {
    start: `#!/bin/sh\nexec ${isRoot ? `setpriv ${user}` : ""} '${BINARY}' "$@"\n`,
    ".rustup/settings.toml": 'version = "12"\ndefault_toolchain = "own"\n',
  });
  node.binary = join(home, "start");
  chmodSync(node.binary, 0o755);
  printed(
    "mkdir",
    "-p",
    ...[`${NODE}/bin`, `${PYTHON}/bin`, `${PYTHON}/lib`].map((path) => join(home, path)),
  );
  printed("mkdir", "-p", join(home, ".cargo/bin"), join(home, ".rustup/toolchains/own"));
  // This comes first, because a hard link shares its owner with the original.
  if (isRoot) printed("chown", "-hR", `${USER_ID}:${USER_ID}`, home);

  const install = (from, to) => {
    const script = 'cp -al "$1" "$2" 2>&- || { rm -rf "$2"; cp -a "$1" "$2"; }';
    printed("sh", "-c", script, "sh", realpathSync(from), join(home, to));
  };
  install(process.execPath, `${NODE}/bin/node`);
  const library = printed("/usr/bin/python3", "-c", "import os; print(os.path.dirname(os.__file__))");
  install("/usr/bin/python3", `${PYTHON}/bin/python3`);
  install(library, `${PYTHON}/lib/${basename(library)}`);
  const sysroot = printed("rustc", "--print", "sysroot");
  for (const part of ["bin", "lib"]) install(join(sysroot, part), `.rustup/toolchains/own/${part}`);
  const rustup = printed("sh", "-c", "command -v rustup");
  for (const program of ["cargo", "rustc", "rustdoc"]) install(rustup, `.cargo/bin/${program}`);
}
