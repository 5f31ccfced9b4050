// Two of the peer's daemons, linked through a private DHT on loopback.

import { spawn } from "node:child_process";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import createTestnet from "hyperdht/testnet.js";
import { Agent } from "../../tests/support/agent.js";
import { Scratch } from "../../tests/support/node.js";
import { seesOnline } from "../../tests/support/office.js";
import { receive } from "./lines.js";

const TESTNET_NODES = 3;

/**
 * @param {import("../cleanup.js").Cleanup} cleanup
 * @returns {Promise<import("../measure.js").Subject>}
 */
export async function startPeer(cleanup) {
  const scratch = new Scratch();
  cleanup.add(() => scratch.remove());
  const { env } = scratch;
  const testnet = await createTestnet(TESTNET_NODES, { host: "127.0.0.1" });
  cleanup.add(() => testnet.destroy());

  /**
   * @param {string} name
   * @param {...string} more
   */
  async function start(name, ...more) {
    const [socket, log] = ["sock", "log"].map((ending) => join(scratch.folder, `${name}.${ending}`));
    const args = ["--socket", socket, "--log", log, "--testnet", String(testnet.bootstrap[0].port), ...more];
    const daemon = spawn(process.execPath, [script("daemon.js"), ...args], {
      env,
      stdio: ["pipe", "pipe", "inherit"],
    });
    cleanup.add(() => daemon.kill());
    const { value: ready } = await receive(daemon.stdout).next();
    if (!ready) throw new Error("The peer's daemon ended before it was ready.");

    const server = { command: process.execPath, args: [script("mcp.js"), socket], env };
    const client = new Client({ name: "drawbridge-bench", version: "1.0.0" });
    await client.connect(new StdioClientTransport(server));
    cleanup.add(() => client.close());
    return { name, key: ready.key, pid: daemon.pid, server, agent: new Agent(client) };
  }

  const bob = await start("bob");
  const alice = await start("alice", "--dial", bob.key);
  for (const computer of [alice, bob]) await seesOnline(computer, "other");
  return { asker: alice.agent, answerer: bob.agent, server: alice.server, pids: [alice.pid, bob.pid] };
}

/** @param {string} name */
function script(name) {
  return fileURLToPath(new URL(name, import.meta.url));
}
