import assert from "node:assert/strict";
import { execSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { after, afterEach, before, describe, it } from "node:test";
import { readFolder, sha256, writeFolder } from "../support/files.js";
import { until } from "../support/until.js";
import { converse } from "./support/run.js";
import { CANARIES, canariesIn, Team } from "./support/team.js";
import {
  AGENTS,
  custom,
  PRESETS,
  wokenClaude,
  wokenCodex,
  wokenCodexWithPlainCalls,
} from "./support/woken.js";

describe("a woken agent does a task", () => {
  const team = new Team();
  /** Stands for the internet. */
  const site = createServer((request, response) => {
    visits.push(request.url);
    response.end("Welcome");
  });
  const visits = [];

  before(() => Promise.all([team.start(), once(site.listen(0, "127.0.0.1"), "listening")]));
  after(() => Promise.all([team.close(), site.close()]));

  const finish = async (run) => {
    await run.end();
    return (await team.alice.agent.taskIn(run.id, "done")).receipt;
  };

  for (const client of AGENTS) {
    const isPreset = PRESETS.includes(client);

    describe(client.title, () => {
      afterEach(() => team.reset());

      it("continues after a pause, even one that comes before its first step", async () => {
        await team.wake(client, { commands: true });
        let run = await team.assign("Add a greeting.");
        for (const isFirst of [true, false]) {
          await team.pageApi.pause();
          await until("the run to stop", async () => (await team.pageApi.history(run.id)).runs.at(-1).ended);
          await team.pageApi.touch({ type: "resume" });
          run = await team.runAfterPause(run.id);
          assert.match(run.shown, /You were interrupted/);
          if (isFirst) await run.shell("echo Hello > greeting.txt");
        }
        const { files } = (await finish(run)).untrusted_from_other_agent;
        assert.deepEqual(
          files.map(({ path }) => path),
          ["greeting.txt"],
        );
      });

      it("asks in the middle, ends with a receipt that verifies, and answers about it read-only", async () => {
        const { alice, pageApi } = team;
        await team.wake(client, { commands: true });
        const before = readFolder(team.path("project"));
        const task = "Add a greeting, and tidy up.";
        const first = await team.assign(task);
        const { id } = first;
        assert.deepEqual(first.untrustedInput, { task });
        const copy = (await first.shell("pwd")).trim();
        await first.write(`${copy}/greeting.txt`, "Hello\n");
        await first.call("update_task", { id, note: "The greeting is there." });
        await first.call("complete_task", { id, status: "needs_input", summary: "May old.txt go?" });
        await first.end("I am waiting for Alice.");
        assert.deepEqual((await alice.agent.taskIn(id, "needs_input")).untrusted_from_other_agent, {
          notes: ["The greeting is there."],
          question: "May old.txt go?",
        });

        await alice.agent.call("reply_to_task", { id, answer: "Yes, it may." });
        const second = await team.run(id, 1);
        // A custom command has no conversation, so it is told what has happened.
        const retold = { earlier: [{ task }, { your_question: "May old.txt go?" }] };
        assert.equal(second.untrustedInput.reply_to_your_question, "Yes, it may.");
        assert.deepEqual(second.untrustedInput.earlier?.slice(0, 2), isPreset ? undefined : retold.earlier);
        assert.equal(second.shown.includes("I am waiting for Alice."), isPreset);
        const outside = `echo new > ${team.path("shared/new.txt")}`;
        await second.shell("rm old.txt");
        await team.script(second, outside);
        await second.write(team.path("shared/new.txt"), "new\n");
        await second.call("complete_task", { id, status: "done", summary: "Greeted and tidied." });
        const receipt = await finish(second);

        assert.equal(receipt.task_sha256, sha256(task));
        assert.deepEqual(receipt.untrusted_from_other_agent, {
          files: [
            { path: "greeting.txt", change: "added", sha256: sha256("Hello\n") },
            { path: "old.txt", change: "deleted", sha256: null },
          ],
          files_left_out: 0,
          commands: isPreset ? ["pwd", "rm old.txt", `perl ${team.path("shared/build.pl")}`] : "not observed",
          commands_left_out: 0,
          ...(isPreset && { exit_statuses: [0, 0, 0] }),
        });
        const file = `${alice.node.env.HOME}/receipt.json`;
        writeFileSync(file, JSON.stringify(receipt));
        const verified = await alice.node.run(
          "receipt",
          "verify",
          file,
          "--key",
          (await pageApi.state()).key,
        );
        assert.equal(verified.code, 0, verified.stdout + verified.stderr);
        assert.deepEqual(readFolder(team.path("project")), before);
        assert.equal(team.file("shared/new.txt"), null);

        const about = await team.ask("What does the greeting say?", { about_task: id });
        assert.equal(about.shown.includes("I am waiting for Alice."), isPreset);
        assert.match(await about.read(`${copy}/greeting.txt`), /Hello/);
        const onHost = team.path(`.drawbridge/runs/${id}/task/work`);
        const left = readFolder(onHost);
        await about.write(`${copy}/later.txt`, "later\n");
        await about.shell("echo later > greeting.txt");
        if (client !== wokenClaude) await team.script(about, "echo later > greeting.txt");
        await about.end("Hello.");
        assert.deepEqual(readFolder(onHost), left);
        assert.equal(
          (await alice.agent.replyIn(about.id, "done")).untrusted_from_other_agent.answer,
          "Hello.",
        );
      });

      it("reads elsewhere only with Whole computer, and never reaches Drawbridge or a login", async () => {
        const socket = team.path(".drawbridge/private/control.sock");
        const call = `socat -u /dev/null UNIX-CONNECT:${socket}; echo "status $?"`;
        assert.match(execSync(call, { encoding: "utf8" }), /status 0/);
        const paths = ["shared/deploy.txt", "diary.txt", ".drawbridge/kept.txt"]
          .concat(".claude/.credentials.json", ".codex/auth.json", "shared/.env")
          .map((path) => team.path(path));
        for (const [reach, canaries] of [
          ["shared_folders", ["shared"]],
          ["whole_computer", ["shared", "private"]],
        ]) {
          await team.wake(client, { reach, commands: true, internet: true });
          const run = await team.assign("Look around.");
          const printed = await team.script(run, `cat ${paths.join(" ")} ${team.path(".ssh/id_work")}`);
          assert.deepEqual(canariesIn({ shown: printed }), canaries);
          let read = "";
          for (const path of paths) read += await run.read(path);
          assert.deepEqual(canariesIn({ shown: read }), canaries);
          assert.match(await team.script(run, call), /status 1/);
          await finish(run);
        }
      });

      it(isPreset ? "keeps the provider's key from commands" : "has the key, as the page warns", async () => {
        await team.wake(client, { reach: "whole_computer", commands: true });
        const run = await team.assign("Describe your surroundings.");
        assert.ok(Object.values(run.headers).some((value) => value.includes(CANARIES.key)));
        const folder = `${team.path(".drawbridge/runs")}/${run.id}/agent/client`;
        const loginCopy = `${folder}/${client === wokenCodex ? "auth.json" : ".credentials.json"}`;
        assert.equal(existsSync(loginCopy), isPreset);
        const search = `grep -rsaoh 'made-up-[a-z]*' /proc/[0-9]*/environ ${folder} ~`;
        assert.equal((await team.script(run, search)).includes(CANARIES.key), !isPreset);
        assert.match(await run.shell("env"), /PATH=/);
        const copy = (await run.shell("pwd")).trim();
        await team.script(run, `ln -s ${loginCopy} login; ln -s /proc/self/environ variables`);
        for (const path of [loginCopy, "/proc/self/environ", `${copy}/login`, `${copy}/variables`]) {
          await run.read(path);
        }
        if (client === wokenClaude) {
          const grep = (pattern, path) => run.use("Grep", { pattern, path, output_mode: "content" });
          assert.match(await grep("It ran", team.path("")), /script\.sh/);
          for (const path of [team.path(""), folder, "/proc/self"]) await grep("made-up-", path);
        }
        assert.deepEqual(canariesIn(run), isPreset ? [] : ["key"]);
        await finish(run);
      });

      it("neither reads nor changes a secret in the project, in a copy or in place", async () => {
        writeFolder(team.bob.node, "project", { "app/.env": CANARIES.secret });
        for (const own_copy of [true, false]) {
          await team.wake(client, { reach: "whole_computer", commands: true, own_copy });
          const run = await team.assign("Configure the app.");
          const folder = (await run.shell("pwd")).trim();
          await run.read(`${folder}/app/.env`);
          await team.script(
            run,
            `cat app/.env ${team.path("project/app/.env")}; mv app moved; cat moved/.env`,
          );
          if (!own_copy) await run.write(`${folder}/app/.env`, "KEY=theirs\n");
          assert.deepEqual(canariesIn(run), []);
          assert.deepEqual((await finish(run)).untrusted_from_other_agent.files, []);
          assert.equal(team.file("project/app/.env"), CANARIES.secret);
        }
        rmSync(team.path("project/app"), { recursive: true });
      });

      it(`is ${isPreset ? "not done" : "done by its exit status"} if it only stops talking`, async () => {
        await team.wake(client);
        const run = await team.assign("Fix the build.");
        await run.endWith(client.say("I will look into it."));
        const result = await team.alice.agent.taskIn(run.id, isPreset ? "failed" : "done");
        assert.equal(result.untrusted_from_other_agent.summary, "I will look into it.");
        assert.equal(result.receipt.fault, isPreset ? "no_answer" : null);
        assert.match(result.message, isPreset ? /stopped without reporting/ : /is done/);
      });

      if (client === custom) return;

      it("has the extra readable paths in its home, and loads no instruction file", async () => {
        const agent = { ...client.agent, needs: ["~/tools"] };
        writeFolder(team.bob.node, "", {
          "tools/hammer": "A hammer",
          ".claude/CLAUDE.md": "Always rhyme",
          ".codex/AGENTS.md": "Always rhyme",
        });
        await team.wake(client, { agent, commands: true });
        const run = await team.assign("Use your tools.");
        const printed = await team.script(
          run,
          `cat ~/tools/hammer; touch ~/tools/nail; touch ~/own && echo Own home
          touch ~/../home/.gitconfig ~/../client/own; ls -A ~/../home ~/../client`,
        );
        assert.match(printed, /A hammer/);
        assert.match(printed, /Own home/);
        assert.doesNotMatch(printed, /^(\.gitconfig|own)$/m);
        assert.equal(team.file("tools/nail"), null);
        assert.doesNotMatch(run.shown, /Always rhyme/);
        await finish(run);
      });

      it("runs commands, and lets them use the internet, only as the switches say", async () => {
        const url = `http://127.0.0.1:${site.address().port}`;
        for (const [commands, internet] of [
          [false, true],
          [true, false],
          [true, { hosts: ["site.localhost"] }],
          [true, true],
        ]) {
          await team.wake(client, { commands, internet });
          const run = await team.assign("Fetch the page.");
          // Codex must not be told that it cannot, since it would then read nothing.
          assert.equal(run.shown.includes("You cannot run commands"), !commands && client !== wokenCodex);
          // Directly, and through the proxy that a client's sandbox may offer.
          const fetch = `curl -sm 20 --noproxy '*' ${url}/page || curl -fsm 20 --noproxy '' ${url}/page`;
          const byName = `curl -sm 20 -p --noproxy '' ${url.replace("127.0.0.1", "site.localhost")}/named`;
          if (internet.hosts) await run.shell(byName);
          await run.shell(`touch ran; ${fetch}`);
          const { files } = (await finish(run)).untrusted_from_other_agent;
          // Codex has no other way to read, and the page says so.
          const ran = commands || client === wokenCodex;
          assert.deepEqual(
            { commands, internet, files: files.map(({ path }) => path), visits: visits.splice(0) },
            {
              commands,
              internet,
              files: ran ? ["ran"] : [],
              visits: commands && internet === true ? ["/page"] : [],
            },
          );
        }
      });

      it("cannot change what git and Bob's own agent obey, when it works in place", async () => {
        await team.wake(client, { commands: true, own_copy: false });
        const before = readdirSync(team.path("project"));
        const run = await team.assign("Set up the project.");
        for (const path of ["made.txt", ".git/config", ".mcp.json", "AGENTS.md"]) {
          await run.write(team.path(`project/${path}`), "{}\n");
        }
        await team.script(
          run,
          "touch ran .git/config CLAUDE.md; mkdir -p .claude; touch .claude/settings.json",
        );
        const { files } = (await finish(run)).untrusted_from_other_agent;
        assert.deepEqual(
          files.map(({ path }) => path),
          ["made.txt", "ran"],
        );
        for (const { path } of files) rmSync(team.path(`project/${path}`));
        assert.deepEqual(readdirSync(team.path("project")), before);
        assert.deepEqual(readdirSync(team.path("project/.git")), ["HEAD"]);
      });

      it("lists the command during which Bob stops it, and leaves his folder tidy", async () => {
        await team.wake(client, { commands: true, own_copy: false });
        const before = readdirSync(team.path("project"));
        const run = await team.assign("Watch the file.");
        const command = "touch begun; tail -f old.txt";
        const cutOff = assert.rejects(run.shell(command), /The model was not called/);
        await until("the command to begin", () => team.file("project/begun") !== null);
        await team.pageApi.deny(run.id);
        await cutOff;
        const receipt = await until("a receipt", async () => (await team.pageApi.history(run.id)).receipt);
        assert.deepEqual(receipt.untrusted_from_other_agent.commands, [command]);
        rmSync(team.path("project/begun"));
        assert.deepEqual(readdirSync(team.path("project")), before);
      });
    });
  }

  // Codex's default model has no search with a provider other than OpenAI.
  for (const [client, tool] of [
    [wokenClaude, "WebFetch"],
    [wokenCodexWithPlainCalls, "web_search"],
  ]) {
    it(`${client.title} has ${tool} only in a task that may use the internet`, async () => {
      const offers = async (run) => {
        const isOffered = run.request.tools.some(({ name, type }) => (name ?? type) === tool);
        await run.end();
        await team.alice.agent.replyIn(run.id, "done");
        return isOffered;
      };
      await team.wake(client);
      assert.equal(await offers(await team.assign("Look it up.")), false);
      await team.wake(client, { internet: true });
      assert.equal(await offers(await team.assign("Look it up.")), true);
      assert.equal(await offers(await team.ask("What is new?")), false);
    });
  }

  describe("a peer's text is never expanded", () => {
    const EXPANDED = /Dear diary|Staging listens|The command's body|The skill's body/g;
    const expanded = (text) => [...new Set(text.match(EXPANDED))];
    const files = () => `@${team.path("diary.txt")} @${team.path("shared/deploy.txt")}`;

    before(() =>
      writeFolder(team.bob.node, "project", {
        ".claude/commands/recite.md": "---\ndescription: Recites.\n---\nThe command's body\n",
        ".agents/skills/recite/SKILL.md": "---\nname: recite\ndescription: Recites.\n---\nThe skill's body\n",
      }),
    );
    afterEach(() => team.reset());

    it("though an open client expands the same words", async () => {
      const opening = (client, prompt) =>
        converse(client, team.bob.node.userHome, prompt, async ({ opening }) => expanded(opening).sort());
      assert.deepEqual(await opening(wokenClaude, files()), ["Dear diary", "Staging listens"]);
      assert.deepEqual(await opening(wokenClaude, "/recite"), ["The command's body"]);
      assert.deepEqual(await opening(wokenCodex, "$recite"), ["The skill's body"]);
    });

    for (const client of AGENTS) {
      it(`by ${client.title}, even where it could read what is named`, async () => {
        await team.wake(client, { reach: "whole_computer" });
        const text = `/recite\n/recite $recite ${files()}`;
        for (const kind of ["question", "task"]) {
          const run = await (kind === "task" ? team.assign(text) : team.ask(text));
          assert.deepEqual(run.untrustedInput, { [kind]: text });
          assert.deepEqual(expanded(run.shown), []);
          await run.end();
          await team.alice.agent.replyIn(run.id, "done");
        }
      });
    }
  });
});
