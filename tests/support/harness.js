// Starts whole test computers (a node, its agent and its person), and cleans up after them.

import assert from "node:assert/strict";
import { connectAgent } from "./agent.js";
import { launchBrowser } from "./browser.js";
import { Node } from "./node.js";
import { openPage } from "./person.js";
import { Relay } from "./relay.js";
import { until } from "./until.js";

/**
 * @typedef {object} Computer
 * @property {string} name
 * @property {import("./node.js").Node} node
 * @property {import("./agent.js").Agent} agent
 * @property {import("./person.js").Person} person
 */

/** Owns one browser and everything started through it. */
export class Harness {
  #browser;
  #people = [];
  #resources = [];

  /**
   * A running computer whose person is signed in and has a passkey, unless `setUp` is false.
   * @param {string} name
   * @param {{setUp?: boolean, env?: Record<string, string>}} [options] `env` adds to the node's.
   * @returns {Promise<Computer>}
   */
  async computer(name, { setUp = true, env } = {}) {
    const node = this.node(name);
    Object.assign(node.env, env);
    await node.start();
    const agent = this.closeLater(await connectAgent(node));
    const person = await this.person(node.url);
    if (setUp) {
      await person.signIn(node.passphrase);
      await person.setUpPasskey();
    }
    return { name, node, agent, person };
  }

  /**
   * A node that has not been started, with an empty home.
   * @param {string} name
   */
  node(name) {
    return this.closeLater(new Node(name));
  }

  /**
   * @param {string} url
   * @param {import("playwright-core").BrowserContextOptions & {hasPrf?: boolean}} [options]
   */
  async person(url, options) {
    this.#browser ??= launchBrowser().then((browser) => this.closeLater(browser));
    const person = await openPage(await this.#browser, url, options);
    this.#people.push(person);
    return person;
  }

  /** A running relay that admits nobody yet. */
  async relay() {
    const relay = this.closeLater(new Relay());
    await relay.start();
    return relay;
  }

  /** Fails if any page has logged an error, broken its CSP or been given a cookie. */
  async assertPagesClean() {
    for (const person of this.#people) {
      assert.deepEqual(person.problems.splice(0), []);
      assert.deepEqual(await person.page.context().cookies(), []);
    }
  }

  async close() {
    await Promise.all(this.#resources.splice(0).map((resource) => resource.close()));
  }

  /**
   * Registers a resource, so that `close` closes it too.
   * @template {{close: () => unknown}} T
   * @param {T} resource
   */
  closeLater(resource) {
    this.#resources.push(resource);
    return resource;
  }
}

/**
 * Pairs two computers through their pages, and waits until each sees the other online.
 * @param {Computer} inviter
 * @param {Computer} joiner
 * @param {{trusted?: boolean, team?: string}} [options] Whether both choose "Trusted teammate", and the
 *   team that the invite is for.
 */
export async function pair(inviter, joiner, options) {
  const { code } = await inviter.agent.call("create_invite", { team: options?.team });
  await joiner.agent.call("join_with_invite", { code });
  await joiner.person.acceptPairing("Join", options);
  await inviter.person.acceptPairing("Pair", options);
  await seesOnline(inviter, joiner.name);
  await seesOnline(joiner, inviter.name);
}

/**
 * @param {Computer} computer
 * @param {string} peer
 */
export function seesOnline({ name, agent }, peer) {
  return until(`${name} to see ${peer} online`, async () => {
    const { peers } = await agent.call("whoami");
    return peers.some((entry) => entry.name === peer && entry.online);
  });
}
