// A private DHT on loopback, and the processes that join it.

import { spawn } from "node:child_process";
import { join } from "node:path";
import createTestnet from "hyperdht/testnet.js";
import { receive, send } from "./lines.js";

/**
 * @typedef {object} PeerNode
 * @property {string} key
 * @property {number} pid
 * @property {(value: unknown) => void} tell Writes a line to its standard input.
 * @property {() => Promise<any>} hear Reads the next line of its standard output.
 */

const TESTNET_NODES = 3;

/**
 * @param {import("../cleanup.js").Cleanup} cleanup
 * @param {Record<string, string>} env
 * @returns {Promise<(script: string, args: string[]) => Promise<PeerNode>>} Starts a script of this folder.
 */
export async function startTestnet(cleanup, env) {
  const testnet = await createTestnet(TESTNET_NODES, { host: "127.0.0.1" });
  cleanup.add(() => testnet.destroy());

  return async (script, args) => {
    const command = [
      join(import.meta.dirname, script),
      "--testnet",
      String(testnet.bootstrap[0].port),
      ...args,
    ];
    const child = spawn(process.execPath, command, { env, stdio: ["pipe", "pipe", "inherit"] });
    cleanup.add(() => child.kill());
    const lines = receive(child.stdout);

    async function hear() {
      const { value } = await lines.next();
      if (!value) throw new Error(`The peer's ${script} ended early.`);
      return value;
    }

    const { key } = await hear();
    return { key, pid: child.pid, tell: (value) => send(child.stdin, value), hear };
  };
}
