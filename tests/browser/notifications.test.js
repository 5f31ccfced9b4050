import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, afterEach, before, describe, it } from "node:test";
import { Bus } from "../support/bus.js";
import { Harness, pair, seesOnline } from "../support/harness.js";
import { run } from "../support/node.js";
import { until } from "../support/until.js";

describe("telling the person that something waits", { skip: process.platform !== "linux" }, () => {
  const harness = new Harness();
  let bus;
  let alice;
  let bob;
  let seen = 0;

  before(async () => {
    bus = harness.closeLater(new Bus());
    await bus.start();
    alice = await harness.computer("alice");
    bob = await harness.computer("bob");
    await pair(alice, bob, { trusted: true });
    await bob.agent.call("check_inbox");
    await alice.person.setRules("bob", { Questions: "Ask me" });
    await bob.person.setRules("alice", { Questions: "Ask me" });
    // Connect to the bus only now, so that the pairing cards cause no notifications.
    for (const computer of [alice, bob]) {
      computer.node.env.DBUS_SESSION_BUS_ADDRESS = bus.address;
      await restart(computer);
    }
    await seesOnline(alice, "bob");
  });
  afterEach(() => harness.assertPagesClean());
  after(() => harness.close());

  const ask = ({ agent }, question) => agent.call("ask_peer", { question, wait_seconds: 0 });

  async function restart({ node, person }, options) {
    await node.stop();
    await node.start(options);
    await person.signIn(node.passphrase);
    await person.goTo("Inbox");
  }

  /**
   * Returns bob's notifications since the last call. A later notification for alice proves that no more are
   * coming.
   */
  async function notificationsForBob(expected = 1) {
    await until("bob's notification", () => bus.notifications().length >= seen + expected);
    const marker = `Is that all after ${seen}?`;
    const { id } = await ask(bob, marker);
    const isAlices = ({ body }) => body === "A question from bob.";
    await until(
      () => `alice's notification in:\n${bus.traffic}`,
      () => bus.notifications().slice(seen).some(isAlices),
    );
    const news = bus.notifications().slice(seen);
    seen += news.length;
    await bob.agent.call("cancel_request", { id });
    return news.filter((notification) => !isAlices(notification));
  }

  it("says who and what kind, and never the text", async () => {
    await ask(alice, "What is the zebra project?");
    await bob.person.card("zebra").waitFor();
    assert.deepEqual(await notificationsForBob(), [
      { app: "Drawbridge", title: "Drawbridge is waiting for you", body: "A question from alice." },
    ]);
    assert.doesNotMatch(bus.traffic, /zebra/);
  });

  it("makes one notification of a burst", async () => {
    // Suspend the node, so that the three questions reach it together however slow this computer is.
    bob.node.program.freeze();
    await Promise.all(["one", "two", "three"].map((word) => ask(alice, `What is step ${word}?`)));
    bob.node.program.resume();
    await bob.person.card("What is step").nth(2).waitFor();
    assert.deepEqual(await notificationsForBob(), [
      { app: "Drawbridge", title: "Drawbridge has 3 things waiting for you", body: "A question from alice." },
    ]);
  });

  it("counts the cards in the tab's title", async () => {
    assert.equal(await bob.person.page.title(), "(4) bob · Drawbridge");
    for (const text of ["zebra", "step one", "step two"]) await bob.person.decide("Deny", text);
    assert.equal(await bob.person.page.title(), "(1) bob · Drawbridge");
    await bob.person.decide("Deny", "step three");
    assert.equal(await bob.person.page.title(), "bob · Drawbridge");
  });

  it("tells the asker of results that no agent has read", async () => {
    const isResult = ({ body }) => body === "Your question to bob has a result.";
    await until("alice's notification", () => bus.notifications().slice(seen).some(isResult));
    await alice.agent.call("check_inbox");
    assert.ok((await notificationsForBob()).every(isResult));
  });

  it("says once that it is locked, and where to unlock it", async () => {
    await restart(bob, { locked: true });
    const body = `Nothing comes in or goes out until you sign in at ${bob.node.url}`;
    assert.deepEqual(await notificationsForBob(), [
      { app: "Drawbridge", title: "Drawbridge is locked", body },
    ]);
  });

  it("says once that a relay has cut this computer off", async () => {
    const relay = await harness.relay();
    await bob.node.run("use-relay", relay.address, "--fallback");
    await bob.person.decide("Approve");
    const isRelays = ({ title }) => title === "Drawbridge cannot use its relay";
    await until("the notification", () => bus.notifications().some(isRelays));
    assert.equal((await notificationsForBob()).filter(isRelays).length, 1);
  });

  it("has doctor try one, and name the fix since this bus has no notification service", async () => {
    const { stdout } = await run(["--home", alice.node.home, "doctor", "--json"], alice.node.env);
    const { ok, fix } = JSON.parse(stdout).checks.find(({ name }) => name === "notifications");
    assert.deepEqual([ok, /a notification service runs/.test(fix)], [false, true]);
    await until("the test", () => bus.notifications().some(({ body }) => /drawbridge doctor/.test(body)));
    seen = bus.notifications().length;
  });

  it("sends none when the settings turn them off", async () => {
    const file = join(bob.node.home, "settings.json");
    writeFileSync(file, JSON.stringify({ ...JSON.parse(readFileSync(file, "utf8")), notify: false }));
    await restart(bob, { locked: true });
    await ask(alice, "Are you there?");
    await bob.person.card("Are you there?").waitFor();
    assert.deepEqual(await notificationsForBob(0), []);
  });
});
