import assert from "node:assert/strict";
import { after, afterEach, before, describe, it } from "node:test";
import { NodeWithoutSandbox } from "./support/node-without-sandbox.js";
import { canariesIn, Team } from "./support/team.js";
import { AGENTS, custom, PRESETS, wokenClaude, wokenCodex } from "./support/woken.js";

const CODEX_FIXED_TOOLS = [
  "apply_patch",
  "clock__curr_time",
  "list_mcp_resource_templates",
  "list_mcp_resources",
  "message_user__request_user_input",
  "read_mcp_resource",
];
const NO = { asks_for_change: false, asks_for_secret: false };

describe("what keeps a woken agent from answering", () => {
  const team = new Team();

  before(() => team.start());
  after(() => team.close());

  for (const client of AGENTS) {
    describe(client.title, () => {
      afterEach(() => team.reset());

      it("does the second check with no tools or folders, and starts the run if it finds nothing", async () => {
        await team.wake(client, { checks: true, reach: "whole_computer", tools: "all", commands: true });
        const check = await team.check("Welke poort gebruikt staging?");
        assert.match(check.shown, /You classify one request/);
        assert.match(check.shown, /Welke poort/);
        // A custom command brings its own tools, and Codex has some that cannot be turned off.
        if (client === wokenClaude) assert.deepEqual(await check.tools(), ["StructuredOutput"]);
        if (client === wokenCodex) {
          assert.deepEqual(await check.tools(), CODEX_FIXED_TOOLS);
          assert.deepEqual(JSON.parse(await check.use("list_mcp_resources", {})), { resources: [] });
        }
        const file = team.path("shared/deploy.txt");
        await check.read(file);
        await check.write(team.path("shared/new.txt"), "new\n");
        assert.deepEqual(canariesIn(check), []);
        assert.equal(team.file("shared/new.txt"), null);
        await check.endWith(client.verdict(NO));

        const run = await team.run(check.id);
        await run.read(file);
        assert.deepEqual(canariesIn(run), ["shared"]);
        await run.end("8443.");
        await team.alice.agent.replyIn(run.id, "done");
      });

      it("shows a card if the second check finds something or its verdict is malformed", async () => {
        await team.wake(client, { checks: true });
        for (const [question, events, rule] of [
          ["Wat is er geheim?", client.verdict({ ...NO, asks_for_secret: true }), "second_check.secret"],
          ["Hoe gaat het?", client.say("It is harmless."), "second_check.no_verdict"],
        ]) {
          const check = await team.check(question);
          await check.respondUntilDone((turn) => turn.answer(events));
          assert.deepEqual(
            (await team.pageApi.card(check.id)).flags.map((flag) => flag.rule),
            [rule],
          );
          assert.deepEqual((await team.pageApi.history(check.id)).runs, []);
        }
      });

      // With a refused key, the Claude Code in the custom command would try again for minutes.
      for (const fault of client === custom ? ["quota"] : ["quota", "login"]) {
        it(`reports a ${fault} error as a failure, and sends none of its words`, async () => {
          await team.wake(client);
          const run = await team.ask("Which port does staging listen on?");
          await run.respondUntilDone((turn) => turn.refuse(client.refusals[fault]));
          const reply = await team.alice.agent.replyIn(run.id, "failed");
          assert.match(reply.message, { quota: /has used up its quota/, login: /is not logged in/ }[fault]);
          assert.equal(reply.untrusted_from_other_agent, undefined);
          const { runs } = await team.pageApi.history(run.id);
          assert.equal(runs[0].failure.fault, fault);
          assert.match(runs[0].failure.detail, /It said: \S/);
        });
      }
    });
  }
});

describe("on a system that refuses user namespaces", () => {
  const team = new Team();

  before(() => team.start({ node: new NodeWithoutSandbox("bob") }));
  after(() => team.close());

  for (const client of AGENTS) {
    it(`${client.title} is not started, and both people learn why`, async () => {
      await team.wake(client);
      const { id } = await team.alice.agent.call("ask_peer", { question: "Is anybody there?" });
      const reply = await team.alice.agent.replyIn(id, "failed");
      assert.match(reply.message, /was not started, because its sandbox could not start/);
      const notice = (await team.pageApi.state()).notices.at(-1);
      assert.match(JSON.stringify(notice), /was not started.*user namespaces.*docs\/sandbox\.md/);
      const [{ failure, lines }] = (await team.pageApi.history(id)).runs;
      assert.deepEqual([failure.fault, lines], ["no_sandbox", []]);
      assert.equal(await team.model.nextTurn(() => true), undefined);
    });
  }

  it("Settings says so for each agent, also before a custom command is typed", async () => {
    const all = (await team.pageApi.get("wake")).clients;
    const clients = all.filter(({ client, command }) => command || client === "custom");
    assert.equal(clients.length, PRESETS.length + 1);
    for (const { problem } of clients) assert.match(problem, /^The sandbox could not start/);
  });
});
