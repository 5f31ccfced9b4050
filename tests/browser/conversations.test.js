import assert from "node:assert/strict";
import { join } from "node:path";
import { after, afterEach, before, describe, it } from "node:test";
import { writeFolder, writeRepository } from "../support/files.js";
import { Harness, pair } from "../support/harness.js";
import { until } from "../support/until.js";

const MARKUP = "<img src=x onerror=alert(1)>";

describe("conversations, from the page", () => {
  const harness = new Harness();
  let alice;
  let bob;
  let person;
  let shop;

  before(async () => {
    alice = await harness.computer("alice");
    bob = await harness.computer("bob");
    await pair(alice, bob);
    await bob.person.setRules("alice", { Sending: "Automatic" });
    ({ person } = alice);
    shop = writeRepository(alice.node, "shop", { "port.txt": "8080\n" });
    await person.saveProject(shop, { bob: "Read" });
  });
  afterEach(() => harness.assertPagesClean());
  after(() => harness.close());

  const ask = async (question, more) =>
    (await bob.agent.call("ask_peer", { question, wait_seconds: 0, ...more })).id;
  const answerTo = async (id) => (await bob.agent.replyIn(id, "done")).untrusted_from_other_agent.answer;
  const titled = ({ page }, title) =>
    until(title, async () => (await page.title()) === `${title} · Drawbridge`);
  const item = ({ page }, id) => page.locator(`.agent-items [data-request="${id}"]`);

  /** Arrives as from a notification. */
  async function openLink({ person, node }, id) {
    await person.page.goto("about:blank");
    await person.page.goto(`${node.url}#inbox/${id}`);
  }

  async function typeAnswer(who, within, text) {
    const touches = who.touches;
    await within.getByLabel("Your answer").fill(text);
    await who.press("Send answer", within);
    assert.equal(who.touches, touches + 1);
  }

  it("answers a question on its card, unless the text has a secret, and the agent never sees it", async () => {
    const id = await ask("Who is on call?");
    await openLink(alice, id);
    await person.page.locator("article:focus").waitFor();
    await person.button("Answer it yourself…").click();
    await assert.rejects(typeAnswer(person, person.card(), "postgres://app:k9Lm2xQp@db/shop"), /secret/);
    await typeAnswer(person, person.card(), "Maya.");
    assert.equal(await answerTo(id), "Maya.");
    assert.deepEqual(await alice.agent.questions(), []);
  });

  it("counts what waits for the agent, and a link finds it after sign-in or in History", async () => {
    const id = await ask(`Is ${MARKUP} fine?`);
    await person.decide("Approve");
    await person.page.getByText("Unanswered").waitFor();
    await titled(person, "(1) alice");
    await person.button("Sign out").click();
    await person.button("Sign in").waitFor();
    await openLink(alice, id);
    await person.signIn(alice.node.passphrase);
    await typeAnswer(person, item(person, id), `No ${MARKUP}`);
    await titled(person, "alice");

    await titled(bob.person, "(1) bob");
    await openLink(bob, id);
    await item(bob.person, id).getByText(`No ${MARKUP}`).waitFor();
    assert.equal(await bob.person.page.locator("main img").count(), 0);
    await bob.person.button("Mark as seen").click();
    await titled(bob.person, "bob");
    await openLink(bob, id);
    await bob.person.page.locator(`details[open][data-request="${id}"]`).getByText(`No ${MARKUP}`).waitFor();
    assert.match(bob.person.page.url(), /#\/history$/);
  });

  it("replies to a task's question", async () => {
    const { id } = await bob.agent.call("request_task", { task: "Tidy the changelog.", wait_seconds: 0 });
    await person.decide("Approve");
    await alice.agent.call("check_inbox", { wait_seconds: 5 });
    await alice.agent.call("complete_task", { id, status: "needs_input", summary: "Keep the old entries?" });
    await bob.person.goTo("Inbox");
    await item(bob.person, id).getByText("Needs a reply").click();
    await typeAnswer(bob.person, item(bob.person, id), "All of them.");
    assert.match(JSON.stringify(await alice.agent.call("check_inbox", { wait_seconds: 5 })), /All of them/);
    await bob.agent.call("cancel_request", { id });
  });

  it("shows each source's check, a follow-up's thread on its card, and one conversation in History", async () => {
    const first = await ask("Which port?");
    await person.decide("Approve", "Which port?");
    await alice.agent.receive("Which port?");
    writeFolder(alice.node, "shop", { "draft.txt": "9090\n" });
    const sources = ["port.txt:1", "draft.txt:1", "port.txt:7", "gone.txt:1"];
    await alice.agent.call("reply_to_peer", { id: first, answer: "It is 8080.", sources });
    await person.decide("Approve", "wants to answer");
    await answerTo(first);

    const second = await ask("And on staging?", { follow_up: first });
    await person.card("And on staging?").getByText("Follows 1 earlier request").click();
    await person.card().getByText("It is 8080.").waitFor();
    await person.button("Answer it yourself…").click();
    await typeAnswer(person, person.card(), "The same.");
    await answerTo(second);

    await openLink(bob, first);
    const row = bob.person.page.locator("details[open]", { hasText: "And on staging?" });
    await row.getByText("This turn in full").click();
    const checked = row.getByRole("figure", { name: "Sources, checked by alice’s computer" });
    assert.match(
      await checked.textContent(),
      /port.txt:1Found at [0-9a-f]{7}draft.txt:1Found, uncommitted.*port.txt:7No such linegone.txt:1Not found/,
    );
    assert.equal(await bob.person.page.locator(".history-preview", { hasText: "Which port?" }).count(), 0);
  });

  it("shows attachments inside their request's card, which is red if one is flagged", async () => {
    const desk = writeFolder(bob.node, "desk", {
      "app.log": "Up\n",
      "db.txt": "postgres://app:k9Lm2xQp@db/shop\n",
    });
    await ask("Why is it down?", { attachments: [join(desk, "app.log"), join(desk, "db.txt")] });
    await bob.person.goTo("Inbox");
    const card = bob.person.card("Why is it down?");
    await card.getByRole("figure", { name: "Flagged files" }).getByText("db.txt").waitFor();
    assert.equal(await bob.person.button("Approve", card).getAttribute("class"), "danger");
    assert.equal(await bob.person.card().count(), 1);
    await bob.person.decide("Approve");
    await person.card(/Why is it down.*Attached: app.log.*Attached: db.txt/).waitFor();
    await person.decide("Approve");
    await (await person.openHistory("Why is it down?")).getByText("Attached: app.log").waitFor();
  });

  it("lets requests start turns only after a touch", async () => {
    await person.goTo("Settings");
    const allowed = person.page.getByLabel("A peer’s request may start a turn");
    assert.equal(await allowed.isChecked(), false);
    await allowed.check();
    assert.match(await person.press("Save this choice"), /can now start a turn/);
    await person.page.reload();
    assert.equal(await allowed.isChecked(), true);
  });
});
