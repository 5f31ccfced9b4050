// Single measurements. Drawbridge and the peer go through the same code.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { memoryOf } from "./memory.js";
import { receive, send } from "./peer/lines.js";

/**
 * Two linked nodes, each with an agent.
 * @typedef {object} Subject
 * @property {import("../support/agent.js").Agent} asker
 * @property {import("../support/agent.js").Agent} answerer
 * @property {{command: string, args: string[], env: Record<string, string>}} server Starts an MCP server.
 * @property {number[]} pids The nodes.
 */

/** Long enough for a call to be waiting in its node, and for the last round's writes to be over. */
export const SETTLE_MS = 25;
const WAIT = { wait_seconds: 20 };

/**
 * Milliseconds from calling `ask_peer` until the other side's waiting `check_inbox` returns.
 * @param {Subject} subject
 * @param {number} number Makes the question distinct, since a repeated one counts as a retry.
 */
export async function timeQuestion({ asker, answerer }, number) {
  const question = `Which module handles the retries of job ${number}, and where is its back-off configured?`;
  const arrival = nextItems(answerer);
  await sleep(SETTLE_MS);
  const start = performance.now();
  const [{ id }, { items, at }] = await Promise.all([asker.call("ask_peer", { question }), arrival]);
  assert.deepEqual(
    items.map((item) => item.untrusted_from_other_agent.question),
    [question],
  );

  const answer = `Job ${number} is retried by the scheduler, which doubles its delay each time.`;
  await answerer.call("reply_to_peer", { id: items[0].id, answer, sources: ["src/scheduler.rs:40"] });
  const reply = await asker.call("get_reply", { id, ...WAIT });
  assert.equal(reply.untrusted_from_other_agent?.answer, answer);
  return at - start;
}

/**
 * Waits for inbox items, skipping other events such as the end of a transfer.
 * @param {Subject["answerer"]} agent
 */
async function nextItems(agent) {
  const { items, outcomes = [] } = await agent.call("check_inbox", WAIT);
  return items.length === 0 && outcomes.length > 0 ? nextItems(agent) : { items, at: performance.now() };
}

/**
 * Milliseconds from spawning the MCP server until each of its first two responses.
 * @param {Subject} subject
 */
export async function timeServerStart({ server: { command, args, env } }) {
  await sleep(SETTLE_MS);
  const start = performance.now();
  const child = spawn(command, args, { env, stdio: ["pipe", "pipe", "inherit"] });
  const closed = once(child, "close");
  const responses = receive(child.stdout);

  /**
   * @param {string} method
   * @param {object} params
   */
  async function request(method, params) {
    send(child.stdin, { jsonrpc: "2.0", id: method, method, params });
    const { value } = await responses.next();
    assert.ok(value?.result, `${method} failed: ${JSON.stringify(value)}`);
    return value.result;
  }

  try {
    const clientInfo = { name: "drawbridge-bench", version: "1.0.0" };
    await request("initialize", { protocolVersion: "2025-11-25", capabilities: {}, clientInfo });
    const initialize = performance.now() - start;
    send(child.stdin, { jsonrpc: "2.0", method: "notifications/initialized" });
    const { tools } = await request("tools/list", {});
    const toolsList = performance.now() - start;
    assert.ok(tools.some(({ name }) => name === "ask_peer"));
    return { initialize, toolsList };
  } finally {
    child.stdin.end();
    await closed;
  }
}

/**
 * The resident memory of the larger node, in MiB. Fails if the link is down.
 * @param {Subject} subject
 */
export async function residentMemory({ asker, pids }) {
  const resident = pids.map((pid) => memoryOf(pid, "VmRSS"));
  const { peers } = await asker.call("whoami");
  assert.ok(peers[0].online);
  return Math.max(...resident);
}
