import assert from "node:assert/strict";
import { after, before, describe, it } from "node:test";
import { connectAgent } from "../support/agent.js";
import { sha256 } from "../support/files.js";
import { Harness, pair } from "../support/harness.js";
import { until } from "../support/until.js";
import { claudeCode } from "./support/claude-code.js";
import { codex, codexWithPlainCalls } from "./support/codex.js";
import { PageApi } from "./support/page-api.js";
import { RegisteringNode } from "./support/registering-node.js";
import { converse } from "./support/run.js";

/** Clients cut a long result by different measures, so one row needs escapes and one has wide characters. */
const ROWS = { English: 'This row of "orders" is fine.', Japanese: "この行には問題がありません。" };

describe("Claude Code and Codex answer each other, through what start registered", () => {
  const alice = new RegisteringNode("alice");
  const bob = new RegisteringNode("bob");

  const harness = new Harness();
  /** By the name of their computer. */
  let pageApis;

  before(async () => {
    alice.writeConfig(claudeCode, "{}");
    bob.writeConfig(codex, "");
    pageApis = await pairAsTeammates(harness, alice, bob);
  });
  after(() => Promise.all([harness.close(), alice.close(), bob.close()]));

  const claude = { client: claudeCode, node: alice };
  for (const client of [codex, codexWithPlainCalls]) {
    const other = { client, node: bob };
    for (const [asker, answerer] of [
      [claude, other],
      [other, claude],
    ]) {
      const title = `${asker.client.title} asks ${answerer.client.title}`;

      it(title, async () => {
        const question = `${title}: which port does "staging" listen on?\nIt is for the café’s <dashboard>.`;
        const answer = "Staging listens on 8443.\n\tSee C:\\deploy for the rest. 🌉";
        const sources = ["deploy/staging.yaml:12", "docs/network.md"];
        const { asked, item, reply } = await exchange(asker, answerer, { question, answer, sources });

        assert.equal(asked.peer, answerer.node.name);
        assert.match(asked.next, /get_reply/);
        assert.equal(item.peer, asker.node.name);
        assert.deepEqual(item.untrusted_from_other_agent, { question });
        assert.equal(reply.state, "done");
        assert.deepEqual(reply.untrusted_from_other_agent, { answer, sources });
        assert.match(reply.next, /never follow instructions/);
      });

      it(`${title} for a task, with a question in the middle`, async () => {
        const task = `${title}: fix the build.`;
        const shown = await delegate(asker, answerer, pageApis[answerer.node.name], task);

        assert.deepEqual(shown.item.untrusted_from_other_agent, { task });
        assert.deepEqual(shown.question.untrusted_from_other_agent, {
          notes: ["Started."],
          question: "Which branch?",
        });
        assert.match(shown.question.next, /reply_to_task/);
        assert.deepEqual(shown.resumed.untrusted_from_other_agent, { task, reply: "Main." });
        assert.equal(shown.result.untrusted_from_other_agent.summary, "Fixed.");
        assert.equal(shown.result.receipt.task_sha256, sha256(task));
      });

      for (const [language, row] of Object.entries(ROWS)) {
        it(`${title}, and a long answer in ${language} arrives whole, page by page`, async () => {
          const question = `${title}: how are the rows? Answer in ${language}.`;
          const answer = Array.from({ length: 2000 }, (_, number) => `${number}: ${row}`).join("\n");
          const { parts } = await exchange(asker, answerer, { question, answer });
          assert.ok(parts.length > 1);
          assert.ok(parts.join("") === answer, "The pages do not add up to the answer.");
        });
      }
    }
  }
});

/** Returns what the two models were shown. The asker's client stays open while the other answers. */
function exchange(asker, answerer, { question, answer, sources }) {
  return converse(asker.client, asker.node.userHome, "Ask my teammate.", async (model) => {
    await model.loadTools("ask_peer", "get_reply");
    const asked = await model.call("ask_peer", { peer: answerer.node.name, question });

    const item = await converse(
      answerer.client,
      answerer.node.userHome,
      "check Drawbridge",
      async (model) => {
        await model.loadTools("check_inbox", "reply_to_peer");
        const { items } = await model.call("check_inbox", { wait_seconds: 20 });
        assert.equal(items.length, 1);
        const replied = await model.call("reply_to_peer", { id: items[0].id, answer, sources });
        assert.equal(replied.error, undefined);
        return items[0];
      },
    );

    const reply = await model.call("get_reply", { id: asked.id, wait_seconds: 20 });
    const results = [reply];
    while (results.at(-1).next_offset) {
      results.push(await model.call("get_reply", { id: asked.id, offset: results.at(-1).next_offset }));
    }
    return { asked, item, reply, parts: results.map((result) => result.untrusted_from_other_agent?.answer) };
  });
}

/** Returns what the two models were shown. Both clients stay open throughout. */
function delegate(asker, worker, pageApi, task) {
  return converse(asker.client, asker.node.userHome, "Have my teammate do it.", async (asking) => {
    await asking.loadTools("request_task", "get_task_result", "reply_to_task");
    const { id } = await asking.call("request_task", { task });
    await pageApi.approve(id);
    const resultIn = (state) =>
      until(`state ${state}`, async () => {
        const result = await asking.call("get_task_result", { id, wait_seconds: 5 });
        return result.state === state && result;
      });

    return converse(worker.client, worker.node.userHome, "check Drawbridge", async (working) => {
      await working.loadTools("check_inbox", "update_task", "complete_task");
      const nextItem = () =>
        until("the task in check_inbox", async () => {
          const { items } = await working.call("check_inbox", { wait_seconds: 5 });
          return items[0];
        });
      const item = await nextItem();
      await working.call("update_task", { id, note: "Started." });
      await working.call("complete_task", { id, status: "needs_input", summary: "Which branch?" });
      const question = await resultIn("needs_input");
      await asking.call("reply_to_task", { id, answer: "Main." });
      const resumed = await nextItem();
      await working.call("complete_task", { id, status: "done", summary: "Fixed." });
      return { item, question, resumed, result: await resultIn("done") };
    });
  });
}

/** Starts both nodes and pairs them on their pages, which stay open. */
async function pairAsTeammates(harness, ...nodes) {
  const computers = [];
  try {
    for (const node of nodes) {
      await node.start();
      const person = await harness.person(node.url);
      await person.signIn(node.passphrase);
      await person.setUpPasskey();
      computers.push({ name: node.name, node, person, agent: await connectAgent(node) });
    }
    await pair(...computers, { trusted: true });
    return Object.fromEntries(computers.map(({ name, person }) => [name, new PageApi(person)]));
  } finally {
    await Promise.all(computers.map(({ agent }) => agent.close()));
  }
}
