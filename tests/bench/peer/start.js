// Two of the peer's daemons, linked through a private DHT on loopback.

import { join } from "node:path";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { Agent } from "../../support/agent.js";
import { seesOnline } from "../../support/harness.js";
import { ScratchHome } from "../../support/node.js";
import { startTestnet } from "./testnet.js";

/**
 * @param {import("../cleanup.js").Cleanup} cleanup
 * @returns {Promise<import("../measure.js").Subject>}
 */
export async function startPeer(cleanup) {
  const scratch = new ScratchHome();
  cleanup.add(() => scratch.remove());
  const { env } = scratch;
  const startNode = await startTestnet(cleanup, env);

  /**
   * @param {string} name
   * @param {...string} more
   */
  async function start(name, ...more) {
    const [socket, log] = ["sock", "log"].map((ending) => join(scratch.folder, `${name}.${ending}`));
    const daemon = await startNode("daemon.js", ["--socket", socket, "--log", log, ...more]);

    const server = { command: process.execPath, args: [join(import.meta.dirname, "mcp.js"), socket], env };
    const client = new Client({ name: "drawbridge-bench", version: "1.0.0" });
    await client.connect(new StdioClientTransport(server));
    cleanup.add(() => client.close());
    return { name, key: daemon.key, pid: daemon.pid, server, agent: new Agent(client) };
  }

  const bob = await start("bob");
  const alice = await start("alice", "--dial", bob.key);
  for (const computer of [alice, bob]) await seesOnline(computer, "other");
  return { asker: alice.agent, answerer: bob.agent, server: alice.server, pids: [alice.pid, bob.pid] };
}
