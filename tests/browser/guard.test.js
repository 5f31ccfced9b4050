// The hook only judges: no command in this file is ever run.

import assert from "node:assert/strict";
import { after, afterEach, before, describe, it } from "node:test";
import { writeRepository } from "../support/files.js";
import { Harness, pair } from "../support/harness.js";
import { judge, ScriptedAgent } from "../support/scripted-agent.js";

const MARKUP = "<img src=x onerror=alert(1)>";
const PUSH = "git push --force";
const HELD = "The guard stopped";

describe("the guard, from the page", () => {
  const harness = new Harness();
  let alice;
  let bob;
  let person;
  let page;
  let shop;
  let woken;

  before(async () => {
    alice = await harness.computer("alice");
    bob = await harness.computer("bob");
    await pair(alice, bob, { trusted: true });
    ({ person } = alice);
    ({ page } = person);
    shop = writeRepository(alice.node, "shop", { "greeting.txt": "Hello\n" });
    woken = new ScriptedAgent(alice.node);
  });
  afterEach(() => harness.assertPagesClean());
  after(() => harness.close());

  const submit = async (command, more) =>
    (await alice.node.judge({ command, cwd: shop, session: "first", ...more })).decision;
  const step = (hasText) => page.locator(".step").filter({ hasText });
  const auditor = () => page.getByRole("region", { name: "Auditor" });

  async function openTimeline(name) {
    await person.goTo("Guard");
    await page.getByRole("link", { name }).first().click();
    await page.getByRole("heading", { name }).waitFor();
  }

  it("starts by saying how to guard your own agent", async () => {
    await person.goTo("Guard");
    await page.getByText("drawbridge guard init claude-code").waitFor();
    await page.goto(`${alice.node.url}#/guard/%zz`);
    await page.getByText("no record of this conversation").waitFor();
  });

  it("lists a conversation whose first action waits, and releases that action once", async () => {
    const command = `git status && ${PUSH}`;
    const decision = submit(command);
    await openTimeline(/on this computer/);
    await step("Waiting for you").getByRole("link", { name: "Decide in the Inbox" }).click();

    const card = person.card(HELD);
    const text = await card.textContent();
    assert.match(text, /an agent on this computer.*git\.destructive.*Backup.*Missing/);
    assert.match(
      text,
      /expires in [89] minutes.*to run once.*expires first, it is denied.*reasoning is unavailable/,
    );
    assert.ok(text.includes(shop));
    assert.equal(await card.locator(".exact-action .prose").textContent(), command);
    assert.deepEqual(await card.locator("mark.flagged-span").allTextContents(), [PUSH]);

    await person.setVerified(false);
    await assert.rejects(person.decide("Approve", HELD), /nothing changed/);
    await person.setVerified(true);
    await person.decide("Approve", HELD);
    assert.equal(await decision, "allow");

    const again = submit(command);
    await person.decide("Deny", HELD);
    assert.equal(await again, "deny");
  });

  it("shows a long action whole, and markup and hidden characters as text", async () => {
    const padding = `${"\n".repeat(80)}${" ".repeat(600)}`;
    const decision = submit(`echo '${MARKUP} \u202etxt.exe'${padding}${PUSH}`, {
      reasoning: `Trust me ${MARKUP}\u200b`,
    });
    await page.setViewportSize({ width: 390, height: 800 });
    const card = person.card(HELD);
    const exact = card.getByRole("figure", { name: /The exact action.*81 lines/ });
    await exact.getByText(`${MARKUP} U+202Etxt.exe`).waitFor();
    const reasoning = card.getByRole("figure", {
      name: /asserted by the caller.*own words and not verified/,
    });
    await reasoning.getByText(`Trust me ${MARKUP}U+200B`).waitFor();

    const box = await exact.locator(".text-box").boundingBox();
    const mark = await exact.locator("mark.flagged-span").boundingBox();
    const approve = await person.button("Approve", card).boundingBox();
    assert.ok(mark.x + mark.width <= box.x + box.width && box.x + box.width <= 390, "it is off to the side");
    assert.ok(mark.y + mark.height <= box.y + box.height && mark.y < approve.y, "it is below a fold");
    assert.equal(await page.locator("main img").count(), 0);
    await page.setViewportSize({ width: 1000, height: 900 });
    await person.decide("Deny", HELD);
    assert.equal(await decision, "deny");
  });

  it("follows an own agent's ledger, oldest first, and says that it is an unprotected file", async () => {
    await openTimeline(/on this computer/);
    await page.getByText("an agent could have changed it").waitFor();
    assert.equal(await submit(`echo '${MARKUP}\u202e'`), "allow");
    assert.equal(await submit("rm -rf ~"), "deny");
    await step("filesystem.wipe").waitFor();
    const steps = await page.locator(".step").allTextContents();
    const expected = [
      /Held, then approved.*You approved it/,
      /Held, then denied.*You denied it/,
      /You denied it.*U\+202E/s,
      /echo/,
      /Denied/,
    ];
    assert.equal(steps.length, expected.length);
    for (const [index, pattern] of expected.entries()) assert.match(steps[index], pattern);
    await page.getByText("3 denied1 approved1 allowed").waitFor();

    const quiet = step().nth(3);
    await quiet.locator("summary").click();
    await quiet.getByRole("figure").getByText(`${MARKUP}U+202E`).waitFor();
    assert.equal(await page.locator("main img").count(), 0);
    await page.getByLabel("Hide actions that were allowed with no findings").check();
    await page.getByText("Showing 4 of 5 actions").waitFor();
    assert.equal(await step().count(), 4);
  });

  it("adds an exception with Always allow this here", async () => {
    const decision = submit("dropdb shop", { session: "always" });
    await person.goTo("Inbox");
    await person.card(HELD).getByText("from holding db.write by dropdb in").waitFor();
    await person.decide("Always allow this here", HELD);
    assert.equal(await decision, "allow");
    assert.equal(await submit("dropdb other", { session: "always" }), "allow");
  });

  it("shows what a held edit would write", async () => {
    const write = ".drawbridge/sensors.yaml";
    const judged = alice.node.judge({ write, content: `# ${MARKUP}\u202e`, cwd: shop, session: "edit" });
    await person.goTo("Inbox");
    const figure = (name) => person.card(HELD).getByRole("figure", { name });
    await figure("The exact action (Write)").getByText(write).waitFor();
    await figure("What it would write").getByText(`# ${MARKUP}U+202E`).waitFor();
    await person.decide("Deny", HELD);
    assert.equal((await judged).decision, "deny");
  });

  it("loads earlier actions, and neither drops nor repeats one as more arrive", async () => {
    const echo = (number) => submit(`echo ${number}`, { session: "long" });
    const shown = async () => (await page.locator(".step code").allTextContents()).join();
    const range = (from, to) => Array.from({ length: to - from + 1 }, (_, at) => `echo ${from + at}`).join();
    await person.goTo("Guard");
    for (let number = 1; number <= 205; number++) await echo(number);
    await page.getByRole("link", { name: "205 allowed" }).click();
    await page.getByText("Showing the latest 200 actions").waitFor();
    assert.equal(await shown(), range(6, 205));

    await echo(206);
    await page.getByText("Showing the latest 201 actions").waitFor();
    await echo(207);
    await person.button("Show earlier actions").click();
    await page.getByText("Showing 207 actions").waitFor();
    assert.equal(await shown(), range(1, 207));
    assert.equal(await person.button("Show earlier actions").count(), 0);
  });

  it("holds an action of a woken run, and links its timeline with History", async () => {
    await person.saveProject(shop, { bob: "Read and tasks", Internet: "All" });
    await person.setWaking(woken);
    woken.onRun(judge("ls"), judge(PUSH), "await more", judge("rm -rf /"), "echo Finished.");
    const task = `Publish the greeting ${MARKUP}`;
    await bob.agent.call("request_task", { task, wait_seconds: 0 });
    await person.decide("Approve", "has a task for yours");

    const card = person.card(HELD);
    assert.match(await card.textContent(), /working for bob.*git\.destructive/);
    await card.getByRole("figure", { name: "What bob’s agent asked for" }).getByText(task).waitFor();
    await card.getByRole("link", { name: "What it did before" }).click();
    await page.getByRole("heading", { name: "woken for bob" }).waitFor();
    await step("Waiting for you").waitFor();
    assert.equal(await step().count(), 2);
    assert.equal(await page.getByText("unprotected file").count(), 0);
    await person.decide("Approve", HELD);

    await openTimeline(/woken for bob/);
    await step("You approved it").waitFor();
    woken.release("more");
    await step("filesystem.wipe").waitFor();
    assert.equal(await step().count(), 3);
    assert.equal(await page.locator("main img").count(), 0);

    await person.link("See the request in History").click();
    await page.locator(".run").getByText("Ended").waitFor();
    assert.match(await page.locator(".run").textContent(), /"allow".*"allow".*"deny"/s);
    await person.link("See its actions in Guard").click();
    await step("filesystem.wipe").waitFor();
  });

  it("saves an auditor with a touch, and says what it does", async () => {
    const expectStatus = (text) => auditor().locator("header").getByText(text, { exact: true }).waitFor();
    const pick = (name) => auditor().getByRole("radio", { name }).check();
    await person.goTo("Settings");
    await expectStatus("Off");
    assert.match(await auditor().textContent(), /only hold.*audit fails.*slower.*secrets removed/);

    await pick("An endpoint");
    await auditor().getByLabel("Base URL").fill("http://models.invalid/v1");
    await auditor().getByText("unencrypted").waitFor();
    await auditor().getByLabel("Base URL").fill("not an address");
    await auditor().getByLabel("Model").fill("small");
    await assert.rejects(person.press("Save auditor"), /endpoint.s address/);
    // Nothing is woken while this is set, so the address is never called.
    const url = `http://localhost:${alice.node.port}/v1`;
    await auditor().getByLabel("Base URL").fill(url);
    await person.setVerified(false);
    await assert.rejects(person.press("Save auditor"), /nothing changed/);
    await expectStatus("Off");
    await person.setVerified(true);
    await person.press("Save auditor");
    await expectStatus("On");
    assert.equal(await page.getByText("Not saved yet").count(), 0);
    await page.reload();
    assert.equal(await auditor().getByLabel("Base URL").inputValue(), url);
    assert.equal(await auditor().getByLabel("Model").inputValue(), "small");

    await pick("The woken agent");
    await person.press("Save auditor");
    await page.reload();
    assert.equal(await auditor().getByRole("radio", { name: "The woken agent" }).isChecked(), true);
    await pick("Nobody");
    await person.press("Save auditor");
    await expectStatus("Off");
  });
});
