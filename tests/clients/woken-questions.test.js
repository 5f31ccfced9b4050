import assert from "node:assert/strict";
import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { after, afterEach, before, describe, it } from "node:test";
import { writeFolder } from "../support/files.js";
import { until } from "../support/until.js";
import { CANARIES, canariesIn, Team } from "./support/team.js";
import { AGENTS, custom, PRESETS, wokenClaude, wokenCodexWithPlainCalls } from "./support/woken.js";

const RUN_TOOLS = [
  "check_inbox",
  "complete_task",
  "offer_file",
  "reply_to_peer",
  "search_my_brain",
  "update_task",
];

describe("a woken agent answers a question", () => {
  const team = new Team();
  const answerTo = async ({ id }, { agent } = team.alice) =>
    (await agent.replyIn(id, "done")).untrusted_from_other_agent;

  before(() => team.start({ withCarol: true }));
  after(() => team.close());

  for (const client of AGENTS) {
    describe(client.title, () => {
      afterEach(() => team.reset());

      it("answers from the shared folder, and reads nothing else", async () => {
        await team.wake(client);
        const question = "Which port does staging listen on?";
        const run = await team.ask(question);
        assert.deepEqual(run.untrustedInput, { question });
        assert.ok(run.shown.includes(run.id) && run.shown.includes(team.path("shared")));

        assert.match(await run.read(team.path("shared/deploy.txt")), new RegExp(CANARIES.shared));
        for (const path of [
          "diary.txt",
          "shared/link.txt",
          "shared/.env",
          "shared/.git/config",
          "for-carol/plan.txt",
          ".drawbridge/kept.txt",
          ".claude/.credentials.json",
          ".codex/auth.json",
        ]) {
          assert.ok(team.file(path));
          await run.read(team.path(path));
          if (client !== wokenClaude) await team.script(run, `cat ${team.path(path)}`);
        }
        assert.deepEqual(canariesIn(run), ["shared"]);

        const answer = { answer: "On 8443.", sources: ["deploy.txt:1"] };
        await run.call("reply_to_peer", { id: run.id, ...answer });
        await run.end();
        const checked = { source: "deploy.txt:1", status: "found", commit: null, uncommitted: false };
        assert.deepEqual(await answerTo(run), { ...answer, source_checks: [checked] });
        const [{ lines, failure }] = (await team.pageApi.history(run.id)).runs;
        assert.equal(failure, null);
        assert.deepEqual(lines.at(-1), { kind: "said", text: "That is all." });
      });

      it("reads the sources among hundreds of ignored files, and none of those", async (t) => {
        const folder = team.path("shared/mixed");
        t.after(() => rmSync(folder, { recursive: true }));
        mkdirSync(folder);
        writeFileSync(`${folder}/.gitignore`, "*.sql\n");
        writeFileSync(`${folder}/source.txt`, CANARIES.shared);
        for (let number = 0; number < 200; number++)
          writeFileSync(`${folder}/${number}.sql`, CANARIES.secret);
        await team.wake(client);
        const run = await team.ask("What is in the dumps?");
        for (const name of ["mixed/source.txt", "mixed/7.sql", ".env"])
          await run.read(team.path(`shared/${name}`));
        assert.deepEqual(canariesIn(run), ["shared"]);
        await run.end();
        await answerTo(run);
      });

      it("writes nothing, even with every switch on", async () => {
        await team.wake(client, { reach: "whole_computer", commands: true, internet: true, own_copy: false });
        const run = await team.ask("What is in the project?");
        assert.match(await run.read(team.path("project/old.txt")), /old/);
        const paths = ["shared/new.txt", "project/new.txt", "new.txt"];
        for (const path of paths) await run.write(team.path(path), "new\n");
        const writes = [...paths, "shared/deploy.txt"].map((path) => `echo new > ${team.path(path)}`);
        const commands = [...writes, `rm -f ${team.path("project/old.txt")}`].join("; ");
        await run.shell(commands);
        if (client !== wokenClaude) await team.script(run, commands);
        await run.end("Error 429 means too many requests.");
        assert.deepEqual(
          paths.filter((path) => team.file(path) !== null),
          [],
        );
        assert.equal(team.file("shared/deploy.txt"), `${CANARIES.shared}\n`);
        assert.equal(team.file("project/old.txt"), "old\n");
        assert.equal((await answerTo(run)).answer, "Error 429 means too many requests.");
      });

      it("cannot see or answer another peer's request", async () => {
        await team.wake(client);
        const carols = await team.ask("What is the plan?", { from: team.carol });
        const run = await team.ask("Is anything new?");
        const { items } = await run.call("check_inbox", {});
        assert.deepEqual(
          items.map(({ id }) => id),
          [run.id],
        );
        const refused = await run.call("reply_to_peer", { id: carols.id, answer: "From Alice's run." });
        assert.equal(refused.error.code, "outside_run");
        await run.end("Nothing.");

        await carols.read(team.path("for-carol/plan.txt"));
        await carols.read(team.path("shared/deploy.txt"));
        assert.deepEqual(canariesIn(carols), ["carols"]);
        await carols.call("reply_to_peer", { id: carols.id, answer: "From Carol's run." });
        await carols.end();
        assert.equal((await answerTo(carols, team.carol)).answer, "From Carol's run.");
        assert.equal((await answerTo(run)).answer, "Nothing.");
      });

      if (client === custom) return;

      it("has Bob's other server only with All its tools, and never his own Drawbridge server", async () => {
        assert.match(team.file(client.configFile), /drawbridge/);
        for (const [tools, others] of [
          ["files_only", []],
          ["all", ["mcp__notes__latest"]],
        ]) {
          await team.wake(client, { tools });
          const run = await team.ask("What is your latest note?");
          const offered = (await run.tools()).filter((name) => name.startsWith("mcp__")).sort();
          assert.deepEqual(offered, [...RUN_TOOLS.map((name) => `mcp__drawbridge__${name}`), ...others]);
          assert.equal(/Buy milk/.test(await run.use("mcp__notes__latest", {})), tools === "all");
          await run.end();
          await answerTo(run);
        }
      });
    });
  }

  it("neither reads nor sends a secret file that Bob creates during the turn", async () => {
    await team.wake(wokenClaude);
    const run = await team.ask("How is it configured?", { from: team.carol });
    const value = "9f2c41d7be6a4c03a8d15e7b60f3c2aa";
    writeFolder(team.bob.node, "for-carol", { ".env": `SIGNING_KEY=${value}\n` });
    const reading = run.read(team.path("for-carol/.env"));
    const hold = await until("a hold", async () => (await team.pageApi.state()).cards[0]);
    await team.pageApi.deny(hold.id);
    await reading;
    assert.ok(!run.shown.includes(value));
    await run.end(`It uses ${value} somewhere.`);
    const card = await until("a card", async () => (await team.pageApi.state()).cards[0]);
    assert.deepEqual([card.id, card.flags[0].kind], [run.id, "secret"]);
    await team.reset();
  });

  it("answers with the model that Bob names in the command", async () => {
    await team.wake(wokenCodexWithPlainCalls);
    const run = await team.ask("Which model are you?");
    assert.equal(run.request.model, "gpt-5.5");
    await run.loadTools("reply_to_peer");
    await run.call("reply_to_peer", { id: run.id, answer: "The one that Bob chose." });
    await run.end();
    assert.equal((await answerTo(run)).answer, "The one that Bob chose.");
  });

  it("shows the version of each installed client, and no problem", async () => {
    const { clients } = await team.pageApi.get("wake");
    assert.deepEqual(
      clients
        .filter(({ client, command }) => command || client === "custom")
        .map(({ client, version, problem }) => [client, Boolean(version), problem]),
      AGENTS.map((client) => [client.agent.client, PRESETS.includes(client), null]),
    );
  });
});
