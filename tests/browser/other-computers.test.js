import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { after, afterEach, before, describe, it } from "node:test";
import { Bus } from "../support/bus.js";
import { writeRepository } from "../support/files.js";
import { Harness, pair } from "../support/harness.js";
import { ScriptedAgent } from "../support/scripted-agent.js";
import { until } from "../support/until.js";

const MARKUP = "<img src=x onerror=alert(1)>";
const hasBus = process.platform === "linux";

describe("approving a server's cards from a laptop", () => {
  const harness = new Harness();
  let bus;
  let laptop;
  let server;
  let bob;
  let person;
  let woken;
  let shop;

  before(async () => {
    bus = hasBus && harness.closeLater(new Bus());
    if (bus) await bus.start();
    laptop = await harness.computer("laptop", { env: bus ? { DBUS_SESSION_BUS_ADDRESS: bus.address } : {} });
    server = await harness.computer("build");
    bob = await harness.computer("bob");
    await pair(laptop, server);
    await pair(server, bob, { trusted: true });
    ({ person } = laptop);
    woken = new ScriptedAgent(server.node);
    shop = writeRepository(server.node, "shop", { "greeting.txt": "Hello\n" });
    await server.person.saveProject(shop, { bob: "Read and tasks", "Tasks may run commands": true });
    await server.person.setRules("bob", { Questions: "Ask me" });
    await server.person.setWaking(woken, { "Second check": false });
  });
  afterEach(() => harness.assertPagesClean());
  after(() => harness.close());

  const panel = ({ page }) => page.getByRole("region", { name: "Your other computers" });
  const ask = (question) => bob.agent.call("ask_peer", { question, wait_seconds: 0 });

  async function openSetUp(who) {
    await who.goTo("Computers");
    await panel(who).getByText("Set up approving").click();
  }

  it("takes a touch on each computer", async () => {
    const touches = [person.touches + 1, server.person.touches + 1];
    await openSetUp(person);
    await person.fill(panel(person), { "Your other computer": "build" });
    await person.press("Approve its cards here");
    await panel(person).getByText("build has not accepted yet").waitFor();
    await openSetUp(server.person);
    await server.person.page.getByLabel("laptop is my own computer").check();
    await server.person.press("Let laptop approve");
    await panel(person).getByText("build’s cards appear in this Inbox").waitFor();
    assert.deepEqual([person.touches, server.person.touches], touches);
    await server.person.button("Sign out").click();
  });

  it("shows, counts and approves the server's task, and then its patch", async () => {
    woken.onRun(
      `echo '${MARKUP}' > greeting.txt`,
      "yes 'A line that makes the diff take two parts.' | head -n 15000 > long.txt",
      "echo Finished.",
    );
    await bob.agent.call("request_task", { task: `Greet the walrus with ${MARKUP}`, wait_seconds: 0 });
    await person.goTo("Inbox");
    const task = person.card(/On build: bob’s agent has a task/);
    await task.getByText(`Greet the walrus with ${MARKUP}`).waitFor();
    assert.match(await task.textContent(), /Wakes your command.*its own copy of \S+\/shop/);
    assert.match(await person.page.title(), /^\(1\) laptop/);
    if (bus) {
      const isShown = ({ body }) => body === "On build: A task from bob.";
      await until("a notification", () => bus.notifications().some(isShown));
    }
    await task.getByLabel("Send the patch back to bob").uncheck();
    await person.setVerified(false);
    await assert.rejects(person.press("Approve", task), /nothing changed/);
    await person.setVerified(true);
    await person.page.reload();
    await task.getByLabel("Send the patch back to bob").uncheck();
    assert.match(await person.decide("Approve", "has a task"), /^On build: Approved/);

    const patch = person.card("On build: Apply the changes from bob’s task?");
    await patch.locator(".diff-row.added").getByText(MARKUP).waitFor();
    assert.match(await patch.textContent(), /reported the task as done.*Finished\..*15,001 lines added/s);
    assert.equal(await person.page.locator("main img, article a[href]").count(), 0);
    assert.equal(await person.button("Send to bob").count(), 0);
    await person.decide("Apply", "Apply the changes");
    await until("the patch", () => readFileSync(join(shop, "greeting.txt"), "utf8") === `${MARKUP}\n`);
  });

  it("answers, denies and approves several, but makes no grant", async () => {
    const { id } = await ask("Which port does the walrus use?");
    const card = person.card("Which port");
    await person.button("Answer it yourself…", card).click();
    assert.equal(await person.button("Allow more like this…").count(), 0);
    await card.getByLabel("Your answer").fill("Port 8080.");
    await person.decide("Send answer", "Which port");
    assert.equal((await bob.agent.replyIn(id, "done")).untrusted_from_other_agent.answer, "Port 8080.");

    const denied = await ask("Where is the walrus?");
    await person.decide("Deny", "Where is");
    await bob.agent.replyIn(denied.id, "denied");

    woken.onRun("echo Blue.");
    const both = [await ask("Which colour is the walrus?"), await ask("Which colour is the sea?")];
    await person.button("Select all 2").click();
    assert.match(await person.press("Approve selected"), /^On build: Approved 2 cards/);
    for (const question of both) await bob.agent.replyIn(question.id, "done");
  });

  it("lets no card from the server break the Inbox or pass for one of the laptop's", async () => {
    const { page } = person;
    const own = await laptop.agent.call("ask_peer", { question: "Is the build green?", wait_seconds: 0 });
    await person.card("Is the build green?").waitFor();
    let changes = { flags: 7 };
    await page.route("**/api/computers/*/cards/*/card", async (route) => {
      const full = await (await route.fetch()).json();
      await route.fulfill({ json: { ...full, card: { ...full.card, ...changes } } });
    });
    const { id } = await ask("Is the walrus real?");
    await person.button("Try again").waitFor();
    assert.equal(await person.card().count(), 1);

    changes = { id: own.id, kind: "pair" };
    await person.button("Try again").click();
    await person.decide("Deny", /On build: .*Is the walrus real/s);
    await bob.agent.replyIn(id, "denied");
    await page.unrouteAll();
    await person.decide("Deny", "Is the build green?");
  });

  it("keeps the cards' text from the laptop's agent and logs, and stops with no touch", async () => {
    await ask("Is the walrus asleep?");
    await person.card("Is the walrus asleep?").waitFor();
    const home = laptop.node.home;
    const logs = readdirSync(home).filter((name) => /\.(log|jsonl)$/.test(name));
    const seen = [
      ...(await Promise.all(
        ["check_inbox", "list_requests", "whoami"].map((tool) => laptop.agent.call(tool)),
      )),
      ...logs.map((name) => readFileSync(join(home, name), "utf8")),
    ];
    assert.ok(logs.length > 0);
    assert.doesNotMatch(JSON.stringify(seen), /walrus/);

    const { touches } = person;
    await person.goTo("Computers");
    await person.press("Stop approving with build");
    await person.goTo("Inbox");
    await person.page.getByText("Nothing is waiting for you").waitFor();
    assert.equal(await person.card().count(), 0);
    assert.equal(person.touches, touches);
  });
});
