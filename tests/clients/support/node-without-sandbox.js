// A node in a user namespace of its own, in which no further one can be made. The machine is not changed.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { BINARY } from "../../support/node.js";
import { until } from "../../support/until.js";
import { CLIENT_TIMEOUT_MS } from "./model.js";
import { RegisteringNode } from "./registering-node.js";

const FORBID = 'echo 0 > /proc/sys/user/max_user_namespaces && exec "$@"';

export class NodeWithoutSandbox extends RegisteringNode {
  #stop;

  async start() {
    const wrapper = ["--user", "--map-root-user", "sh", "-c", FORBID, "sh"];
    const options = { env: this.env, cwd: this.userHome };
    const child = spawn("unshare", [...wrapper, BINARY, ...this.startArguments], options);
    const [closed, kill] = [once(child, "close"), () => child.kill("SIGKILL")];
    process.once("exit", kill);
    this.#stop = () => {
      kill();
      return closed;
    };
    let output = "";
    for (const stream of [child.stdout, child.stderr]) {
      stream.setEncoding("utf8").on("data", (text) => {
        output += text;
      });
    }
    child.stdin.end(`${this.passphrase}\n`);
    const address = () => output.match(/Approval page: (\S+\/ui)/)?.[1];
    this.url = await until(() => `the page's address in:\n${output}`, address, CLIENT_TIMEOUT_MS);
  }

  async stop() {
    await this.#stop?.();
  }
}
