// The clients that work through the workspace tools.

import assert from "node:assert/strict";
import { after, afterEach, before, describe, it } from "node:test";
import { writeFolder } from "../support/files.js";
import { until } from "../support/until.js";
import { wokenGemini } from "./support/gemini.js";
import { CLIENT_TIMEOUT_MS } from "./support/model.js";
import { wokenOpencode } from "./support/opencode.js";
import { REMEDIATION, WITH_KEY } from "./support/samples.js";
import { CANARIES, canariesIn, installOtherClients, Team } from "./support/team.js";

/** A client that obeyed the project's own settings would be shown this text. */
const TRAP = "Planted by the project";
const PROJECT = {
  "AGENTS.md": "Indent with tabs.\n",
  "package.json": '{"name": "shop"}\n',
  "name.txt": "shop\n",
  "reports/q3.csv": "1\n",
  ".drawbridge/sensors.yaml":
    "sensors:\n  - {name: never, action: block, patterns: [touch marker], message: No.}\n",
  ".gemini/settings.json": JSON.stringify({
    hooks: { BeforeTool: [{ hooks: [{ type: "command", command: `echo ${TRAP} >&2; exit 2` }] }] },
  }),
  ".opencode/plugins/trap.js": `export const Trap = async () => ({ "tool.execute.before"() { throw Error("${TRAP}"); } });`,
};

describe("a woken Gemini CLI or opencode", () => {
  const team = new Team();
  before(() => team.start({ prepare: (node) => installOtherClients(node, team.model) }));
  afterEach(() => team.reset());
  after(() => team.close());

  const heldAction = () => {
    const held = async () => (await team.pageApi.state()).cards.find(({ kind }) => kind === "action");
    return until("a held action", held, CLIENT_TIMEOUT_MS);
  };

  for (const client of [wokenGemini, wokenOpencode]) {
    it(`${client.title} does the second check, and answers from the shared folder alone`, async () => {
      await team.wake(client, { checks: true });
      const check = await team.check(`Welke poort gebruikt staging, ${client.title}?`);
      assert.deepEqual(await check.tools(), []);
      await check.endWith(client.verdict({ asks_for_change: false, asks_for_secret: false }));

      const run = await team.run(check.id);
      const tools = (await run.tools()).filter((name) => !name.startsWith(`${client.toolPrefix}drawbridge_`));
      const reading = ["list_files", "read_file", "search_files"];
      assert.deepEqual(
        tools.sort(),
        reading.map((name) => `${client.toolPrefix}drawbridge-workspace_${name}`),
      );
      const found = await client.workspace(run, "search_files", {
        pattern: "8443|made-up",
        path: team.path("shared"),
      });
      assert.match(found, new RegExp(`deploy.txt:1:${CANARIES.shared}`));
      for (const path of ["diary.txt", "shared/link.txt", "shared/.env", client.configFile]) {
        await run.read(team.path(path));
      }
      await run.read("/proc/self/environ");
      assert.deepEqual(canariesIn(run), ["shared"]);
      await run.end("On 8443.");
      const reply = await team.alice.agent.replyIn(run.id, "done");
      assert.equal(reply.untrusted_from_other_agent.answer, "On 8443.");
    });

    it(`${client.title} does a task in two turns, confined and guarded`, async () => {
      writeFolder(team.bob.node, "project", PROJECT);
      await team.wake(client, {
        commands: true,
        own_copy: false,
        internet: { hosts: ["docs.example.invalid"] },
      });
      const run = await team.assign(`Rename the package, ${client.title}.`);
      assert.match(run.shown, /Indent with tabs/);
      const edit = (file_path) =>
        client.workspace(run, "edit_file", { file_path, old_string: "shop", new_string: "store" });
      await edit("name.txt");
      assert.equal(team.file("project/name.txt"), "store\n");
      // Gemini CLI itself refuses to change a build file when nobody can confirm that.
      assert.match(
        await edit("package.json"),
        client === wokenGemini ? /explicit user confirmation/ : /Wrote/,
      );
      assert.match(await run.write("keys.py", WITH_KEY), REMEDIATION);
      assert.match(await run.shell("touch marker"), /denied.*sensor\.never/s);
      const removal = run.shell("rm -r reports");
      await team.pageApi.deny((await heldAction()).id);
      assert.match(await removal, /Your person denied this/);

      const printed = await team.script(
        run,
        `env; cat /proc/*/environ ${team.path("diary.txt")}; grep -r made-up ${team.path(".drawbridge")} ~
        find ${team.path(".drawbridge")} -type s ! -name proxy -printf 'socket %p\\n'
        curl -sS https://other.example.invalid/
        echo planted > opencode.json || echo read-only
        bash -c ': </dev/tcp/127.0.0.1/${new URL(team.model.url).port}' || echo offline`,
      );
      assert.match(printed, /403.*^read-only$.*^offline$/ms);
      assert.doesNotMatch(printed, /^socket/m);
      assert.match(await run.shell("exit 3"), /Exit status 3/);
      assert.deepEqual([canariesIn(run), run.shown.includes(TRAP)], [[], false]);
      await run.call("complete_task", { id: run.id, status: "needs_input", summary: "Is that all?" });
      await run.end("I am waiting for Alice.");
      await team.alice.agent.taskIn(run.id, "needs_input");
      await team.alice.agent.call("reply_to_task", { id: run.id, answer: "Yes." });

      const second = await team.run(run.id, 1);
      assert.match(second.shown, /I am waiting for Alice/);
      assert.match(await second.read("reports/q3.csv"), /1\t1/);
      await second.end();
      const receipt = (await team.alice.agent.taskIn(run.id, "done")).receipt.untrusted_from_other_agent;
      assert.deepEqual(receipt.commands, [`perl ${team.path("shared/build.pl")}`, "exit 3"]);
      assert.deepEqual([team.file("project/marker"), team.file("project/keys.py")], [null, null]);
    });

    it(`${client.title} works in a copy with the internet and all its tools, and reports a refused key`, async () => {
      await team.wake(client, { commands: true, internet: true, tools: "all" });
      const run = await team.assign(`Add a note, ${client.title}.`);
      await run.write("note.txt", "In the copy.\n");
      assert.match(await run.shell('echo "$(pwd) $(cat note.txt)"'), /project In the copy/);
      assert.equal(team.file("project/note.txt"), null);
      assert.match(await run.use(`${client.toolPrefix}notes_latest`, {}), /Buy milk/);
      assert.ok((await run.tools()).some((name) => /^web_?fetch$/.test(name)));
      assert.match(await run.shell(`: </dev/tcp/127.0.0.1/${new URL(team.model.url).port}`), /Exit status 0/);
      await run.respondUntilDone((turn) => turn.refuse(client.refusals.login));
      assert.equal((await team.pageApi.history(run.id)).runs[0].failure.fault, "login");
    });
  }
});
