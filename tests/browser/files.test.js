import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { after, afterEach, before, describe, it } from "node:test";
import { readFolder, sha256, writeFolder } from "../support/files.js";
import { Harness, pair } from "../support/harness.js";

const LOG = "09:00 started\n09:01 checkout timed out\n".repeat(300);
const SITE = { ".gitignore": "build/\n*.tmp\n", "index.html": "Welcome\n", "src/main.js": "start();\n" };
const IGNORED = { "build/bundle.js": "bundled();\n", "notes.tmp": "Later\n" };
const FLAGGED = { "src/database.yml": "# Staging\nurl: postgres://app:k9Lm2xQp@db/shop\n" };

// Both trust the other's questions, and leave Files on "Ask me". Alice asks, and Bob has the files.
describe("cards about files", () => {
  const harness = new Harness();
  let alice;
  let bob;
  let shop;
  let unsharedFolder;

  before(async () => {
    alice = await harness.computer("alice");
    bob = await harness.computer("bob");
    await pair(alice, bob, { trusted: true });
    shop = writeFolder(bob.node, "shop", { "logs/app.log": LOG, "logs/old.log": "Nothing happened.\n" });
    writeFolder(bob.node, "shop/site", { ...SITE, ...IGNORED, ...FLAGGED });
    unsharedFolder = writeFolder(bob.node, "desk", { "plan.txt": "Ship on Friday.\n" });
    await bob.person.saveProject(shop, { alice: "Read" });
  });
  afterEach(() => harness.assertPagesClean());
  after(() => harness.close());

  const figure = (within, name) => within.getByRole("figure", { name, includeHidden: true });
  const namesIn = (within, name) => figure(within, name).locator("li .file-name").allTextContents();

  /** Alice's agent asks, and Bob looks at his Inbox. */
  async function request(path, reason) {
    const { id } = await alice.agent.call("request_file", { path, reason });
    await bob.person.goTo("Inbox");
    return id;
  }

  it("shows a file's name, size and start, and sends it on approval", async () => {
    const id = await request("logs/app.log", "To see why checkout hangs.");
    const card = bob.person.card("app.log");
    await card.getByText("11.7 kB").waitFor();
    await card.getByText(join(shop, "logs/app.log")).waitFor();
    await card.getByText("To see why checkout hangs.").waitFor();
    assert.match(await figure(card, "Start of app.log").textContent(), /09:01 checkout timed out/);
    await alice.agent.fileIn(id, "waiting_for_them");

    await bob.person.decide("Approve");
    const arrived = await alice.agent.fileIn(id, "done");
    assert.equal(arrived.path, join(alice.node.home, "received/bob/app.log"));
    assert.equal(readFileSync(arrived.path, "utf8"), LOG);
    assert.equal(arrived.sha256, sha256(LOG));

    const row = await alice.person.openHistory("app.log");
    await row.getByText(arrived.path).waitFor();
    await row.getByText(arrived.sha256).waitFor();
  });

  it("sends nothing when the file is denied", async () => {
    const id = await request("logs/old.log");
    await bob.person.decide("Deny", "old.log");
    await alice.agent.fileIn(id, "denied");
    assert.deepEqual(Object.keys(readFolder(join(alice.node.home, "received"))), ["bob/app.log"]);
  });

  it("leaves a folder's flagged file out with one click, and its ignored ones unasked", async () => {
    const id = await request("site");
    const card = bob.person.card("site/");
    await figure(card, "Flagged files").getByText("Line 2").waitFor();
    assert.match(await card.textContent(), /including 1 flagged file.*removed only from this list/);
    assert.deepEqual(await namesIn(card, "Flagged files"), ["src/database.yml"]);
    assert.deepEqual(await namesIn(card, "Left out"), ["build", "notes.tmp"]);

    await bob.person.button("Leave out flagged files").click();
    await bob.person.button("Include flagged files").waitFor();
    assert.deepEqual(await namesIn(card, "Left out"), ["src/database.yml", "build", "notes.tmp"]);
    assert.deepEqual(await namesIn(card, "In this folder"), [
      ".gitignore",
      "index.html",
      "src/",
      "src/main.js",
    ]);
    assert.equal(await card.locator("header").getByText("Flagged").count(), 0);

    await bob.person.decide("Approve");
    assert.deepEqual(readFolder((await alice.agent.fileIn(id, "done")).path), SITE);
  });

  it("includes the ignored files on request, and keeps the other choice", async () => {
    const id = await request("shop/site");
    await bob.person.button("Leave out flagged files").click();
    await bob.person.button("Include flagged files").waitFor();
    await bob.person.button("Include ignored files").click();
    await bob.person.button("Leave out ignored files").waitFor();
    assert.deepEqual(await namesIn(bob.person.card(), "Left out"), ["src/database.yml"]);

    await bob.person.decide("Approve");
    const { path } = await alice.agent.fileIn(id, "done");
    assert.equal(basename(path), "site (2)");
    assert.deepEqual(readFolder(path), { ...SITE, ...IGNORED });
  });

  it("answers a request that names nothing with a file picked on the card", async () => {
    const { person } = bob;
    const id = await request("the log from last week");
    const card = person.card("the log from last week");
    await card.getByText("Pick a file or folder yourself").click();
    await figure(card, "Shared with alice").getByText("shop/site/index.html").waitFor();
    await card.getByLabel("Search the shared folders").fill("*.log");
    await person.button("Search", card).click();
    await figure(card, "Matches").waitFor();
    assert.deepEqual(await namesIn(card, "Matches"), ["shop/logs/app.log", "shop/logs/old.log"]);

    await person.button("Pick", card.getByRole("listitem").filter({ hasText: "old.log" })).click();
    await card.getByText("Nothing happened.").waitFor();
    await alice.agent.fileIn(id, "waiting_for_them");
    await person.decide("Approve");
    assert.equal((await alice.agent.fileIn(id, "done")).sha256, sha256("Nothing happened.\n"));
  });

  it("still takes a typed path once such a request has gone to the agent", async () => {
    const { person } = bob;
    const id = await request("../desk/plan.txt");
    await person.decide("Approve", "../desk/plan.txt");
    const waiting = person.transfer("../desk/plan.txt");
    await waiting.getByText("Pick a file or folder yourself").click();
    await figure(waiting, "Shared with alice").waitFor();
    await waiting.getByLabel("Or type a full path").fill("~/desk/plans.txt");
    await person.button("Use this path").click();
    await waiting.getByRole("alert").getByText("no readable file or folder").waitFor();

    await waiting.getByLabel("Or type a full path").fill("~/desk/plan.txt");
    await person.button("Use this path").click();
    await person.card("Outside your shared folders").getByText("Ship on Friday.").waitFor();
    await person.decide("Deny");
    await alice.agent.fileIn(id, "denied");
  });

  it("shows in History the words that answered a file request", async () => {
    const id = await request("the budget");
    await bob.person.decide("Approve", "the budget");
    await bob.agent.call("reply_to_peer", { id, answer: "Finance keeps that one." });
    const row = await alice.person.openHistory("the budget");
    await figure(row, "Answer").getByText("Finance keeps that one.").waitFor();
    const captions = await row.locator("figcaption").allTextContents();
    assert.deepEqual(captions, ["Path, asked for by your agent", "Answer"]);
  });

  it("shows a card for an offer from outside the shared folders, and stores it only once it is accepted", async () => {
    const offer = { path: join(unsharedFolder, "plan.txt"), note: "For Monday's call." };
    const { id } = await bob.agent.call("offer_file", offer);
    await bob.person.goTo("Inbox");
    await bob.person.card("plan.txt").getByText("Outside your shared folders").waitFor();
    await alice.person.goTo("Inbox");
    assert.equal(await alice.person.card().count(), 0);
    await bob.person.decide("Approve");

    const card = alice.person.card("you did not ask for");
    for (const text of ["plan.txt", "16 bytes", offer.note]) await card.getByText(text).waitFor();
    await bob.person.transfer("plan.txt").getByText("to accept it").waitFor();
    assert.equal(readFolder(join(alice.node.home, "received"))["bob/plan.txt"], undefined);

    await alice.person.decide("Approve");
    await bob.agent.fileIn(id, "done");
    assert.equal(readFolder(join(alice.node.home, "received"))["bob/plan.txt"], "Ship on Friday.\n");
  });

  it("shows the names in a listing before they go", async () => {
    const { id } = await alice.agent.call("list_peer_files", { path: "logs" });
    await bob.person.goTo("Inbox");
    const card = bob.person.card("asks to list your shared folders");
    await figure(card, "Names").getByText("11.7 kB").waitFor();
    const shown = await namesIn(card, "Names");
    assert.deepEqual(shown, ["shop/logs/app.log", "shop/logs/old.log"]);

    await bob.person.decide("Approve");
    const { files } = (await alice.agent.replyIn(id, "done")).untrusted_from_other_agent;
    assert.deepEqual(
      files.map(({ path }) => path),
      shown,
    );
  });

  it("keeps markup and direction changes in names, previews and notes as text", async () => {
    const markup = "<img src=x onerror=alert(1)>";
    const path = writeFolder(bob.node, `desk/${markup}`, {
      "<b>page.html": "<script>alert(2)</script>\u202e<h1>Hello</h1>",
      "invoice\u202efdp.exe": "",
      "one\ntwo.txt": "",
    });
    const names = ["<b>page.html", "invoiceU+202Efdp.exe", "oneU+000Atwo.txt"];
    const { id } = await bob.agent.call("offer_file", {
      path,
      note: `${markup} <a href="/ui">Open\u2067</a>`,
    });

    async function assertOnlyText(view) {
      await figure(view, "In this folder").waitFor();
      assert.equal(await view.locator(".file-title").textContent(), `${markup}/`);
      assert.deepEqual(await namesIn(view, "In this folder"), names);
      await figure(view, "Note").getByText(`${markup} <a href="/ui">OpenU+2067</a>`).waitFor();
      assert.equal(await view.locator("img, script, a, b, h1").count(), 0);
      assert.doesNotMatch(await view.textContent(), /[\u202e\u2067]/);
    }

    await bob.person.goTo("Inbox");
    await assertOnlyText(bob.person.card());
    await bob.person.card().getByText("<script>alert(2)</script>U+202E<h1>Hello</h1>").waitFor();
    await bob.person.decide("Approve");
    await alice.person.goTo("Inbox");
    await assertOnlyText(alice.person.card());
    await alice.person.decide("Approve");

    const arrived = await alice.agent.fileIn(id, "done");
    assert.equal(dirname(arrived.path), join(alice.node.home, "received/bob"));
    const row = await alice.person.openHistory(markup);
    await row.getByText(arrived.path).waitFor();
    await assertOnlyText(row);
  });

  it("has a card for the agent's own requests when Sending is Ask me", async () => {
    await alice.person.setRules("bob", { Sending: "Ask me" });
    await alice.agent.call("request_file", { path: "logs/app.log", reason: "Once more." });
    await alice.agent.call("list_peer_files", { pattern: "*.log" });
    await alice.person.decide("Deny", /wants to ask bob for a file.*logs\/app\.log.*Once more/);
    await alice.person.decide("Deny", /wants to search bob’s shared folders.*\*\.log/);
    assert.equal(await bob.person.card().count(), 0);
  });
});
