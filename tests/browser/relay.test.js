import assert from "node:assert/strict";
import { after, afterEach, before, describe, it } from "node:test";
import { Harness, seesOnline } from "../support/harness.js";

describe("choosing a relay, and seeing why there is no path", () => {
  const harness = new Harness();
  let alice;
  let bob;
  let relay;
  let otherRelay;

  before(async () => {
    alice = await harness.computer("alice");
    bob = await harness.computer("bob");
    relay = await harness.relay();
    otherRelay = await harness.relay();
  });
  afterEach(() => harness.assertPagesClean());
  after(() => harness.close());

  /** Runs `use-relay`, and returns the card that it raises. */
  async function useRelay({ node, person }, ...args) {
    const { code, stderr } = await node.run("use-relay", ...args);
    assert.equal(code, 0, stderr);
    await person.goTo("Inbox");
    await person.card("If you approve").waitFor();
    return person.card("If you approve");
  }

  async function relaySettings({ person }) {
    await person.goTo("Settings");
    return person.page.getByRole("region", { name: "Relay" });
  }

  const choice = (card, caption) => card.getByRole("figure").filter({ hasText: caption }).textContent();
  const exactly = (within, text) => within.getByText(text, { exact: true });
  const relayWarning = ({ person }) =>
    person.page.locator(".caution", { hasText: "The relay is not working" });

  /** Fills in the form in Settings. */
  async function chooseOnPage(computer, address) {
    const settings = await relaySettings(computer);
    await settings.getByLabel("Relay address").fill(address);
    await computer.person.button("Use this relay", settings).click();
    return settings;
  }

  async function testRelay(computer, result) {
    await computer.person.button("Test the relay", await relaySettings(computer)).click();
    await computer.person.page.getByRole("status").getByText(result).waitFor();
  }

  it("starts with no relay, and says what is wrong with an address", async () => {
    const settings = await chooseOnPage(alice, relay.host);
    await settings.getByText("No relay: direct connections only").waitFor();
    await settings.getByRole("alert").getByText("KEY@HOST").waitFor();
    assert.equal(await alice.person.button("Test the relay", settings).count(), 0);
  });

  it("says what a fallback relay would change, and changes nothing on Deny", async () => {
    const card = await useRelay(alice, relay.address, "--fallback");
    assert.equal(await card.getByRole("heading").textContent(), "Use a relay as a fallback?");
    assert.match(await choice(card, "Now"), /No relay/);
    const proposed = await choice(card, "If you approve");
    for (const text of ["address is not hidden", relay.host, relay.key])
      assert.ok(proposed.includes(text), text);
    assert.match(await card.textContent(), /including an agent.*Deny it unless you asked for it/);
    assert.match(
      await card.textContent(),
      /operator sees this computer’s address and key.*never the content/,
    );

    await alice.person.decide("Deny");
    await (await relaySettings(alice)).getByText("No relay: direct connections only").waitFor();
    const row = await alice.person.openHistory("Change of relay");
    for (const text of ["Denied", `${relay.host} --fallback`]) await exactly(row, text).waitFor();
    await exactly(row.getByRole("figure"), `${relay.address} --fallback`).waitFor();
  });

  it("hides on Approve, and shows the fix until the relay admits this computer", async () => {
    await chooseOnPage(alice, ` drawbridge use-relay ${relay.address} `);
    const card = alice.person.card("If you approve");
    assert.equal(
      await card.getByRole("heading").textContent(),
      "Hide this computer’s address behind a relay?",
    );
    assert.equal(await card.locator(".risk-warning, .caution").count(), 0);
    await alice.person.decide("Approve");

    const settings = await relaySettings(alice);
    await settings.getByText("Hiding this computer’s address").waitFor();
    for (const text of [relay.host, relay.key, "Not admitted"]) await exactly(settings, text).waitFor();
    const fix = await settings.locator(".caution").getByRole("code").first().textContent();
    assert.match(fix, /^drawbridge relay allow [0-9a-f]{64}$/);
    await alice.person.goTo("Computers");
    await relayWarning(alice).getByText(fix).waitFor();

    await testRelay(alice, "does not admit this computer");
    await alice.person.goTo("Computers");
    await relay.allow(alice.node);
    await relayWarning(alice).waitFor({ state: "detached" });
    await exactly(await relaySettings(alice), "Connected").waitFor();
    assert.equal(await settings.locator(".caution").count(), 0);
    await testRelay(alice, "It keeps mail");
  });

  it("warns before it stops hiding", async () => {
    for (const args of [["off"], [relay.address, "--fallback"]]) {
      const card = await useRelay(alice, ...args);
      assert.equal(await card.getByRole("heading").textContent(), "Stop hiding this computer’s address?");
      assert.match(
        await card.locator(".risk-warning").textContent(),
        /stops hiding.*Paired computers, the DHT.*local network will see this computer’s address/,
      );
      assert.equal(await alice.person.button("Approve", card).getAttribute("class"), "danger");
      await alice.person.decide("Deny");
    }
    await (await relaySettings(alice)).getByText("Hiding this computer’s address").waitFor();
  });

  it("warns before it shows the address to another relay", async () => {
    const card = await useRelay(alice, otherRelay.address);
    const warning = await card.locator(".risk-warning").textContent();
    assert.ok(warning.includes(`${otherRelay.host} will see this computer’s address`), warning);
    assert.ok((await choice(card, "Now")).includes(relay.key));
    assert.ok((await choice(card, "If you approve")).includes(otherRelay.key));
    await alice.person.decide("Deny");
    await exactly(await relaySettings(alice), relay.host).waitFor();
  });

  it("pairs two hidden computers, naming the invite's relay and then the path", async () => {
    await relay.allow(bob.node);
    await useRelay(bob, relay.address);
    await bob.person.decide("Approve");
    await exactly(await relaySettings(bob), "Connected").waitFor();

    const { code } = await alice.agent.call("create_invite");
    await bob.agent.call("join_with_invite", { code });
    await bob.person.goTo("Inbox");
    await exactly(bob.person.card("Joining may contact the relay"), relay.host).waitFor();
    await bob.person.acceptPairing("Join");
    await alice.person.acceptPairing("Pair");

    for (const [{ person }, peer] of [
      [alice, "bob"],
      [bob, "alice"],
    ]) {
      await person.goTo("Computers");
      await person.computer(peer).getByText("Online, through a relay").waitFor();
      assert.equal(await person.computer(peer).locator(".diagnosis").isVisible(), false);
    }
  });

  it("gives the cause and the fix while the relay is stopped", async () => {
    await relay.stop();
    const computer = alice.person.computer("bob");
    await exactly(computer, "Offline").waitFor();
    for (const note of [relayWarning(alice), computer.locator(".caution:visible")]) {
      await note.waitFor();
      const [cause, fix] = await note.getByRole("paragraph").allTextContents();
      assert.match(cause, /relay/);
      assert.match(fix, /^[^`]+$/);
    }
    await exactly(await relaySettings(alice), "Unreachable").waitFor();
    await alice.agent.call("ask_peer", { question: "Is the build green?", wait_seconds: 0 });
    await alice.person.decide("Approve");
    const queued = await alice.person.openHistory("Is the build green?");
    await exactly(queued.getByRole("code"), "drawbridge relay").waitFor();

    await relay.start();
    await seesOnline(alice, "bob");
    await alice.person.goTo("Computers");
    await computer.getByText("Online, through a relay").waitFor();
    await relayWarning(alice).waitFor({ state: "detached" });
  });

  it("gives the cause and the fix for a stopped computer, without alarm", async () => {
    await bob.node.stop();
    const computer = alice.person.computer("bob");
    await exactly(computer, "Offline").waitFor();
    const note = computer.locator(".diagnosis");
    await note.getByText("probably off").waitFor();
    assert.equal(await note.getByRole("paragraph").count(), 2);
    assert.equal(await alice.person.page.locator(".caution:visible").count(), 0);
  });

  it("names the offline computers that would not be told about a new relay", async () => {
    const card = await useRelay(alice, otherRelay.address);
    const warning = card.locator(".caution");
    assert.match(await warning.textContent(), /^bob is offline.*cannot reach this computer until/);
    const command = `drawbridge use-relay ${otherRelay.address} --fallback`;
    assert.equal(await warning.getByRole("code").textContent(), command);
    await alice.person.decide("Deny");
  });

  it("says that a relay has another key than the one given", async () => {
    await useRelay(alice, `${otherRelay.key}@${relay.host}`);
    await alice.person.decide("Approve");
    const settings = await relaySettings(alice);
    await exactly(settings, "Wrong key").waitFor();
    assert.match(await settings.locator(".caution").textContent(), /key/);
  });

  it("goes back to no relay", async () => {
    await alice.person.button("Stop using the relay", await relaySettings(alice)).click();
    const card = alice.person.card("If you approve");
    await card.waitFor();
    assert.equal(await card.locator(".caution").count(), 0);
    await alice.person.decide("Approve");
    const settings = await relaySettings(alice);
    await settings.getByText("No relay: direct connections only").waitFor();
    assert.equal(await settings.locator(".caution").count(), 0);
    await exactly(await alice.person.openHistory("Change of relay"), "Done").waitFor();
  });
});
