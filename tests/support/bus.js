// A private D-Bus session that cannot start services, and the notifications sent to it.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { ScratchHome } from "./node.js";
import { until } from "./until.js";

const CALL = /member=Notify\n(.*?)\n {3}int32 /gs;
const TEXTS = /^ {3}string "(.*?)"$/gms;

export class Bus {
  #scratch = new ScratchHome();
  #children = [];
  #monitor = { output: "" };
  address = `unix:path=${join(this.#scratch.folder, "bus")}`;

  async start() {
    const config = join(this.#scratch.folder, "bus.conf");
    writeFileSync(
      config,
      `<busconfig><listen>${this.address}</listen><auth>EXTERNAL</auth><policy context="default">
       <allow send_destination="*"/><allow receive_sender="*"/></policy></busconfig>`,
    );
    await this.#run("dbus-daemon", [`--config-file=${config}`, "--nofork", "--print-address"], "unix:");
    // It gives up its name once it has become a monitor.
    this.#monitor = await this.#run("dbus-monitor", ["--address", this.address], "NameLost");
  }

  /** Every message so far, as `dbus-monitor` prints it. */
  get traffic() {
    return this.#monitor.output;
  }

  /** @returns {{app: string, title: string, body: string}[]} */
  notifications() {
    return Array.from(this.traffic.matchAll(CALL), ([, call]) => {
      const [app, _icon, title, body] = Array.from(call.matchAll(TEXTS), ([, text]) => text);
      return { app, title, body };
    });
  }

  async close() {
    for (const { child, closed } of this.#children.reverse()) {
      child.kill();
      await closed;
    }
    this.#scratch.remove();
  }

  async #run(program, args, readyMark) {
    const child = spawn(program, args, { env: { ...this.#scratch.env, PATH: process.env.PATH } });
    const running = { child, output: "" };
    process.once("exit", () => child.kill());
    running.closed = once(child, "close").catch((error) => {
      running.output += `${error.message}. Install dbus.`;
    });
    for (const stream of [child.stdout, child.stderr]) {
      stream.setEncoding("utf8").on("data", (text) => {
        running.output += text;
      });
    }
    this.#children.push(running);
    await until(
      () => `${program} to start:\n${running.output}`,
      () => running.output.includes(readyMark),
    );
    return running;
  }
}
