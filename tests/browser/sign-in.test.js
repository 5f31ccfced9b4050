import assert from "node:assert/strict";
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { after, afterEach, before, describe, it } from "node:test";
import { Harness } from "../support/harness.js";

describe("a person's first visit and later ones", () => {
  const harness = new Harness();
  let node;
  let person;
  let page;

  before(async () => {
    ({ node, person } = await harness.computer("alice", { setUp: false }));
    page = person.page;
  });
  afterEach(() => harness.assertPagesClean());
  after(() => harness.close());

  const token = () => page.evaluate(() => localStorage.getItem("drawbridge-token"));

  it("refuses a wrong passphrase", async () => {
    await person.signIn("not the passphrase");
    assert.match(await page.getByRole("alert").textContent(), /passphrase/i);
    assert.equal(await token(), null);
  });

  it("asks for a passkey before showing anything else", async () => {
    await person.signIn(node.passphrase);
    await person.button("Set up passkey").waitFor();
    assert.equal(await page.getByRole("link").count(), 0);

    await person.setUpPasskey();
    const links = await page.getByRole("navigation").getByRole("link").allTextContents();
    assert.deepEqual(links, ["Inbox", "Projects", "Computers", "History", "Brain", "Guard", "Settings"]);
    await page.getByText("No computer is paired yet").waitFor();
  });

  it("stays signed in across a reload, and shows this computer's name and key", async () => {
    await page.reload();
    await person.goTo("Computers");
    const { stdout } = await node.run("id");
    assert.deepEqual(await page.getByRole("definition").allTextContents(), ["alice", stdout.trim()]);
  });

  it("ends the sign-in on the node when signing out", async () => {
    const headers = { Authorization: `Bearer ${await token()}` };
    const stateStatus = () =>
      page.evaluate(async (init) => (await fetch("/api/state", init)).status, { headers });
    assert.equal(await stateStatus(), 200);
    await person.button("Sign out").click();
    await page.getByLabel("Passphrase").waitFor();
    assert.equal(await token(), null);
    assert.equal(await stateStatus(), 401);
  });

  it("shows the last change at the next sign-in, with no alarm", async () => {
    await person.signIn(node.passphrase);
    assert.match(await page.getByRole("contentinfo").textContent(), /^Last change: .*passkey/i);
    assert.equal(await page.getByRole("status").textContent(), "");
  });

  it("says when the node is not running, and recovers without a reload", async () => {
    const notRunning = page.getByRole("heading", { name: "Drawbridge is not running" });
    await node.stop();
    await notRunning.waitFor();
    assert.match(await page.title(), /^Not running/);

    await node.start();
    await person.signIn(node.passphrase);
    await person.link("Inbox").waitFor();
    assert.equal(await page.getByRole("alert").filter({ hasText: "audit log" }).count(), 0);
  });

  it("warns when a line of the audit log was removed, until a touch starts a new log", async () => {
    await node.stop();
    const log = join(node.home, "audit.jsonl");
    const lines = (await readFile(log, "utf8")).split("\n");
    await writeFile(log, lines.slice(1).join("\n"));
    await node.start();
    await person.signIn(node.passphrase);
    assert.match(await page.getByRole("alert").first().textContent(), /audit log failed its integrity check/);
    assert.match(await person.press("Start a new log"), /Started a new audit log/);
    await page.getByText("failed its integrity check").waitFor({ state: "hidden" });
    assert.equal((await node.run("audit")).code, 0);
  });
});
