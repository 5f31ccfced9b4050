// A real `drawbridge relay`, in a scratch folder and on loopback only.

import assert from "node:assert/strict";
import { join } from "node:path";
import { Program, run, ScratchHome } from "./node.js";

/** It keeps its key and its port across `stop` and `start`. */
export class Relay {
  #scratch = new ScratchHome();
  #home = ["--home", join(this.#scratch.folder, "r")];
  /** @type {Program | undefined} */
  #program;
  key = "";
  host = "127.0.0.1:0";

  /** What `use-relay` takes. */
  get address() {
    return `${this.key}@${this.host}`;
  }

  async start() {
    this.#program = new Program([...this.#home, "relay", "--listen", this.host], { env: this.#scratch.env });
    [, this.key, this.host] = await this.#program.printed(/use-relay ([0-9a-f]{64})@(127\.0\.0\.1:\d+)\s/);
  }

  /**
   * Lets a computer listen here.
   * @param {import("./node.js").Node} node
   */
  async allow(node) {
    const [key] = (await node.run("id")).stdout.match(/[0-9a-f]{64}/);
    const { code, stderr } = await run([...this.#home, "relay", "allow", key], this.#scratch.env);
    assert.equal(code, 0, stderr);
  }

  async stop() {
    return this.#program?.stop();
  }

  /** Stops the relay and deletes its folder. */
  async close() {
    await this.stop();
    this.#scratch.remove();
  }
}
