// Real `drawbridge` processes, each in a scratch folder and on loopback only.

import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { until } from "./until.js";

export const BINARY = resolve(
  process.env.DRAWBRIDGE_BIN ?? fileURLToPath(new URL("../../target/debug/drawbridge", import.meta.url)),
);
export const PASSPHRASE = "correct horse battery";

/** Unlocking runs scrypt, which is slow in a debug build on a busy machine. */
const START_TIMEOUT_MS = 90_000;
const STOP_TIMEOUT_MS = 10_000;

/** A folder that stands in for the user's home, so that no real agent's configuration is in reach. */
export class ScratchHome {
  // The name is short because a Unix socket's path is limited to about 100 bytes.
  folder = mkdtempSync(join(tmpdir(), "db-"));
  /** The whole environment of the programs that run here. */
  env = {
    HOME: this.folder,
    TMPDIR: this.folder,
    // Windows has other names for these, and opens no socket without SystemRoot.
    ...(process.platform === "win32" && {
      USERPROFILE: this.folder,
      TEMP: this.folder,
      SystemRoot: process.env.SystemRoot,
    }),
  };

  remove() {
    rmSync(this.folder, { recursive: true, force: true });
  }
}

/** A long-running `drawbridge` command. */
export class Program {
  /** Standard output and standard error so far. */
  output = "";
  #child;
  #closed;
  #running = true;

  /**
   * @param {string[]} args
   * @param {{env: Record<string, string>, input?: string, binary?: string}} options
   */
  constructor(args, { env, input, binary = BINARY }) {
    const child = spawn(binary, args, { env, cwd: env.HOME });
    const kill = () => child.kill("SIGKILL");
    process.once("exit", kill);
    for (const stream of [child.stdout, child.stderr]) {
      stream.setEncoding("utf8").on("data", (text) => {
        this.output += text;
      });
    }
    // A program that ends without reading its input is reported by `printed`, with its output.
    child.stdin.on("error", () => {});
    child.stdin.end(input);
    this.#child = child;
    this.#closed = once(child, "close")
      .catch((error) => {
        this.output += `${error.message}. Run "cargo build", or set DRAWBRIDGE_BIN.`;
        return [null];
      })
      .finally(() => {
        this.#running = false;
        process.off("exit", kill);
      });
  }

  get pid() {
    return this.#child.pid;
  }

  /** Suspends the process until `resume` or `stop`. */
  freeze() {
    this.#child.kill("SIGSTOP");
  }

  resume() {
    this.#child.kill("SIGCONT");
  }

  /**
   * Waits for output that matches.
   * @param {RegExp} pattern
   * @returns {Promise<RegExpMatchArray>}
   */
  async printed(pattern) {
    const settled = () => pattern.test(this.output) || !this.#running;
    await until(() => `${pattern} in:\n${this.output}`, settled, START_TIMEOUT_MS);
    const match = this.output.match(pattern);
    if (!match) throw new Error(`drawbridge ended without printing ${pattern}:\n${this.output}`);
    return match;
  }

  /**
   * @param {NodeJS.Signals} [signal]
   * @returns {Promise<number | null>} The exit code, or null if a signal ended it.
   */
  async stop(signal = "SIGINT") {
    this.#child.kill(signal);
    this.resume();
    const timer = setTimeout(() => this.#child.kill("SIGKILL"), STOP_TIMEOUT_MS);
    const [code] = await this.#closed;
    clearTimeout(timer);
    return code;
  }
}

/**
 * Runs a short `drawbridge` command.
 * @param {string[]} args
 * @param {Record<string, string>} env
 * @param {string} [input]
 * @param {string} [cwd]
 * @returns {Promise<{code: number, stdout: string, stderr: string}>}
 */
export function run(args, env, input, cwd = env.HOME) {
  return new Promise((done) => {
    const child = execFile(BINARY, args, { env, cwd }, (_, stdout, stderr) =>
      done({ code: child.exitCode, stdout, stderr }),
    );
    // A command may refuse before it reads its input.
    child.stdin.on("error", () => {});
    child.stdin.end(input);
  });
}

/** One computer's node. It keeps its home and its port across `stop` and `start`. */
export class Node {
  #scratch = new ScratchHome();
  home = join(this.#scratch.folder, "d");
  /** Without /usr/local/bin, where the node would find this computer's own agents. */
  env = { ...this.#scratch.env, PATH: `${join(this.#scratch.folder, "bin")}:/usr/bin:/bin` };
  passphrase = PASSPHRASE;
  /** The program that `start` runs. */
  binary = BINARY;
  port = 0;
  /** The approval page. */
  url = "";
  /** @type {Program | undefined} */
  program;

  /** @param {string} name */
  constructor(name) {
    this.name = name;
  }

  /** @param {{locked?: boolean, register?: boolean, more?: string[]}} [options] */
  start({ locked = false, register = false, more = [] } = {}) {
    const args = ["--home", this.home, "start", "--name", this.name, "--port", String(this.port)];
    args.push("--loopback", "--no-open", locked ? "--locked" : "--passphrase-stdin", ...more);
    if (!register) args.push("--no-register");
    return this.startAs(args, { env: this.env, input: locked ? "" : `${this.passphrase}\n` });
  }

  /**
   * Starts the node with a given command line, such as the one in a service's unit file.
   * @param {string[]} args
   * @param {{env: Record<string, string>, input?: string}} options
   */
  async startAs(args, options) {
    this.program = new Program(args, { ...options, binary: this.binary });
    const [, url, port] = await this.program.printed(/Approval page: (http:\/\/localhost:(\d+)\/ui)/);
    this.url = url;
    this.port = Number(port);
  }

  /** @param {NodeJS.Signals} [signal] */
  async stop(signal) {
    return this.program?.stop(signal);
  }

  /**
   * Runs a short command, such as `pending --json`, on this home.
   * @param {...string} args
   */
  run(...args) {
    return run(["--home", this.home, ...args], this.env);
  }

  /**
   * Like `run`, for a command that asks for the passphrase.
   * @param {string} passphrase
   * @param {...string} args
   */
  runWith(passphrase, ...args) {
    return run(["--home", this.home, ...args, "--passphrase-stdin"], this.env, `${passphrase}\n`);
  }

  /**
   * Asks the guard to judge an action of the person's own agent, without running it. If the action is held,
   * this waits until its card is decided.
   * @param {Record<string, string>} action In the plain form that `hook` takes.
   * @returns {Promise<{decision: "allow" | "hold" | "deny"}>}
   */
  async judge(action) {
    const { stdout, stderr } = await run(["--home", this.home, "hook"], this.env, JSON.stringify(action));
    if (!stdout) throw new Error(`The hook gave no decision:\n${stderr}`);
    return JSON.parse(stdout);
  }

  /** Stops the node and deletes its folder. */
  async close() {
    await this.stop();
    this.#scratch.remove();
  }
}
