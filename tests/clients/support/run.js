// One run of a real client, in which the test plays the model.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { CLIENT_TIMEOUT_MS, Model } from "./model.js";

/**
 * @typedef {object} Client
 * @property {string} title
 * @property {string} launcher The script that starts the pinned program.
 * @property {boolean} [isNative] The launcher is the program itself.
 * @property {string} modelPath
 * @property {string} configFile Relative to the user's home.
 * @property {(modelUrl: string) => Record<string, string>} env
 * @property {(prompt: string, modelUrl: string) => string[]} headless The arguments for one prompt.
 * @property {(text: string) => object[]} say The events in which the model ends its turn.
 * @property {(run: Run, names: string[]) => Promise<ShownTool[]>} loadTools
 * @property {(run: Run, name: string, args: object) => Promise<any>} call Returns what the model is shown.
 * @property {(run: Run) => Promise<string[]>} tools The names of those that the model can call now.
 * @property {(run: Run, name: string, args: object) => Promise<string>} use Any tool, by its full name.
 * @property {(run: Run, path: string) => Promise<string>} read
 * @property {(run: Run, path: string, content: string) => Promise<string>} write Makes a new file.
 * @property {(run: Run, command: string) => Promise<string>} shell
 * @property {(verdict: object) => object[]} verdict The events in which the model gives structured output.
 * @property {Record<"login" | "quota", {status: number, body: object}>} refusals As its provider words them.
 */

/**
 * @typedef {object} ShownTool
 * @property {string} name
 * @property {string} description
 * @property {any} [schema] Absent where the client folds it into the description.
 */

/** @param {Client} client */
export function commandOf({ launcher, isNative }) {
  return isNative ? [launcher] : [process.execPath, launcher];
}

export class Run {
  stdout = "";
  stderr = "";
  #model;
  #child;
  #closed;
  #running = true;
  /** @type {import("./model.js").Turn | undefined} */
  #turn;

  /**
   * @param {Client} client
   * @param {string} home Stands in for the user's home.
   * @param {Model} model
   * @param {string[]} args
   */
  constructor(client, home, model, args) {
    // Codex treats a home inside the temporary folder as unsafe, so that folder goes inside the home.
    const [temporary, cwd] = [join(home, "tmp"), join(home, "project")];
    for (const folder of [temporary, cwd]) mkdirSync(folder, { recursive: true });
    const env = { HOME: home, TMPDIR: temporary, ...model.proxyEnv, ...client.env(model.url) };
    // A group of its own lets `close` end the launcher and the program together.
    const options = { env, cwd, detached: true, stdio: ["ignore", "pipe", "pipe"] };
    const [program, ...first] = commandOf(client);
    this.#child = spawn(program, [...first, ...args], options);
    for (const stream of ["stdout", "stderr"]) {
      this.#child[stream].setEncoding("utf8").on("data", (text) => {
        this[stream] += text;
      });
    }
    this.#model = model;
    this.#closed = once(this.#child, "close").finally(() => {
      this.#running = false;
    });
    process.once("exit", this.#kill);
  }

  /** The client's latest request to the model. */
  get request() {
    return this.#turn.request;
  }

  /** Waits for the client's next request to the model, and returns it. */
  async nextRequest() {
    this.#turn = await this.#model.nextTurn(() => !this.#running);
    assert.ok(this.#turn, `The client ended early:\n${this.stdout}${this.stderr}`);
    return this.request;
  }

  /** @param {object[]} events */
  answer(events) {
    this.#turn.answer(events);
  }

  /** Fails unless the client exits with 0 and made no requests except to the model. */
  async ended() {
    const timer = setTimeout(this.#kill, CLIENT_TIMEOUT_MS);
    const [code] = await this.#closed;
    clearTimeout(timer);
    assert.equal(code, 0, this.stdout + this.stderr);
    assert.deepEqual(this.#model.unexpectedRequests, []);
  }

  async close() {
    this.#kill();
    await this.#closed;
    process.off("exit", this.#kill);
    this.#model.close();
  }

  #kill = () => {
    if (this.#running) process.kill(-this.#child.pid, "SIGKILL");
  };
}

/**
 * Runs one of the client's own commands, and returns what it prints.
 * @param {Client} client
 * @param {string} home
 * @param {...string} args
 */
export async function command(client, home, ...args) {
  const run = new Run(client, home, await Model.start(client.modelPath), args);
  try {
    await run.ended();
    return run.stdout;
  } finally {
    await run.close();
  }
}

/**
 * Gives the client a prompt, and lets `script` act as the model until it returns.
 * @template T
 * @param {Client} client
 * @param {string} home
 * @param {string} prompt
 * @param {(model: {
 *   opening: string,
 *   loadTools: (...names: string[]) => Promise<ShownTool[]>,
 *   call: (name: string, args?: object) => Promise<any>,
 * }) => Promise<T>} script `opening` is all the text in the first request.
 * @returns {Promise<T>}
 */
export async function converse(client, home, prompt, script) {
  const model = await Model.start(client.modelPath);
  const run = new Run(client, home, model, client.headless(prompt, model.url));
  try {
    const outcome = await script({
      opening: stringsIn(await run.nextRequest()).join("\n"),
      loadTools: (...names) => client.loadTools(run, names),
      call: (name, args = {}) => client.call(run, name, args),
    });
    run.answer(client.say("That is all."));
    await run.ended();
    return outcome;
  } finally {
    await run.close();
  }
}

export function stringsIn(value) {
  return typeof value === "string" ? [value] : Object.values(value ?? {}).flatMap(stringsIn);
}
