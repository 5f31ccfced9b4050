import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, afterEach, before, describe, it } from "node:test";
import { writeRepository } from "../support/files.js";
import { Harness, pair } from "../support/harness.js";
import { ScriptedAgent } from "../support/scripted-agent.js";

const MARKUP = "<img src=x onerror=alert(1)>";
const PATCH = "Apply the changes from bob’s task?";

describe("tasks, from the page", () => {
  const harness = new Harness();
  let alice;
  let bob;
  let person;
  let woken;
  let shop;

  before(async () => {
    alice = await harness.computer("alice");
    bob = await harness.computer("bob");
    await pair(alice, bob);
    ({ person } = alice);
    woken = new ScriptedAgent(alice.node);
    shop = writeRepository(alice.node, "shop", { "greeting.txt": "Hello\n" });
  });
  afterEach(() => harness.assertPagesClean());
  after(() => harness.close());

  const greeting = () => readFileSync(join(shop, "greeting.txt"), "utf8");

  /** Returns once the task has left bob's computer. */
  async function request(task) {
    const { id } = await bob.agent.call("request_task", { task, wait_seconds: 0 });
    await bob.person.goTo("Inbox");
    assert.match(await bob.person.card(task).textContent(), /give alice a task.*no further approval/);
    await bob.person.decide("Approve", task);
    await person.goTo("Inbox");
    return id;
  }

  /** Has the woken agent do a task whose patch stays here, and returns the card of that patch. */
  const patchFrom = (task, ...script) => patchWith({ "Send the patch back to bob": false }, task, ...script);

  /** The same, with some choices on the task's card. */
  async function patchWith(choices, task, ...script) {
    woken.onRun(...script, "echo Finished.");
    await request(task);
    await person.fill(person.card(task), choices);
    await person.decide("Approve", "has a task for yours");
    const card = person.card(PATCH);
    await card.locator(".diff").waitFor();
    return card;
  }

  it("gives a task to the person’s own agent, shows cards only for what is flagged, and keeps the thread", async () => {
    const id = await request("Tidy the changelog.");
    assert.match(await person.card().textContent(), /Your own agent.*no further approval/);
    await person.decide("Approve");
    await alice.agent.call("check_inbox", { wait_seconds: 5 });
    const row = await bob.person.openHistory("Task to alice");

    await alice.agent.call("update_task", { id, note: `Started on ${MARKUP}` });
    await row.getByText(`Started on ${MARKUP}`).waitFor();
    await alice.agent.call("update_task", { id, note: "Using postgres://app:k9Lm2xQp@db/shop." });
    const note = person.card("a note on their task");
    assert.match(await note.textContent(), /Flagged.*drops only this note.*Tidy the changelog/);
    assert.deepEqual(await note.locator("mark.flagged-span").allTextContents(), ["k9Lm2xQp"]);
    await person.decide("Deny");

    await alice.agent.call("complete_task", { id, status: "needs_input", summary: "Keep the old entries?" });
    await row.getByText("Needs a reply").waitFor();
    await bob.agent.call("reply_to_task", { id, answer: "Yes, all of them." });
    await alice.agent.call("check_inbox", { wait_seconds: 5 });
    await alice.agent.call("complete_task", { id, status: "done", summary: "Tidied." });
    await row.getByText("Signature verified").waitFor();
    assert.deepEqual(await row.locator(".prose").allTextContents(), [
      "Tidy the changelog.",
      `Started on ${MARKUP}`,
      "Keep the old entries?",
      "Yes, all of them.",
      "Tidied.",
    ]);
    assert.match(await row.textContent(), /FilesNot observed/);
    assert.equal(await bob.person.page.locator("main img").count(), 0);
  });

  it("says on a waiting card how the task will run, as the settings change", async () => {
    await request("Count the products.");
    await person.card("Your own agent").waitFor();
    await person.saveProject(shop, { bob: "Read and tasks", "Tasks may run commands": true });
    await person.setWaking(woken);
    await person.goTo("Inbox");
    const plan = await person.card().getByRole("figure", { name: "How it will run" }).textContent();
    assert.match(
      plan,
      /Wakes your command.*its own copy of \S+\/shop.*CommandsAllowedInternetOff, but not enforced/,
    );
    await person.decide("Deny");
  });

  it("shows a task's patch, and applies it only on a touch", async () => {
    const card = await patchFrom("Greet in French.", "echo Bonjour > greeting.txt");
    assert.deepEqual(await card.locator(".diff-row:is(.added, .removed)").allTextContents(), [
      "-Hello",
      "+Bonjour",
    ]);
    assert.doesNotMatch(await card.textContent(), /Flagged/);
    assert.match(await card.textContent(), /reported the task as done.*Finished\./);

    await person.setVerified(false);
    await assert.rejects(person.press("Apply", card), /nothing changed/);
    assert.equal(greeting(), "Hello\n");
    await person.setVerified(true);
    await person.page.reload();
    await person.decide("Apply", PATCH);
    await person.page
      .locator(".notices .good")
      .getByText(/applied/i)
      .waitFor();
    assert.equal(greeting(), "Bonjour\n");
    await (await person.openHistory("Patch from bob")).getByText("Applied", { exact: true }).waitFor();
  });

  it("says that a binary file has changed, though it has no lines to show", async () => {
    const card = await patchFrom("Draw a logo.", String.raw`printf 'PNG\0\1' > logo.png`);
    await card.getByText("Binary", { exact: true }).waitFor();
    await card.getByText("Its content is not text").waitFor();
    await person.decide("Discard", PATCH);
  });

  it("gives the asker a receipt to read, and to verify offline", async () => {
    const row = await bob.person.openHistory("Greet in French.");
    const files = row.getByRole("figure", { name: "Files changed" });
    assert.match(await files.textContent(), /greeting\.txt.*Modified/);
    assert.match(await row.textContent(), /Base[0-9a-f]{7}TestsDrawbridge ran none.*CommandsNot observed/);
    assert.doesNotMatch(await row.textContent(), /drawbridge apply/);
    const downloading = bob.person.page.waitForEvent("download");
    await bob.person.button("Download receipt", row).click();
    const file = join(bob.node.env.HOME, "receipt.json");
    await (await downloading).saveAs(file);

    const saved = JSON.parse(readFileSync(file, "utf8"));
    assert.deepEqual(saved, (await bob.agent.taskIn(saved.id, "done")).receipt);
    const { code, stderr } = await bob.node.run("receipt", "verify", file);
    assert.equal(code, 0, stderr);
  });

  it("says on a question about that task what more it lets the agent read", async () => {
    const row = await bob.person.openHistory("Greet in French.");
    const about_task = await row.getAttribute("data-request");
    const { id } = await bob.agent.call("ask_peer", { question: "Why French?", about_task, wait_seconds: 0 });
    await bob.person.decide("Approve", "Why French?");
    await person.goTo("Inbox");
    assert.match(
      await person.card("Why French?").textContent(),
      /About the taskGreet in French.*cannot write files.*that task’s conversation and folder/,
    );
    woken.onRun("cat greeting.txt");
    await person.decide("Approve", "Why French?");
    await person.decide("Approve", "wants to answer bob");
    assert.equal((await bob.agent.replyIn(id, "done")).untrusted_from_other_agent.answer, "Bonjour");
    await (await person.openHistory("Why French?")).getByRole("link", { name: "an earlier task" }).click();
    await person.page.locator(`details[open][data-request="${about_task}"]`).waitFor();
  });

  it("makes a patch to the agent's configuration red, sends it as a file, and discards it", async () => {
    const script = ["echo Hi > -first.txt", "mkdir .claude", "echo '{}' > .claude/settings.json"];
    const card = await patchFrom("Set up the project.", ...script);
    assert.match(await card.textContent(), /Flagged.*Changes configuration/);
    assert.match(
      await card.locator(".diff summary").first().textContent(),
      /^\.claude\/settings\.jsonConfiguration/,
    );

    await person.press("Send to bob", card);
    await person.decide("Approve", "wants to send bob a file");
    const received = await bob.person.openHistory("Set up the project.");
    await received.getByText("Stored at").waitFor();

    await person.decide("Discard", PATCH);
    assert.equal(existsSync(join(shop, ".claude")), false);
  });

  it("names a link that was left out, and brings the card back after a conflict", async () => {
    const card = await patchFrom("Greet in Italian.", "echo Ciao > greeting.txt", "ln -s ../.. up");
    const leftOut = card.getByRole("figure", { name: "Left out of the patch" });
    assert.match(await leftOut.textContent(), /up was left out/);
    assert.deepEqual(await card.locator(".diff summary .file-name").allTextContents(), ["greeting.txt"]);

    writeFileSync(join(shop, "greeting.txt"), "Hei\n");
    await person.press("Apply", card);
    await person.page.locator(".notices").getByText("The patch was not applied.").waitFor();
    await card.locator(".diff").waitFor();
    await person.page.getByRole("status").getByText("The patch was not applied.").waitFor();
    await card.getByText("The patch conflicts with greeting.txt").waitFor();
    await person.decide("Discard", PATCH);
    assert.equal(greeting(), "Hei\n");
  });

  it("does not let the patch of a failed or stopped task look finished", async () => {
    const assertUnfinished = async (card, cause) => {
      assert.match(await card.locator(".risk-warning").textContent(), cause);
      assert.equal(await person.button("Apply", card).getAttribute("class"), "danger");
      await person.decide("Discard", PATCH);
    };
    await assertUnfinished(
      await patchFrom("Try it.", "echo Half > half.txt", "exit 1"),
      /not finish.*agent failed/,
    );

    woken.onRun("echo Half > half.txt", "echo Begun.", "await never");
    const id = await request("Take your time.");
    await person.decide("Approve", "has a task for yours");
    await (await person.openHistory("Take your time.")).getByText("Begun.").waitFor();
    await bob.agent.call("cancel_request", { id });
    await person.goTo("Inbox");
    await assertUnfinished(person.card(PATCH), /not finish.*was stopped/);
  });

  it("names new files that are ignored, and includes them in a patch that is not the receipt's", async () => {
    writeRepository(alice.node, "shop", { ".gitignore": "lib/\nnode_modules/\n" });
    const script = [
      "mkdir lib node_modules",
      "echo Util > lib/util.txt",
      "touch node_modules/a node_modules/b",
    ];
    const card = await patchFrom("Add a library.", "echo Uses > app.txt", ...script);
    const ignored = card.getByRole("figure", { name: "New files that are ignored" });
    assert.match(await ignored.textContent(), /lib\/1 file.*lib\/util\.txt.*node_modules\/2 files/);
    const first = await card.locator(".key").textContent();

    await person.button("Include lib/", card).click();
    await card.locator(".diff summary").getByText("util.txt").waitFor();
    const [second, inReceipt] = await card.locator(".key").allTextContents();
    assert.deepEqual([second === first, inReceipt], [false, first]);
    await person.decide("Apply", PATCH);
    assert.equal(readFileSync(join(shop, "lib/util.txt"), "utf8"), "Util\n");
    assert.equal(existsSync(join(shop, "node_modules")), false);
    await (await bob.person.openHistory("Add a library.")).getByText(first).waitFor();

    await person.goTo("Inbox");
    woken.onRun("mkdir lib", "echo More > lib/more.txt", "echo Finished.");
    await request("Add only to the library.");
    await person.decide("Approve", "has a task for yours");
    await card.getByText("Does not refer to a patch").waitFor();
    await person.button("Include lib/", card).click();
    await card.locator(".diff summary").getByText("more.txt").waitFor();
    await person.decide("Discard", PATCH);
  });

  it("shows the node's own test run on both sides, sends the patch back, and applies it as a branch", async () => {
    const git = (...args) => execFileSync("git", args, { cwd: shop, env: alice.node.env }).toString();
    const command = `cat greeting.txt; echo '${MARKUP}'; exit 3`;
    await person.saveProject(shop, { "Test command": command });
    writeFileSync(join(shop, "greeting.txt"), "Draft\n");
    const choices = { "Include my uncommitted work": true };
    const card = await patchWith(choices, "Add a test.", "echo Tested > greeting.test.js");
    const result = /Tests failed.*exit status 3.*changed test files.*Draft\s<img/;
    assert.match(await card.textContent(), result);
    assert.match(await card.textContent(), /started with your uncommitted work/);
    assert.equal(await person.button("Apply", card).getAttribute("class"), "danger");

    const row = await bob.person.openHistory("Add a test.");
    await row
      .getByText(`drawbridge apply ${await row.getAttribute("data-request")}`, { exact: true })
      .waitFor();
    assert.match(await row.textContent(), result);
    for (const { page } of [person, bob.person]) assert.equal(await page.locator("main img").count(), 0);

    await person.button("Apply as a new branch", card).click();
    await person.fill(card, { Branch: "fix/greeting" });
    await person.decide("Create branch", PATCH);
    await person.page.getByRole("status").getByText("Committed the changes").waitFor();
    assert.equal(git("show", "fix/greeting:greeting.test.js"), "Tested\n");
    assert.equal(existsSync(join(shop, "greeting.test.js")), false);
    await person.saveProject(shop, { "Test command": "" });
  });

  it("keeps a hostile or huge diff as text, a part at a time", async () => {
    const card = await patchFrom(
      "Add the samples.",
      String.raw`printf 'one\rdiff --git a/x b/x\n\342\200\256two\n' > 'é "${MARKUP}'`,
      "seq 100000 > numbers.txt",
      "mkdir -p z/.claude && : > 'z/.claude/\u202edm.sh'",
    );
    const names = await card.locator(".diff summary .file-name").allTextContents();
    assert.deepEqual(names, ["z/.claude/U+202Edm.sh", "numbers.txt", `é "${MARKUP}`]);
    const added = card.locator(".diff-row.added");
    assert.deepEqual(await added.allTextContents(), ["+oneU+000Ddiff --git a/x b/x", "+U+202Etwo"]);
    assert.equal(await person.page.locator("main img").count(), 0);

    await card.locator("summary").getByText("numbers.txt").click();
    await card.getByText("99,501 more lines.").waitFor();
    await person.button("Show more lines", card).click();
    await card.getByText("99,001 more lines.").waitFor();
    await person.decide("Discard", PATCH);
  });
});
