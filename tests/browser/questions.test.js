import assert from "node:assert/strict";
import { after, afterEach, before, describe, it } from "node:test";
import { Harness, seesOnline } from "../support/harness.js";

describe("two computers pair, and questions cross with approval", () => {
  const harness = new Harness();
  let alice;
  let bob;

  before(async () => {
    alice = await harness.computer("alice");
    bob = await harness.computer("bob");
  });
  afterEach(() => harness.assertPagesClean());
  after(() => harness.close());

  const safetyNumberOn = ({ person }) => person.page.locator(".safety-number").textContent();
  const historyRow = ({ person }, hasText) => person.page.getByRole("group").filter({ hasText });

  /** Alice's agent asks, and Alice lets the question go. */
  async function ask(question) {
    const { id } = await alice.agent.call("ask_peer", { question, wait_seconds: 0 });
    await alice.person.decide("Approve", question);
    await alice.agent.replyIn(id, "waiting_for_them");
    return id;
  }

  it("pairs once both people have seen the same safety number", async () => {
    const { code } = await alice.agent.call("create_invite");
    const { safety_number } = await bob.agent.call("join_with_invite", { code });
    assert.match(safety_number, /^\d{5}( \d{5}){11}$/);
    assert.equal(await safetyNumberOn(bob), safety_number);
    assert.equal(await bob.person.card().getByRole("checkbox").count(), 0);
    assert.equal(await alice.person.card().count(), 0);

    await bob.person.decide("Join");
    await bob.person.page.getByRole("heading", { name: "Pairing with alice" }).waitFor();
    assert.equal(await safetyNumberOn(bob), safety_number);
    assert.equal(await safetyNumberOn(alice), safety_number);

    const card = alice.person.card();
    assert.equal(await card.getByRole("checkbox").count(), 1);
    assert.ok(await card.getByRole("radio", { name: "Ask me each time" }).isChecked());
    assert.ok(await alice.person.button("Pair").isDisabled());
    await card.getByRole("checkbox", { name: "safety number" }).check();
    assert.match(await alice.person.decide("Pair"), /bob/);

    await seesOnline(alice, "bob");
    await seesOnline(bob, "alice");
    await bob.person.press("The numbers match");
    await bob.person.goTo("Computers");
    await bob.person
      .computer("alice")
      .getByText(/^Online, /)
      .waitFor();
    assert.equal(await safetyNumberOn(bob), safety_number);
    assert.equal(await bob.person.page.getByRole("status").textContent(), "");
    const rules = await bob.person.page.locator("option:checked").allTextContents();
    assert.deepEqual(rules, [...Array(5).fill("Ask me"), "Shared projects", "Files only"]);
  });

  it("carries a question and its answer, with an approval at each crossing", async () => {
    const question = "Which port does staging listen on?";
    const answer = "Staging listens on 8443.";
    const sources = ["deploy/staging.yaml", "docs/network.md"];
    await bob.person.goTo("Inbox");

    const { id, state } = await alice.agent.call("ask_peer", { peer: "bob", question, wait_seconds: 0 });
    assert.equal(state, "waiting_for_you");
    assert.match(await alice.person.card(question).textContent(), /Approving sends this question to bob/);
    assert.equal(await alice.person.page.title(), "(1) alice · Drawbridge");
    assert.equal(await bob.person.card().count(), 0);
    assert.match(await alice.person.decide("Approve", question), /bob/);
    assert.equal(await alice.person.page.title(), "alice · Drawbridge");

    const waiting = await alice.agent.replyIn(id, "waiting_for_them");
    assert.match(waiting.message, /waiting for the person on bob/i);
    assert.deepEqual(await bob.agent.questions(), []);
    assert.match(await bob.person.decide("Approve", question), /tell your agent to check Drawbridge/i);
    await alice.agent.replyIn(id, "delivered");

    const item = await bob.agent.receive(question);
    assert.equal(item.peer, "alice");
    const replied = await bob.agent.call("reply_to_peer", { id: item.id, answer, sources });
    assert.equal(replied.state, "waiting_for_you");
    const shown = await bob.person.card(answer).textContent();
    for (const text of [question, ...sources]) assert.ok(shown.includes(text), text);
    const early = await alice.agent.call("get_reply", { id, wait_seconds: 0 });
    assert.ok(!JSON.stringify(early).includes(answer));
    await bob.person.decide("Approve", answer);

    const { untrusted_from_other_agent: reply } = await alice.agent.replyIn(id, "done");
    assert.equal(reply.answer, answer);
    assert.deepEqual(reply.sources, sources);
  });

  it("sends nothing when the asker's own person denies the question", async () => {
    const question = "What is the release date?";
    const { id } = await alice.agent.call("ask_peer", { question, wait_seconds: 0 });
    await alice.person.decide("Deny", question);
    await alice.agent.replyIn(id, "denied");
    assert.equal(await bob.person.card().count(), 0);
  });

  it("keeps a denied question from the agent, and tells the asker", async () => {
    const question = "Who broke the build?";
    const id = await ask(question);
    await bob.person.decide("Deny", question);
    await alice.agent.replyIn(id, "denied");
    assert.deepEqual(await bob.agent.questions(), []);
  });

  it("does not send a denied answer, and tells the asker", async () => {
    const question = "What does the contract cost?";
    const answer = "Forty thousand a year.";
    const id = await ask(question);
    await bob.person.decide("Approve", question);
    const item = await bob.agent.receive(question);
    await bob.agent.call("reply_to_peer", { id: item.id, answer });
    await bob.person.decide("Deny", answer);
    const reply = await alice.agent.replyIn(id, "denied");
    assert.ok(!JSON.stringify(reply).includes(answer));
  });

  it("lists it all in History, newest first, and opens a row to the full exchange", async () => {
    await alice.person.goTo("History");
    await historyRow(alice, "Pairing with bob").waitFor();
    const rows = await alice.person.page.locator("summary").allTextContents();
    const expected = [/Denied.*contract/, /Denied.*build/, /Denied.*release/, /Done.*staging/, /Pairing/];
    assert.equal(rows.length, expected.length);
    for (const [index, pattern] of expected.entries()) assert.match(rows[index], pattern);

    const row = historyRow(alice, "Which port");
    await row.locator("summary").click();
    await row.getByText("Staging listens on 8443.", { exact: true }).waitFor();
    await row.getByText("deploy/staging.yaml").waitFor();
    assert.equal(await alice.person.button("Cancel", row).count(), 0);
  });

  it("cancels an open question from History, which takes the other side's card away", async () => {
    const question = "Is the cache warm?";
    const id = await ask(question);
    await bob.person.card(question).waitFor();
    await alice.person.goTo("History");
    const row = historyRow(alice, question);
    await row.locator("summary").click();
    await alice.person.press("Cancel", row);
    await row.locator("summary").getByText("Cancelled", { exact: true }).waitFor();
    await bob.person.card(question).waitFor({ state: "detached" });
    assert.equal((await alice.agent.call("get_reply", { id, wait_seconds: 0 })).state, "cancelled");
  });

  it("shows a new question in History as it arrives, and denies it there", async () => {
    const question = "Which region is the backup in?";
    await bob.person.goTo("History");
    const id = await ask(question);
    const row = historyRow(bob, question);
    await row.locator("summary").getByText("Waiting for you", { exact: true }).click();
    await bob.person.press("Deny", row);
    await alice.agent.replyIn(id, "denied");
    assert.deepEqual(await bob.agent.questions(), []);
  });

  it("pages through a long History", async () => {
    const { page } = alice.person;
    await alice.person.goTo("History");
    for (let count = 0; count < 55; count += 1) {
      const { id } = await alice.agent.call("ask_peer", { question: `Filler ${count}?`, wait_seconds: 0 });
      await alice.agent.call("cancel_request", { id });
    }
    await historyRow(alice, "Filler 54?").waitFor();
    assert.equal(await historyRow(alice, "Pairing with bob").count(), 0);
    assert.ok(await alice.person.button("Newer").isDisabled());

    await alice.person.button("Older").click();
    await page.getByText("Page 2").waitFor();
    assert.equal(await historyRow(alice, "Filler 54?").count(), 0);
    await alice.person.button("Newer").click();
    await historyRow(alice, "Filler 54?").waitFor();
  });
});
