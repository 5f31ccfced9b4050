import assert from "node:assert/strict";
import { rmSync } from "node:fs";
import { join } from "node:path";
import { after, afterEach, before, describe, it } from "node:test";
import { writeFolder, writeRepository } from "../support/files.js";
import { Harness, pair } from "../support/harness.js";
import { events, ScriptedClaude } from "../support/scripted-agent.js";

const MARKUP = "<img src=x onerror=alert(1)>";

describe("a preset client, from the page", () => {
  const harness = new Harness();
  let alice;
  let bob;
  let person;
  let page;
  let claude;

  before(async () => {
    alice = await harness.computer("alice");
    bob = await harness.computer("bob");
    await pair(alice, bob);
    await bob.person.setRules("alice", { Sending: "Automatic" });
    ({ person } = alice);
    ({ page } = person);
    claude = new ScriptedClaude(alice.node);
  });
  afterEach(() => harness.assertPagesClean());
  after(() => harness.close());

  const pick = (name) => person.waking().getByRole("radio", { name }).check();
  const plan = () => person.card().getByRole("figure", { name: "How it will run" }).textContent();

  async function approveQuestion(question) {
    const { id } = await bob.agent.call("ask_peer", { question, wait_seconds: 0 });
    await person.decide("Approve", question);
    return id;
  }

  async function requestTask(task) {
    const { id } = await bob.agent.call("request_task", { task, wait_seconds: 0 });
    await person.goTo("Inbox");
    return id;
  }

  it("says that a client is missing or too old, and checks again", async () => {
    claude.install("2.0.14");
    await person.goTo("Settings");
    await pick("Codex");
    await page.getByText("Codex was not found. Install it").waitFor();
    await page.getByText("Not installed").first().waitFor();
    await pick("Claude Code");
    await page.getByText("Claude Code 2.0.14 is too old to be confined").waitFor();

    claude.install("2.1.358");
    await person.button("Check again").click();
    await page.getByText("Version 2.1.358").waitFor();
    assert.equal(await page.getByText("This agent cannot be woken").count(), 0);
  });

  it("tells both people when the saved client has become too old", async () => {
    const shop = writeRepository(alice.node, "shop", { "greeting.txt": "Hello\n" });
    await person.saveProject(shop, { bob: "Read and tasks" });
    await person.setWaking(claude);
    await page.getByText("Version 2.1.358").waitFor();
    claude.install("2.0.14");
    await bob.agent.replyIn(await approveQuestion("Is the shop open?"), "failed");
    await page.locator(".notices").getByText("too old to be confined").waitFor();
    await (await bob.person.openHistory("shop open")).getByText("too old to be confined").waitFor();
    await person.goTo("Settings");
    await page.getByText("2.0.14, not usable").waitFor();
    claude.install("2.1.358");
  });

  it("shows a spent quota as a failure, with the client's words on this page only", async () => {
    claude.onRun(events.outOfQuota(`Resets at five ${MARKUP}`));
    await bob.agent.replyIn(await approveQuestion("Is the build green?"), "failed");
    const run = (await person.openHistory("build green")).locator(".run");
    await run.getByText("Failed", { exact: true }).waitFor();
    await run.getByRole("listitem").getByText(`Resets at five ${MARKUP}`).waitFor();
    const row = await bob.person.openHistory("build green");
    await row.getByText("has used up its quota").waitFor();
    assert.doesNotMatch(await row.textContent(), /Resets at five/);
  });

  it("does not promise on a task's card what its tools or its client can get around", async () => {
    await requestTask("Count the products.");
    assert.match(
      await plan(),
      /Wakes Claude Code in a sandboxWrites.*CommandsNot allowedInternetNot allowed/,
    );
    await person.setRules("bob", { Tools: "All its tools" });
    claude.install("0.177.3");
    await person.setWaking({ ...claude, label: "Codex", command: "~/bin/claude" });
    await person.goTo("Inbox");
    assert.match(await plan(), /Wakes Codex.*Codex can always run commands.*Only through your MCP servers/);
    await person.decide("Deny");
    await person.setRules("bob", { Tools: "Files only", Sending: "Automatic" });
    claude.install("2.1.358");
    await person.setWaking(claude);
  });

  it("warns on a task's card, before it is approved, that the agent has no login", async () => {
    rmSync(join(alice.node.env.HOME, ".claude/.credentials.json"));
    await requestTask("Count the orders.");
    await person.card().getByText("cannot be woken now. Claude Code is not logged in").waitFor();
    await person.decide("Deny");
    writeFolder(alice.node, ".claude", { ".credentials.json": "{}" });
  });

  it("shows what it did, and the receipt's commands and file names, as text", async () => {
    claude.onRun(
      events.said("Looking."),
      events.used("Read", { file_path: "../diary" }, "Permission denied.", { refused: true }),
      events.ran(`echo '${MARKUP}'\r# \u202edesrever`, "\u001b[31mred"),
      `echo Hi > '${MARKUP}\ntxt'`,
      events.ended("Finished."),
    );
    await requestTask("Add a sample.");
    await person.decide("Approve");
    const command = `echo '${MARKUP}'U+000D# U+202Edesrever`;
    const run = (await person.openHistory(/Task from bob.*Add a sample/)).locator(".run");
    await run.getByText("Ended").waitFor();
    assert.deepEqual(await run.getByRole("listitem").allTextContents(), [
      "SaidLooking.",
      'DidRead {"file_path":"../diary"}',
      "WarningPermission denied.",
      `Did$ ${command}`,
      "GotU+001B[31mred",
    ]);

    const result = await bob.person.openHistory("Add a sample.");
    await result.getByText("Signature verified").waitFor();
    const commands = result.getByRole("figure", { name: "Commands that ran" }).getByRole("listitem");
    assert.deepEqual(await commands.allTextContents(), [command]);
    const files = result.getByRole("figure", { name: "Files changed" });
    assert.deepEqual(await files.locator(".file-name").allTextContents(), [`"${MARKUP}\\012txt"`]);
    for (const { page } of [person, bob.person]) assert.equal(await page.locator("main img").count(), 0);
  });
});
