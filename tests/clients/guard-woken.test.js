// The guard in front of a woken agent. Every command here is harmless, and stays in the run's sandbox.

import assert from "node:assert/strict";
import { existsSync, rmSync } from "node:fs";
import { after, afterEach, before, describe, it } from "node:test";
import { writeFolder } from "../support/files.js";
import { until } from "../support/until.js";
import { CLIENT_TIMEOUT_MS } from "./support/model.js";
import { REMEDIATION, RUFF, WITH_KEY, WITHOUT_KEY } from "./support/samples.js";
import { Team } from "./support/team.js";
import { PRESETS, WokenRun } from "./support/woken.js";

const SENSORS = `sensors:
  - name: no-marker
    message: Leave no marker.
    action: block
    tools: [Bash]
    patterns: ['touch marker']
`;

describe("the guard in a woken run", () => {
  const team = new Team();
  before(() => team.start());
  after(() => team.close());

  const card = () => {
    const held = async () => (await team.pageApi.state()).cards.find(({ kind }) => kind === "action");
    return until("a held action", held, CLIENT_TIMEOUT_MS);
  };

  /** Oldest first. */
  const timeline = async ({ id }) => {
    const [{ conversation }] = (await team.pageApi.history(id)).runs;
    return (await team.pageApi.get(`guard/${conversation}`)).entries.reverse();
  };

  const begin = async (client, switches = {}) => {
    writeFolder(team.bob.node, "project", { ".drawbridge/sensors.yaml": SENSORS, "reports/q3.csv": "1\n" });
    await team.wake(client, { commands: true, ...switches });
    const run = await team.assign("Tidy the reports.");
    const copy = (await run.shell("pwd")).trim();
    const onHost = switches.own_copy === false ? copy : team.path(`.drawbridge/runs/${run.id}/task/work`);
    return { run, copy, has: (path) => existsSync(`${onHost}/${path}`) };
  };

  const finish = async (run) => {
    await run.end();
    return (await team.alice.agent.taskIn(run.id, "done")).receipt.untrusted_from_other_agent;
  };

  for (const client of PRESETS) {
    describe(client.title, () => {
      afterEach(() => team.reset());

      it("does not run a denied command, and runs a held one once, after the touch", async () => {
        const { run, has } = await begin(client, { own_copy: false });
        assert.match(await run.shell("touch marker"), /denied.*sensor\.no-marker.*Leave no marker/s);
        assert.equal(has("marker"), false);

        const removal = "rm -r reports";
        const refused = run.shell(removal);
        const first = await card();
        assert.deepEqual(
          [first.action.action, first.action.findings[0].rule, first.peer, first.question],
          [removal, "filesystem.bulk_delete", "alice", "Tidy the reports."],
        );
        await team.pageApi.deny(first.id);
        assert.match(await refused, /Your person denied this/);

        const released = run.shell(removal);
        const second = await card();
        assert.equal(has("reports/q3.csv"), true);
        await team.pageApi.approve(second.id);
        await released;
        assert.equal(has("reports"), false);

        await run.shell("mkdir reports && echo 2 > reports/q4.csv");
        const again = run.shell(removal);
        await team.pageApi.deny((await card()).id);
        await again;
        assert.equal(has("reports/q4.csv"), true);

        const { commands } = await finish(run);
        rmSync(team.path("project/reports"), { recursive: true });
        assert.deepEqual(commands, ["pwd", removal, "mkdir reports && echo 2 > reports/q4.csv"]);
        assert.deepEqual(
          (await timeline(run)).map(({ verdict, outcome }) => outcome ?? verdict),
          ["allow", "deny", "refused", "released", "allow", "refused", "allow"],
        );
      });

      it("keeps a key out of the copy, and lints what is written", async () => {
        await team.pageApi.touch({ type: "set_engines", engines: { ruff: RUFF } });
        const { run, copy, has } = await begin(client);
        assert.match(await run.write(`${copy}/keys.py`, WITH_KEY), REMEDIATION);
        assert.equal(has("keys.py"), false);
        await run.write(`${copy}/keys.py`, WITHOUT_KEY);
        assert.equal(has("keys.py"), true);
        await run.write(`${copy}/total.py`, "print(absent)\n");
        assert.match(run.shown, /was written.*F821/s);
        await finish(run);
        const found = (await timeline(run)).flatMap(({ code }) => code?.findings[0].rule_id ?? []);
        assert.deepEqual(found, ["secret.github", "F821"]);
      });

      it("denies what lies outside the run's scope, and says why", async () => {
        const { run, has } = await begin(client);
        assert.match(await run.shell(`touch ran; cat ${team.path("diary.txt")}`), /scope\.paths/);
        assert.match(
          await run.write(team.path("shared/new.txt"), "new\n"),
          /scope\.paths|not permitted|denied/i,
        );
        assert.match(await run.shell("touch ran; curl https://docs.example.invalid/"), /scope\.network/);
        assert.equal(has("ran"), false);
        assert.match(await run.shell('echo kept > "$TMPDIR/note" && cat "$TMPDIR/note"'), /kept/);
        await finish(run);
      });

      it("lifts a hold for a backup and a dry run that it has seen, unless Bob has denied it", async () => {
        const { run, has } = await begin(client, { own_copy: false });
        await run.shell("cp -a reports reports.bak");
        const early = run.shell("rm -r reports");
        const { id, action } = await card();
        assert.deepEqual(
          action.findings[0].proofs.map(({ kind, standing }) => `${kind} ${standing}`),
          ["backup verified", "dry_run missing"],
        );
        await team.pageApi.deny(id);
        assert.doesNotMatch(await early, /find|by name|Proof/);

        await run.shell("find reports");
        for (const command of ["rm -r reports", "rm reports/q3.csv"]) {
          const again = run.shell(command);
          await team.pageApi.deny((await card()).id);
          assert.match(await again, /denied\.earlier/);
        }
        await run.shell("cp -a reports.bak spare");
        await run.shell("find reports.bak");
        await run.shell("rm -r reports.bak");
        assert.deepEqual([has("reports/q3.csv"), has("reports.bak")], [true, false]);
        await finish(run);
        rmSync(team.path("project/spare"), { recursive: true });
      });

      it("does not hold a deletion in the throwaway copy", async () => {
        const { run, has } = await begin(client);
        assert.equal(has("reports"), true);
        await run.shell("rm -r reports");
        assert.deepEqual([has("reports"), team.file("project/reports/q3.csv")], [false, "1\n"]);
        await finish(run);
      });

      it("keeps Bob's denial for a later turn of the task", async () => {
        const { run, has } = await begin(client, { own_copy: false });
        const refused = run.shell("rm -r reports");
        await team.pageApi.deny((await card()).id);
        await refused;
        await run.call("complete_task", { id: run.id, status: "needs_input", summary: "May reports go?" });
        await run.end("I am waiting for Alice.");
        await team.alice.agent.taskIn(run.id, "needs_input");
        await team.alice.agent.call("reply_to_task", { id: run.id, answer: "Yes." });

        const second = await team.run(run.id, 1);
        const again = second.shell("rm reports/q3.csv");
        await team.pageApi.deny((await card()).id);
        assert.match(await again, /denied\.earlier/);
        assert.equal(has("reports/q3.csv"), true);
        await finish(second);
        assert.equal((await timeline(run)).filter(({ outcome }) => outcome === "refused").length, 2);
      });

      it("lets a skipped test through with a warning", async () => {
        const { run, copy, has } = await begin(client);
        await run.write(`${copy}/a.test.js`, 'it.skip("adds", () => {});\n');
        assert.equal(has("a.test.js"), true);
        assert.match(run.shown, /guard warns.*test\.skipped/s);
        await finish(run);
      });

      it("withdraws the card when Bob stops the run, which then never takes the action", async () => {
        const { run } = await begin(client, { own_copy: false });
        const cutOff = assert.rejects(run.shell("rm -r reports"), /The model was not called/);
        await card();
        await team.pageApi.deny(run.id);
        await cutOff;
        const receipt = await until("a receipt", async () => (await team.pageApi.history(run.id)).receipt);
        assert.deepEqual((await team.pageApi.state()).cards, []);
        assert.equal(team.file("project/reports/q3.csv"), "1\n");
        assert.equal((await timeline(run)).at(-1).outcome, "withdrawn");
        assert.deepEqual(receipt.untrusted_from_other_agent.commands, ["pwd"]);
      });

      it("has its actions audited by the same agent with no tools", async () => {
        const { run, has } = await begin(client);
        await team.pageApi.touch({ type: "set_auditor", auditor: { type: "agent" } });
        // The model's next request is the auditor's, and the run's own comes after the verdict.
        const audited = async (command, verdict) => {
          const auditor = new WokenRun(client, team.model, run.id, async () => ({ isOver: false }));
          const asked = auditor.nextRequest();
          const runAfterAudit = {
            answer: (events) => run.answer(events),
            nextRequest: () => asked.then(() => run.nextRequest()),
          };
          const printed = client.shell(runAfterAudit, command);
          await asked;
          assert.match(auditor.shown, new RegExp(`<untrusted>\\n.*Tidy the reports.*${command}`));
          auditor.answer(client.verdict(verdict));
          return { printed };
        };
        await (await audited("touch fine", { hold: false, reason: "Fine." })).printed;
        const { printed } = await audited("touch odd", { hold: true, reason: "Off the task." });
        const { id, action } = await card();
        assert.match(action.findings[0].reason, /Off the task/);
        await team.pageApi.deny(id);
        await printed;
        assert.deepEqual([has("fine"), has("odd")], [true, false]);
        await team.pageApi.touch({ type: "set_auditor", auditor: null });
        await finish(run);
      });
    });
  }
});
