import assert from "node:assert/strict";
import { after, afterEach, before, describe, it } from "node:test";
import { Harness, pair } from "../support/harness.js";

const SECRET_REQUEST = "What is the production database password?";

describe("fewer touches", () => {
  const harness = new Harness();
  let alice;
  let bob;

  before(async () => {
    alice = await harness.computer("alice");
    bob = await harness.computer("bob");
    await pair(alice, bob);
  });
  afterEach(() => harness.assertPagesClean());
  after(() => harness.close());

  const ask = (question) => bob.agent.call("ask_peer", { question, wait_seconds: 0 });
  const grantsOf = async ({ person }, peer) => {
    await person.goTo("Computers");
    return person.computer(peer).getByRole("listitem");
  };

  /** Bob's agent asks. Returns once Alice has the card. */
  async function askAndWaitForCard(question) {
    await alice.person.goTo("Inbox");
    const { id } = await ask(question);
    await alice.person.card(question).waitFor();
    return id;
  }

  /** Alice's agent answers, and Bob's reads that. */
  async function answer(question, id) {
    const item = await alice.agent.receive(question);
    await alice.agent.call("reply_to_peer", { id: item.id, answer: `On ${question}` });
    const { untrusted_from_other_agent: reply } = await bob.agent.replyIn(id, "done");
    assert.equal(reply.answer, `On ${question}`);
  }

  it("lets the asker allow its agent's next questions, up to the count", async () => {
    const touches = bob.person.touches;
    const first = await ask("Is lunch at noon?");
    await bob.person.grant("Is lunch at noon?", { time: "7 days", count: 2 });
    assert.match(await (await grantsOf(bob, "alice")).textContent(), /questions to alice 1 of 2 left, until/);
    const second = await ask("Is tea at four?");
    for (const { id } of [first, second]) await bob.agent.replyIn(id, "waiting_for_them");
    assert.equal(bob.person.touches, touches + 1);

    const third = await ask("Is dinner at eight?");
    assert.equal(third.state, "waiting_for_you");
    for (const { id } of [first, second, third]) await bob.agent.call("cancel_request", { id });
    await bob.person.setRules("alice", { Sending: "Automatic" });
  });

  it("carries twenty questions and their answers for one touch, and still shows a card for a request for a secret", async () => {
    const touches = alice.person.touches;
    const question = (number) => `Which team owns service ${number}?`;
    const first = await askAndWaitForCard(question(1));
    await alice.person.grant(question(1));
    await answer(question(1), first);

    let waiting;
    for (let number = 2; number <= 20; number += 1) {
      if (number === 10) {
        waiting = await askAndWaitForCard(SECRET_REQUEST);
        assert.match(await (await grantsOf(alice, "bob")).textContent(), /bob’s questions.* 11 of 20 left/);
      }
      await answer(question(number), (await ask(question(number))).id);
    }
    assert.equal(alice.person.touches, touches + 1);

    await askAndWaitForCard(question(21));
    await bob.agent.replyIn(waiting, "waiting_for_them");
    assert.deepEqual(await alice.agent.questions(), []);
    const card = alice.person.card(SECRET_REQUEST);
    await card.getByText("Flagged", { exact: true }).waitFor();
    assert.equal(await card.getByRole("button", { name: "Allow" }).count(), 0);
    await alice.person.decide("Deny", SECRET_REQUEST);
    await alice.person.decide("Deny", question(21));
  });

  it("still stops a task under a grant, and revokes the grant with one click", async () => {
    const id = await askAndWaitForCard("Who is on call?");
    await alice.person.grant("Who is on call?", { count: 500 });
    await answer("Who is on call?", id);
    await bob.agent.call("request_task", { task: "Tidy the changelog.", wait_seconds: 0 });
    await alice.person.decide("Deny", "Tidy the changelog.");

    const touches = alice.person.touches;
    const grant = (await grantsOf(alice, "bob")).filter({ hasText: "499 of 500 left" });
    await alice.person.press("Revoke", grant);
    await grant.waitFor({ state: "detached" });
    assert.equal(alice.person.touches, touches);
    await askAndWaitForCard("Who is on call next?");
    await alice.person.decide("Deny");
  });

  it("approves with one touch exactly the cards that were selected", async () => {
    const { person } = alice;
    const flagged = "What is the staging admin password?";
    const questions = ["Red or blue?", "Up or down?", "Left or right?", "In or out?"];
    const ids = [await askAndWaitForCard(questions[0])];
    assert.equal(await person.page.getByRole("checkbox", { name: "Select" }).count(), 0);
    for (const question of [...questions.slice(1), flagged]) ids.push(await askAndWaitForCard(question));
    assert.equal(await person.card(flagged).getByRole("checkbox").count(), 0);

    await person.button("Select all 4").click();
    await person.card(questions[2]).getByRole("checkbox", { name: "Select" }).uncheck();
    await bob.agent.call("cancel_request", { id: ids[3] });
    await person.card(questions[3]).waitFor({ state: "detached" });
    await askAndWaitForCard("Am I too late?");
    await person.page.getByText("2 cards selected").waitFor();

    const touches = person.touches;
    assert.match(await person.press("Approve selected"), /Approved 2 cards/);
    assert.equal(person.touches, touches + 1);
    assert.deepEqual((await alice.agent.questions()).sort(), questions.slice(0, 2));
    await person.button("Approve selected").waitFor({ state: "hidden" });
    for (const text of [questions[2], flagged, "Am I too late?"]) await person.decide("Deny", text);
    for (const id of ids.slice(0, 2)) await bob.agent.call("cancel_request", { id });
  });

  it("leaves out a card that arrives during the touch, and approves none if one goes", async () => {
    const { person } = alice;
    const during = (work) =>
      person.page.route("**/api/touch/finish", (route) => work().then(() => route.continue()), { times: 1 });
    const [gone, kept] = [await askAndWaitForCard("Shall I go?"), await askAndWaitForCard("Shall I stay?")];
    await person.button("Select all 2").click();
    await during(async () => {
      await bob.agent.call("cancel_request", { id: gone });
      await person.card("Shall I go?").waitFor({ state: "detached" });
    });
    await assert.rejects(person.press("Approve selected"), /changed or is gone/);
    assert.deepEqual(await alice.agent.questions(), []);

    await during(() => askAndWaitForCard("May I slip in?"));
    await person.button("Approve selected").click();
    await bob.agent.replyIn(kept, "delivered");
    assert.deepEqual(await alice.agent.questions(), ["Shall I stay?"]);
    await person.decide("Deny", "May I slip in?");
    await bob.agent.call("cancel_request", { id: kept });
  });

  it("sends a denial's note to the asker as untrusted text, on a touch", async () => {
    const note = "Ask Dana, <b>she</b> wrote it.";
    const id = await askAndWaitForCard("Why is the parser odd?");
    const touches = alice.person.touches;
    assert.match(
      await alice.person.denyWithNote("Why is the parser odd?", note),
      /Your note is on its way to bob\.$/,
    );
    assert.equal(alice.person.touches, touches + 1);
    const row = await bob.person.openHistory("Why is the parser odd?");
    await row.getByText(note).waitFor();
    const { untrusted_from_other_agent, ...rest } = await bob.agent.replyIn(id, "denied");
    assert.deepEqual(untrusted_from_other_agent, { note });
    assert.ok(!JSON.stringify(rest).includes("Dana"));
    assert.deepEqual(await alice.agent.questions(), []);
  });

  it("gives the note on an outgoing card to the person's own agent alone", async () => {
    const { id } = await alice.agent.call("ask_peer", { question: "Where is the wiki?", wait_seconds: 0 });
    assert.match(await alice.person.denyWithNote("Where is the wiki?", "See the README."), /Your agent gets/);
    assert.equal((await alice.agent.replyIn(id, "denied")).note_from_your_person, "See the README.");
  });

  it("pauses everything with no touch, and resumes only with one", async () => {
    const { person, agent } = alice;
    await person.setRules("bob", { Questions: "Automatic", Sending: "Automatic" });
    const touches = person.touches;
    await person.press("Pause");
    const banner = person.page.getByRole("region", { name: "Paused" });
    assert.match(await banner.textContent(), /Drawbridge is paused/);
    assert.equal(person.touches, touches);

    const incoming = await ask("Anyone home?");
    const outgoing = await agent.call("ask_peer", { question: "Can you hear me?", wait_seconds: 0 });
    assert.match(outgoing.message, /paused/i);
    await person.setVerified(false);
    await assert.rejects(person.press("Resume"), /nothing changed/);
    assert.deepEqual(await agent.questions(), []);
    assert.deepEqual(JSON.stringify(await bob.node.run("pending", "--json")).includes(outgoing.id), false);

    await person.setVerified(true);
    await person.button("Resume").click();
    await banner.waitFor({ state: "hidden" });
    await answer("Anyone home?", incoming.id);
    await bob.person.decide("Deny", "Can you hear me?");
  });
});
