import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, afterEach, before, describe, it } from "node:test";
import { recover, shownCode, storeCode } from "../support/account.js";
import { Devices } from "../support/devices.js";
import { Harness } from "../support/harness.js";

const NOT_CONFIRMED = /nothing changed.*Lost your passkey\?/;

describe("passkeys, recovery and the passphrase", () => {
  const harness = new Harness();
  let node;
  let person;
  let page;
  let devices;
  let code;
  let megabytes = 100;

  before(async () => {
    ({ node, person } = await harness.computer("alice", { setUp: false }));
    ({ page } = person);
    devices = await Devices.of(page);
  });
  afterEach(() => harness.assertPagesClean());
  after(() => harness.close());

  const passkeys = () => page.getByRole("region", { name: "Passkeys" }).getByRole("listitem");
  const names = () => passkeys().locator("strong").allTextContents();
  const choices = () => page.getByRole("heading", { name: "No passkey on this computer?" });
  const refusal = () => page.getByRole("alert").filter({ hasText: /./ }).textContent();

  /** Does something that needs a touch, after a reload that clears any earlier error. */
  async function approveWith(device) {
    await devices.use(device);
    await page.reload();
    return person.setLargestFile(++megabytes);
  }

  /** Calls the node as the page would, but without the page's own validation. */
  const post = (path, body) =>
    page.evaluate(async (call) => (await import("/ui/shared/api.js")).post(...call), [path, body]);

  async function startAdding(name) {
    await person.button("Add a passkey").click();
    await page.getByLabel("Name of the new passkey").fill(name);
    await person.button("Continue").click();
    await person.button("Create the new passkey").waitFor();
  }

  async function changePassphrase(current, fresh, again = fresh) {
    await person.button("Change the passphrase").click();
    await page.getByLabel("Current passphrase").fill(current);
    await page.getByLabel("New passphrase").fill(fresh);
    await page.getByLabel("Type the new one again").fill(again);
    return person.press("Save the new passphrase");
  }

  it("explains the choices on a computer with no authenticator", async () => {
    await person.signIn(node.passphrase);
    await choices().waitFor();
    assert.match(
      await page.locator(".passkey-choices").getByRole("list").textContent(),
      /phone.*security key.*password manager/,
    );
  });

  it("explains them on another computer only once its prompt has failed", async () => {
    await devices.use("laptop");
    await devices.setVerified(false);
    await page.reload();
    await person.button("Set up passkey").waitFor();
    assert.equal(await choices().count(), 0);
    await person.button("Set up passkey").click();
    assert.match(await refusal(), /No passkey was made/);
    await choices().waitFor();
    await devices.setVerified(true);
  });

  it("shows the recovery code in every view until it is stored, and keeps it nowhere", async () => {
    await person.setUpPasskey();
    code = await shownCode(person).textContent();
    await person.goTo("Settings");
    await page.context().grantPermissions(["clipboard-read", "clipboard-write"]);
    await person.press("Copy the code");
    assert.equal(await page.evaluate(() => navigator.clipboard.readText()), code);
    const kept = await page.evaluate(async () => {
      const state = await (await import("/ui/shared/api.js")).get("/api/state");
      return JSON.stringify([{ ...localStorage }, { ...sessionStorage }, state]);
    });
    assert.ok(!kept.includes(code));
  });

  it("keeps reminding of a code that was never confirmed as stored, and offers a new one", async () => {
    await page.reload();
    await person.press("Make a new code");
    const confirmed = page.waitForResponse("**/api/recovery/confirm");
    const renewed = await storeCode(person);
    assert.notEqual(renewed, code);
    code = renewed;
    assert.ok(!(await page.content()).includes(code));
    await confirmed;
    await page.reload();
    await passkeys().waitFor();
    assert.equal(await person.button("Make a new code").count(), 0);
  });

  it("refuses to remove the last passkey", async () => {
    assert.ok(await person.button("Remove", passkeys()).isDisabled());
    const state = await page.evaluate(async () => (await import("/ui/shared/api.js")).get("/api/state"));
    const action = { type: "remove_passkey", id: state.passkeys[0].id };
    await assert.rejects(post("/api/touch/start", { action }), /last passkey/);
  });

  it("adds a passkey only after a touch, and only on another device", async () => {
    await assert.rejects(post("/api/passkey/start"), /passphrase alone cannot add another/);
    await startAdding("Phone");
    await assert.rejects(person.press("Create the new passkey"), /already has one of your passkeys/);
    await devices.use("phone");
    assert.match(await person.press("Create the new passkey"), /passkey is set up/);
    await passkeys().getByText("Phone").waitFor();
    assert.deepEqual(await names(), ["First passkey", "Phone"]);
    assert.equal(await shownCode(person).count(), 0);
    for (const device of ["phone", "laptop"]) assert.match(await approveWith(device), /largest file/i);
  });

  it("names a passkey, and shows the name as text", async () => {
    await person.button("Rename", passkeys().first()).click();
    await page.getByLabel("New name").fill("<b>Laptop</b>");
    await person.press("Save name");
    await passkeys().getByText("<b>Laptop</b>").waitFor();
    assert.deepEqual(await names(), ["<b>Laptop</b>", "Phone"]);
  });

  it("removes a passkey, which then approves nothing", async () => {
    await devices.use("phone");
    await person.button("Remove", passkeys().first()).click();
    assert.match(await person.press("Remove this passkey"), /Removed/);
    await passkeys().nth(1).waitFor({ state: "detached" });
    assert.deepEqual(await names(), ["Phone"]);
    await assert.rejects(approveWith("laptop"), NOT_CONFIRMED);
    assert.match(await approveWith("phone"), /largest file/i);
  });

  it("makes a new recovery code, and the earlier one stops working", async () => {
    const earlier = code;
    await person.button("New recovery code").click();
    await person.press("Make the code");
    code = await storeCode(person);
    assert.notEqual(code, earlier);
    await assert.rejects(recover(person, node.passphrase, earlier), /not this computer's recovery code/);
  });

  it("refuses recovery with the passphrase alone, or the code alone", async () => {
    const { passphrase } = node;
    await assert.rejects(post("/api/recovery/start", { passphrase }), /code/);
    await assert.rejects(recover(person, passphrase, " "), /32 letters and digits/);
    await assert.rejects(recover(person, passphrase, "0".repeat(32)), /not this computer's recovery code/);
    await assert.rejects(recover(person, "not the passphrase", code), /not the passphrase/);
    assert.deepEqual(await names(), ["Phone"]);
  });

  it("replaces the passkeys on recovery, once for each code", async () => {
    await devices.use("new phone");
    const typed = code.toLowerCase().replaceAll("-", " ");
    assert.match(await recover(person, node.passphrase, typed), /old ones and that code no longer work/);
    assert.notEqual(await storeCode(person), code);
    await assert.rejects(recover(person, node.passphrase, code), /A code works once/);
    assert.equal(await passkeys().count(), 1);
    await assert.rejects(approveWith("phone"), NOT_CONFIRMED);
    assert.match(await approveWith("new phone"), /largest file/i);
  });

  it("changes no passphrase without the current one, a good new one twice, and a touch", async () => {
    await assert.rejects(changePassphrase("not the passphrase", "a new passphrase"), /not the passphrase/);
    await assert.rejects(changePassphrase(node.passphrase, "a new passphrase", "a slip"), /differ/);
    await assert.rejects(changePassphrase(node.passphrase, "short"), /at least 8 characters/);
    await devices.setVerified(false);
    await assert.rejects(changePassphrase(node.passphrase, "a new passphrase"), NOT_CONFIRMED);
    await devices.setVerified(true);
  });

  it("changes the passphrase, signs other browsers out, and refuses the old one after a restart too", async () => {
    const old = node.passphrase;
    const other = await harness.person(node.url);
    await other.signIn(old);
    await other.link("Inbox").waitFor();

    node.passphrase = "पासफ़्रेज़ for Tuesday";
    assert.match(await changePassphrase(old, node.passphrase), /Changed the passphrase/);
    assert.equal(await page.locator("input[type=password]").count(), 0);
    await other.signIn(old);
    assert.match(await other.page.getByRole("alert").textContent(), /not the passphrase/);
    await other.signIn(node.passphrase);
    await other.link("Inbox").waitFor();
    assert.ok(await person.link("Inbox").isVisible());

    await node.stop();
    await node.start({ locked: true });
    await person.signIn(old);
    assert.match(await refusal(), /not the passphrase/);
    await person.signIn(node.passphrase);
    await person.link("Inbox").waitFor();
  });

  it("checks the audit log, and finds a line that was edited while the node ran", async () => {
    await person.goTo("Settings");
    assert.match(await person.press("Check the audit log"), /is intact: \d+ entries/);
    const log = join(node.home, "audit.jsonl");
    writeFileSync(log, readFileSync(log, "utf8").replace("passkey_removed", "passkey_renamed"));
    await assert.rejects(person.press("Check the audit log"), /not intact: line \d+ was edited/);
    await page.getByRole("heading", { name: "The audit log failed its integrity check" }).waitFor();
  });
});
