// A node that is started as a person starts it, so that it registers with the agents in its scratch home.

import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { Node, Program } from "../../support/node.js";

export class RegisteringNode extends Node {
  #homeArguments = ["--home", this.home];

  /** The folder that stands in for the user's home. */
  get userHome() {
    return this.env.HOME;
  }

  /** Leaves the data folder to the default, which a client's server must then find by itself. */
  useDefaultHome() {
    this.home = join(this.userHome, ".drawbridge");
    this.#homeArguments = [];
  }

  /**
   * @param {import("./run.js").Client} client
   * @param {string} text
   * @returns {string} The file's path.
   */
  writeConfig(client, text) {
    const path = join(this.userHome, client.configFile);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, text);
    return path;
  }

  get startArguments() {
    const options = ["--name", this.name, "--port", "0", "--loopback", "--no-open", "--passphrase-stdin"];
    return [...this.#homeArguments, "start", ...options];
  }

  /** Unless a test adds one, the environment has no PATH, so only its files reveal a client. */
  async start() {
    const options = { env: this.env, input: `${this.passphrase}\n`, binary: this.binary };
    this.program = new Program(this.startArguments, options);
    [, this.url] = await this.program.printed(/Approval page: (http:\/\/localhost:\d+\/ui)/);
  }
}
