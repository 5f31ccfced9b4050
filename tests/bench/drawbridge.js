// Two real nodes, paired as trusted teammates on their pages.

import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { connectAgent } from "../support/agent.js";
import { Harness, pair } from "../support/harness.js";
import { BINARY, Node } from "../support/node.js";

/** The default of 60 would slow the run to one question a second. */
const SETTINGS = { limits: { messagesPerMinute: 6000 } };

/**
 * @typedef {object} Pages
 * @property {import("../support/harness.js").Computer[]} computers Their `person` works only until
 *   `closePages`.
 * @property {() => Promise<void>} closePages Ends Chromium.
 * @property {() => Promise<void>} openPages Signs in to both nodes again.
 */

/**
 * Both pages are left open and signed in.
 * @param {import("./cleanup.js").Cleanup} cleanup
 * @param {object} [settings] More for both nodes' settings.json.
 * @returns {Promise<import("./measure.js").Subject & Pages>}
 */
export async function startDrawbridge(cleanup, settings = {}) {
  let harness = new Harness();
  cleanup.add(() => harness.close());

  /** @param {Node} node */
  async function signIn(node) {
    const person = await harness.person(node.url);
    await person.signIn(node.passphrase);
    return person;
  }

  /** @param {string} name */
  async function start(name) {
    const node = new Node(name);
    cleanup.add(() => node.close());
    mkdirSync(node.home, { mode: 0o700 });
    writeFileSync(join(node.home, "settings.json"), JSON.stringify({ ...SETTINGS, ...settings }));
    await node.start();
    const agent = await connectAgent(node);
    cleanup.add(() => agent.close());
    const person = await signIn(node);
    await person.setUpPasskey();
    return { name, node, agent, person };
  }

  const alice = await start("alice");
  const bob = await start("bob");
  await pair(alice, bob, { trusted: true });
  // The pairing's outcome is still unread, which would end the first wait early.
  await bob.agent.call("check_inbox");
  const nodes = [alice.node, bob.node];

  return {
    asker: alice.agent,
    answerer: bob.agent,
    server: { command: BINARY, args: ["--home", alice.node.home, "mcp"], env: alice.node.env },
    pids: nodes.map((node) => node.program.pid),
    computers: [alice, bob],
    closePages: () => harness.close(),
    async openPages() {
      harness = new Harness();
      for (const node of nodes) await (await signIn(node)).link("Inbox").waitFor();
    },
  };
}
