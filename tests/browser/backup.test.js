import assert from "node:assert/strict";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, afterEach, before, describe, it } from "node:test";
import { recover, storeCode } from "../support/account.js";
import { connectAgent } from "../support/agent.js";
import { Harness, pair, seesOnline } from "../support/harness.js";

const ANSWERED = "Where are the invoices kept?";
const WAITING = "Who runs the warehouse?";
const UNSENT = "When is the stocktake?";
const DECISION = { title: "Invoices stay in Postgres", decision: "No second database.", why: "One backup." };

describe("moving to a new computer, and to a new key", () => {
  const harness = new Harness();
  let alice;
  let bob;
  let code;
  let file;
  let moved;

  before(async () => {
    alice = await harness.computer("alice");
    code = await storeCode(alice.person);
    bob = await harness.computer("bob");
    await pair(alice, bob, { trusted: true });
    await alice.person.setRules("bob", { Questions: "Ask me", Files: "Never" });
    await alice.agent.call("record_decision", DECISION);

    // A finished request, a grant, a card and a message in the outbox.
    const { id } = await bob.agent.call("ask_peer", { question: ANSWERED, wait_seconds: 0 });
    await bob.agent.call("ask_peer", { question: WAITING, wait_seconds: 0 });
    await bob.agent.call("request_task", { task: "Count the shelves.", wait_seconds: 0 }).then(sendTask);
    await alice.person.goTo("Inbox");
    await alice.person.card("Count the shelves.").waitFor();
    await grantFrom(alice.person, ANSWERED);
    await alice.agent.call("reply_to_peer", {
      id: (await alice.agent.receive(ANSWERED)).id,
      answer: "In S3.",
    });
    await bob.agent.replyIn(id, "done");
    await bob.node.stop();
    await alice.agent.call("ask_peer", { question: UNSENT, wait_seconds: 0 });
    file = join(alice.node.env.HOME, "alice.backup");
  });
  afterEach(() => harness.assertPagesClean());
  after(() => harness.close());

  const sendTask = ({ state }) =>
    state === "waiting_for_you" && bob.person.decide("Approve", "Count the shelves.");
  const stateOn = ({ page }) =>
    page.evaluate(async () => (await import("/ui/shared/api.js")).get("/api/state"));
  const isPaused = async (node) => JSON.parse((await node.run("status", "--json")).stdout).paused;
  const keyOf = async (node) => (await node.run("id")).stdout.trim();

  async function grantFrom(person, question) {
    const { id, digest } = (await stateOn(person)).cards.find((card) => card.text === question);
    const action = { type: "grant", id, digest, seconds: 3600, count: 10 };
    await person.page.evaluate(
      async (action) => (await import("/ui/shared/passkey.js")).touch(action),
      action,
    );
  }

  /** A running node in a new home, from the backup. */
  async function restore() {
    const node = harness.node("alice");
    const { code, stdout, stderr } = await node.runWith(node.passphrase, "restore", file);
    assert.equal(code, 0, stderr);
    assert.match(stdout, /Restored alice.*stays paused/s);
    await node.start();
    return node;
  }

  it("backs up a running node into a file with no plain text", async () => {
    const { cards, peers } = await stateOn(alice.person);
    assert.ok(cards.length > 0 && peers[0].grants.length === 1);
    assert.equal((await alice.node.runWith("not the passphrase", "backup", file)).code, 1);
    assert.ok(!existsSync(file));

    assert.equal((await alice.node.runWith(alice.node.passphrase, "backup", file)).code, 0);
    const bytes = readFileSync(file);
    const plain = [ANSWERED, UNSENT, DECISION.title, "alice", "SQLite", "passkey_enrolled", "limits", code];
    for (const text of [...plain, alice.node.passphrase]) assert.ok(!bytes.includes(text), text);
    assert.match((await alice.node.runWith(alice.node.passphrase, "backup", file)).stderr, /already exists/);
    await alice.node.stop();
  });

  it("refuses a wrong passphrase, a damaged file and an occupied home", async () => {
    const node = harness.node("alice");
    const [flipped, cut] = ["flipped", "cut"].map((name) => join(node.env.HOME, name));
    const bytes = readFileSync(file);
    writeFileSync(cut, bytes.subarray(0, -1));
    bytes[bytes.length >> 1] ^= 1;
    writeFileSync(flipped, bytes);
    for (const [target, passphrase, path, why] of [
      [node, "not the passphrase", file, /passphrase/],
      [node, node.passphrase, flipped, /damaged/],
      [node, node.passphrase, cut, /damaged/],
      [bob.node, node.passphrase, file, /already contains a vault/],
    ]) {
      const { code, stderr } = await target.runWith(passphrase, "restore", path);
      assert.equal(code, 1);
      assert.match(stderr, why);
    }
    assert.match((await node.run("status")).stdout, /not set up yet/);
    assert.notEqual(await keyOf(bob.node), await keyOf(alice.node));
  });

  it("stays paused after the recovery code, until the new passkey resumes it", async () => {
    const node = await restore();
    const person = await harness.person(node.url);
    await person.signIn(node.passphrase);
    await assert.rejects(person.press("Resume"), /nothing changed/);
    assert.equal(await isPaused(node), true);
    await person.page.reload();
    await recover(person, node.passphrase, code);
    assert.equal(await isPaused(node), true);
    await person.press("Resume");
    assert.equal(await isPaused(node), false);
    await node.stop();
  });

  it("restores the key, peers, rules, History and decisions, and no grant or card", async () => {
    const node = await restore();
    moved = {
      name: "alice",
      node,
      agent: harness.closeLater(await connectAgent(node)),
      person: alice.person,
    };
    const { person } = moved;
    await person.page.goto(node.url);
    await person.signIn(node.passphrase);
    assert.equal(await keyOf(node), await keyOf(alice.node));

    await person.goTo("Computers");
    const rule = (name) => person.computer("bob").getByLabel(name, { exact: true }).inputValue();
    assert.deepEqual(await Promise.all(["Questions", "Sending", "Files"].map(rule)), [
      "ask",
      "automatic",
      "never",
    ]);
    await (await person.openHistory(ANSWERED)).getByText("In S3.").waitFor();
    await person.goTo("Brain");
    await person.page.getByText(DECISION.title).waitFor();
    const { cards, peers, audit_problem } = await stateOn(person);
    assert.deepEqual([cards, peers[0].grants, audit_problem], [[], [], null]);
  });

  it("lets nothing cross until a touch, and never sends the old outbox", async () => {
    await bob.node.start();
    await bob.person.signIn(bob.node.passphrase);
    await bob.agent.call("ask_peer", { question: "Have you moved?", wait_seconds: 0 });
    assert.equal(await isPaused(moved.node), true);
    assert.deepEqual((await stateOn(moved.person)).cards, []);

    assert.match(await moved.person.press("Resume"), /Resumed/);
    await moved.person.decide("Approve", "Have you moved?");
    await moved.agent.call("ask_peer", { question: "Can you hear me?", wait_seconds: 0 });
    await bob.agent.receive("Can you hear me?");
    assert.deepEqual(await bob.agent.questions(), ["Can you hear me?"]);
  });

  it("makes a new key only while stopped, and says who must pair again", async () => {
    const { node } = moved;
    const old = await keyOf(node);
    assert.match(
      (await node.runWith(node.passphrase, "rotate-identity")).stderr,
      /is running. Stop it first/,
    );
    await node.stop();
    assert.equal((await node.runWith("not the passphrase", "rotate-identity")).code, 1);
    assert.equal(await keyOf(node), old);

    const { stdout } = await node.runWith(node.passphrase, "rotate-identity");
    assert.match(stdout, /must pair again: bob\./);
    await node.start();
    const { key, peers } = await moved.agent.call("whoami");
    assert.notEqual(key, old);
    assert.ok(stdout.includes(key));
    assert.deepEqual(peers, []);
  });

  it("pairs again under the new key, with the same passkey", async () => {
    await moved.person.signIn(moved.node.passphrase);
    await bob.person.goTo("Computers");
    await bob.person.button("Unpair").click();
    await bob.person.press("Unpair alice");
    await pair(moved, bob, { trusted: true });
    await seesOnline(bob, "alice");
    await moved.agent.call("ask_peer", { question: "Is the new key in?", wait_seconds: 0 });
    assert.equal((await bob.agent.receive("Is the new key in?")).peer, "alice");
  });
});
