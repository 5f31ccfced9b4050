import assert from "node:assert/strict";
import { after, before, describe, it } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { connectAgent } from "../support/agent.js";
import { Harness, pair } from "../support/harness.js";
import { until } from "../support/until.js";
import { claudeCode } from "./support/claude-code.js";
import { codex } from "./support/codex.js";
import { PageApi } from "./support/page-api.js";
import { RegisteringNode } from "./support/registering-node.js";
import { Terminal } from "./support/terminal.js";

/** Longer than one call on the control socket lasts. */
const SLOW_ANSWER_SECONDS = Number(process.env.SLOW_ANSWER_SECONDS ?? 26);
const ANSWER_NOTICE = /Results of your requests: 1\. Requests to answer: 0\./;
const REQUEST_NOTICE = /Results of your requests: 0\. Requests to answer: 1\./;

describe("Claude Code and Codex, each open in a terminal", () => {
  const harness = new Harness();
  let alice;
  let bob;

  async function computer(name, client) {
    const node = new RegisteringNode(name);
    const terminal = harness.closeLater(await Terminal.prepare(client, node.userHome));
    await harness.closeLater(node).start();
    terminal.open();
    const person = await harness.person(node.url);
    await person.signIn(node.passphrase);
    await person.setUpPasskey();
    const agent = harness.closeLater(await connectAgent(node));
    return { name, node, person, agent, terminal, page: new PageApi(person) };
  }

  before(async () => {
    alice = await computer("alice", claudeCode);
    bob = await computer("bob", codex);
    await pair(alice, bob, { trusted: true });
    await Promise.all([alice, bob].map(({ agent }) => agent.call("check_inbox")));
    await Promise.all([alice, bob].map(({ terminal }) => terminal.ready()));
    // Codex tells nobody of a conversation before its first prompt.
    await bob.terminal.prompt("Hello");
    await bob.terminal.say("Ready for work");
  });
  after(() => harness.close());

  /** Gives the asker one prompt. Nobody types after that. */
  async function converse(asker, answerer, request, answer) {
    await asker.terminal.prompt("Please ask our teammate");
    const { id, next } = await asker.terminal.call("ask_peer", request);
    assert.match(next, /end your turn/);
    await asker.terminal.say(`Asked as ${id}`);

    assert.match(await answerer.terminal.nextNews(), REQUEST_NOTICE);
    assert.ok(!answerer.terminal.shown.includes(request.question));
    const [item] = (await answerer.terminal.call("check_inbox")).items;
    await answerer.terminal.call("reply_to_peer", { id, answer: answer(item.untrusted_from_other_agent) });
    await answerer.terminal.say(`Answered ${id}`);

    assert.match(await asker.terminal.nextNews(), ANSWER_NOTICE);
    assert.deepEqual((await asker.agent.call("check_inbox")).outcomes, [], "another window gets nothing");
    const [outcome] = (await asker.terminal.call("check_inbox")).outcomes;
    await asker.terminal.say(`They say ${outcome.untrusted_from_other_agent.answer}`);
    return id;
  }

  it("mentions a peer's question only at the next prompt, until the person allows more", async () => {
    const { id } = await bob.agent.call("ask_peer", { question: "Which port is open?" });
    await bob.agent.replyIn(id, "delivered");
    await sleep(2500);
    await alice.terminal.prompt("Tidy up");
    assert.match(alice.terminal.news, /Tidy up/);
    assert.match(alice.terminal.news, REQUEST_NOTICE);
    await alice.terminal.say("A question is waiting");
    await bob.agent.call("cancel_request", { id });
    for (const { page } of [alice, bob])
      await page.touch({ type: "set_requests_start_turns", allowed: true });
  });

  it("Claude Code asks and goes idle, Codex answers, and Claude Code reports the answer", async () => {
    await converse(alice, bob, { question: "Which port does staging use?" }, () => "port 8443");
    await alice.terminal.shows(/They say port 8443/);
  });

  it("Codex asks, and Claude Code answers a follow-up from its context after /clear", async () => {
    const { id } = await bob.agent.call("ask_peer", { question: "Which database is it?" });
    await alice.terminal.nextNews();
    await alice.terminal.call("reply_to_peer", { id, answer: "Postgres" });
    await alice.terminal.say("Named the database");
    await bob.agent.replyIn(id, "done");
    await alice.terminal.type("/clear");
    await until("an empty conversation", () => !alice.terminal.screen.includes("Named the database"));

    const request = { question: "Which version of it?", follow_up: id };
    await converse(bob, alice, request, ({ earlier }) => `${JSON.stringify(earlier).match(/Postgres/)} 17`);
    await bob.terminal.shows(/They say Postgres 17/);
  });

  it("tells a busy agent of its answer at its next step", async () => {
    for (const [asker, other] of [
      [alice, bob],
      [bob, alice],
    ]) {
      await other.page.touch({ type: "set_requests_start_turns", allowed: false });
      await asker.terminal.prompt("Ask and work on");
      const { id } = await asker.terminal.call("ask_peer", { question: "Which region is it in?" });
      await other.agent.call("reply_to_peer", { id, answer: "The north" });
      await asker.terminal.call("whoami");
      assert.match(asker.terminal.news, ANSWER_NOTICE);
      await asker.terminal.call("check_inbox");
      await asker.terminal.say("It is in the north");
    }
  });

  it("waits for a slow answer in one call", async () => {
    const { terminal } = alice;
    const before = terminal.turns;
    await terminal.prompt("Ask and wait");
    const question = "Which zone is it in?";
    const asking = terminal.call("ask_peer", { question, wait_seconds: 600 });
    const { id } = await bob.agent.receive(question);
    await sleep(SLOW_ANSWER_SECONDS * 1000);
    await bob.agent.call("reply_to_peer", { id, answer: "Zone 3" });
    await terminal.say((await asking).untrusted_from_other_agent.answer);
    assert.equal(terminal.turns - before, 2);
  });
});
