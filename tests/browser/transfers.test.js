import assert from "node:assert/strict";
import { createCipheriv } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { after, afterEach, before, describe, it } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { readFolder, sha256, writeFolder } from "../support/files.js";
import { Harness, pair } from "../support/harness.js";
import { until } from "../support/until.js";

/** Many times larger than the buffers between two nodes, even when it is compressed. */
const LARGE = createCipheriv("aes-128-ctr", Buffer.alloc(16), Buffer.alloc(16)).update(
  Buffer.alloc(120_000_000),
);
const TURN_MS = 150;

// Bob's agent offers what is in the project that he shares, which takes no card on his side.
describe("transfers", () => {
  const harness = new Harness();
  let alice;
  let bob;
  let shop;

  before(async () => {
    alice = await harness.computer("alice");
    bob = await harness.computer("bob");
    await pair(alice, bob, { trusted: true });
    shop = writeFolder(bob.node, "shop", { "dump.bin": LARGE });
    await bob.person.saveProject(shop, { alice: "Read" });
  });
  afterEach(() => {
    for (const { node } of [alice, bob]) node.program.resume();
    return harness.assertPagesClean();
  });
  after(() => harness.close());

  const received = () => join(alice.node.home, "received");

  /** Leaves Alice with a card, and both people in their Inbox. */
  async function offer(name) {
    const { id } = await bob.agent.call("offer_file", { path: join(shop, name) });
    await bob.person.goTo("Inbox");
    await alice.person.goTo("Inbox");
    await alice.person.card(name).waitFor();
    return id;
  }

  /**
   * Runs the two nodes alternately until the watcher's page shows some progress, and leaves the other node
   * suspended. One turn can only fill the buffers, so the transfer cannot finish early on a fast machine.
   */
  async function pauseMidTransfer(watcher, other) {
    bob.node.program.freeze();
    await alice.person.decide("Approve");
    alice.node.program.freeze();
    const moved = watcher.person.transfer("dump.bin").getByText(/^[1-9]\d?% · .* of 120 MB$/);
    await until("some progress on the page", async () => {
      watcher.node.program.freeze();
      other.node.program.resume();
      await sleep(TURN_MS);
      other.node.program.freeze();
      watcher.node.program.resume();
      await sleep(TURN_MS);
      return moved.isVisible();
    });
    return watcher.person.transfer("dump.bin");
  }

  it("shows progress to the receiver, whose Cancel leaves nothing behind", async () => {
    const id = await offer("dump.bin");
    const transfer = await pauseMidTransfer(alice, bob);
    await transfer.getByRole("progressbar", { name: "dump.bin from bob" }).waitFor();
    assert.match(await alice.person.press("Cancel", transfer), /cancelled/);
    await transfer.waitFor({ state: "detached" });

    bob.node.program.resume();
    await bob.agent.fileIn(id, "cancelled");
    await bob.person.page.locator(".notices").getByText("alice cancelled the transfer").waitFor();
    assert.deepEqual((await alice.agent.call("list_received_files")).files, []);
  });

  it("shows progress to the sender, who can cancel too", async () => {
    const id = await offer("dump.bin");
    const transfer = await pauseMidTransfer(bob, alice);
    await transfer.getByRole("progressbar", { name: "dump.bin to alice" }).waitFor();
    assert.match(await bob.person.press("Cancel", transfer), /cancelled/);

    alice.node.program.resume();
    await alice.agent.fileIn(id, "cancelled");
    await alice.person.transfer().waitFor({ state: "detached" });
    assert.deepEqual((await alice.agent.call("list_received_files")).files, []);
  });

  it("replaces the progress by a notice when the file is in", async () => {
    const id = await offer("dump.bin");
    const transfer = await pauseMidTransfer(alice, bob);
    bob.node.program.resume();
    const { path } = await alice.agent.fileIn(id, "done");
    assert.equal(sha256(readFileSync(path)), sha256(LARGE));
    await alice.person.page.locator(".notices").getByText("is in received/bob/ (120 MB, verified)").waitFor();
    assert.equal(await transfer.count(), 0);
  });

  it("lists each rename in History", async () => {
    writeFolder(bob.node, "shop/odd", { "09:30.log": "a", "CON.txt": "b", "draft.": "c", "🎉.md": "d" });
    const id = await offer("odd");
    await alice.person.decide("Approve");
    const { path } = await alice.agent.fileIn(id, "done");
    assert.deepEqual(readFolder(path), { "09_30.log": "a", "_CON.txt": "b", draft_: "c", "🎉.md": "d" });

    const row = await alice.person.openHistory("odd");
    const renames = row.getByRole("figure", { name: "Renamed on arrival" });
    await renames.waitFor();
    assert.deepEqual(await renames.getByRole("listitem").allTextContents(), [
      "09:30.log is now 09_30.log",
      "CON.txt is now _CON.txt",
      "draft. is now draft_",
    ]);
  });

  async function showsLimit({ person }, peer, text) {
    await person.goTo("Computers");
    await person.computer(peer).getByText(`Largest file: ${text}`).waitFor();
  }

  it("tells the peer of a raised limit, and leaves theirs alone", async () => {
    await showsLimit(bob, "alice", "200 MB, the limit on both computers.");
    assert.match(await alice.person.setLargestFile(5000), /Saved/);
    await showsLimit(alice, "bob", "200 MB, bob’s limit. You allow 5,000 MB.");
    await showsLimit(bob, "alice", "200 MB, your limit. alice allows 5,000 MB.");
    await bob.person.goTo("Inbox");
    await bob.person.page.getByText("alice raised its largest file").waitFor();
    await bob.person.goTo("Settings");
    assert.equal(await bob.person.page.getByLabel("Largest file (MB)").inputValue(), "200");
  });

  it("applies a lowered limit, and tells both people whose it is", async () => {
    await alice.person.setLargestFile(1.5);
    await showsLimit(bob, "alice", "1.5 MB, alice’s limit. You allow 200 MB.");
    const before = readdirSync(join(received(), "bob"));
    const { id } = await alice.agent.call("request_file", { path: "dump.bin" });
    await bob.person.goTo("Inbox");
    await bob.person.card("cannot be sent").getByText("over the limit of 1.5 MB").waitFor();
    await bob.person.decide("Approve", "cannot be sent");
    await alice.agent.fileIn(id, "failed");
    for (const [{ person }, whose] of [
      [alice, "this computer"],
      [bob, "alice"],
    ]) {
      await person.goTo("Inbox");
      await person.page.getByText(`over the limit of 1.5 MB that is set on ${whose}`).waitFor();
    }
    assert.deepEqual(readdirSync(join(received(), "bob")), before);
  });
});
