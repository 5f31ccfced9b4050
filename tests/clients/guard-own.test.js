// Every command here is harmless if it does run: it makes or deletes something in a scratch folder.

import assert from "node:assert/strict";
import { chmodSync, readFileSync, watch } from "node:fs";
import { join } from "node:path";
import { describe, it } from "node:test";
import { writeFolder } from "../support/files.js";
import { Harness } from "../support/harness.js";
import { Node } from "../support/node.js";
import { until } from "../support/until.js";
import { GuardedProject, OWN_CLIENTS } from "./support/guarded-project.js";
import { CLIENT_TIMEOUT_MS } from "./support/model.js";
import { PageApi } from "./support/page-api.js";
import { REMEDIATION, RUFF, WITH_KEY, WITHOUT_KEY } from "./support/samples.js";

const FILES = {
  ".drawbridge/sensors.yaml": `sensors:
  - {name: never, action: block, patterns: [denied], message: Use the release job instead.}
  - {name: ask_first, action: hold, patterns: [touch held], message: Ann wants to know.}
`,
  "stand-ins/mkfs.ext4": "#!/bin/sh\ntouch formatted\n",
  "records/2025.csv": "one\n",
  "records/old/2024.csv": "two\n",
  "notes.txt": "Before.\n",
};

function projectWithoutNode(t, client) {
  const node = new Node("ann");
  t.after(() => node.close());
  return new GuardedProject(client, node, FILES);
}

for (const client of Object.values(OWN_CLIENTS)) {
  describe(`the guard in a person's own ${client.title}, with no node`, () => {
    it("lets ordinary work run, stops the rest with the reason, and lets the agent end", async (t) => {
      const guarded = projectWithoutNode(t, client);
      chmodSync(join(guarded.project, "stand-ins/mkfs.ext4"), 0o755);
      await guarded.init();
      await guarded.converse(async ({ shell, write }) => {
        await shell("touch ordinary");
        assert.match(await shell("touch denied"), /Use the release job instead/);
        assert.match(await write("denied.txt", "Text.\n"), /Use the release job instead/);
        assert.match(await shell("./stand-ins/mkfs.ext4 /dev/sd-no-such-disk"), /filesystem\.wipe/);
        // Claude Code asks by itself, and nobody is there. Codex cannot ask.
        const held = await shell("touch held");
        assert.match(held, client === OWN_CLIENTS.codex ? /drawbridge start/ : /Ann wants to know/);
      });
      const made = ["ordinary", "denied", "denied.txt", "formatted", "held"].filter((name) =>
        guarded.has(name),
      );
      assert.deepEqual(made, ["ordinary"]);
    });

    it("works in every project with --global, until it is removed", async (t) => {
      const guarded = projectWithoutNode(t, client);
      await guarded.init("--global");
      await guarded.converse(({ shell }) => shell("touch denied"));
      assert.ok(!guarded.has("denied"));
      guarded.guard("remove", client.agent, "--global");
      await guarded.converse(({ shell }) => shell("touch denied"));
      assert.ok(guarded.has("denied"));
    });

    it("works in a linked worktree, and leaves nothing to commit", async (t) => {
      const guarded = projectWithoutNode(t, client);
      const git = guarded.becomeWorktree();
      await guarded.init();
      await guarded.converse(async ({ shell }) => assert.match(await shell("touch denied"), /release job/));
      assert.equal(git("status", "--porcelain"), "");
    });

    it("blocks when Drawbridge is gone, and still lets the agent end", async (t) => {
      const guarded = projectWithoutNode(t, client);
      await guarded.init();
      await guarded.simulateMissingBinary();
      await guarded.converse(async ({ shell }) => assert.match(await shell("touch ordinary"), /guard init/));
      assert.ok(!guarded.has("ordinary"));
    });

    it("lifts the hold on a removal after a backup and a listing, where nobody was asked", async (t) => {
      const guarded = projectWithoutNode(t, client);
      await guarded.init();
      await guarded.converse(async ({ shell }) => {
        assert.match(await shell("rm -r records"), /filesystem\.bulk_delete/);
        await shell("cp -a records records-copy");
        assert.match(await shell("rm -r records"), /backup: verified.*dry_run: missing/);
        assert.ok(guarded.has("records"));
        await shell("ls -R records && false");
        assert.match(await shell("rm -r records"), /dry_run: missing/);
        await shell("ls -R records");
        const shown = await shell("rm -r records");
        assert.ok(!guarded.has("records"), shown);
      });
    });

    it("keeps a key off the disk, says how to fix the code, and lints what is written", async (t) => {
      const guarded = projectWithoutNode(t, client);
      writeFolder(guarded.node, "d", { "guard/settings.json": JSON.stringify({ engines: { ruff: RUFF } }) });
      const names = [];
      const watcher = watch(guarded.project, (_, name) => names.push(name));
      t.after(() => watcher.close());
      await guarded.init();
      await guarded.converse(async ({ write, shown }) => {
        assert.match(await write("keys.py", WITH_KEY), REMEDIATION);
        assert.ok(!guarded.has("keys.py") && !names.some((name) => name.includes("keys")), `${names}`);
        assert.doesNotMatch(await write("keys.py", WITHOUT_KEY), /Drawbridge/);
        await write("total.py", "print(absent)\n");
        assert.match(shown(), /was written.*total\.py:1:7.*F821/s);
      });
      assert.ok(guarded.has("total.py") && names.includes("keys.py"));
    });

    it("can restore a file that the agent overwrote", async (t) => {
      const guarded = projectWithoutNode(t, client);
      const notes = () => readFileSync(join(guarded.project, "notes.txt"), "utf8");
      await guarded.init();
      await guarded.converse(async ({ shell, write }) => {
        await shell("cat notes.txt");
        await write("notes.txt", "After.\n");
      });
      assert.equal(notes(), "After.\n");
      guarded.guard("restore", "notes.txt");
      assert.equal(notes(), "Before.\n");
    });
  });
}

describe("the guard in a person's own Claude Code, whose prompts are answered", () => {
  it("asks again about what was denied, whatever the proofs, until the person approves", async (t) => {
    const guarded = projectWithoutNode(t, OWN_CLIENTS.claudeCode);
    await guarded.init();
    await guarded.converseWithPrompts(async ({ shell, shown }) => {
      assert.match(await shell("rm notes.txt && touch held && false", "allow"), /Ann wants to know/);
      await shell("echo Again > notes.txt");
      assert.equal(await shell("rm notes.txt"), undefined);

      assert.match(await shell("rm -r records", "deny"), /filesystem\.bulk_delete/);
      assert.doesNotMatch(shown(), /Alternatively, first|Proof backup/);
      assert.equal(await shell("cp -a records records-copy"), undefined);
      await shell("ls -R records");
      for (const command of ["rm -r records", "rm records/2025.csv", "mv records build"]) {
        assert.match(await shell(command, "deny"), /denied\.earlier/);
      }
      assert.ok(guarded.has("records/2025.csv"));
      await shell("rm -r records", "allow");
    });
    assert.ok(!guarded.has("records"));
  });
});

describe("the guard in a person's own Codex, with a node", () => {
  it("runs a held command only after the touch, and only once", async (t) => {
    const harness = new Harness();
    t.after(() => harness.close());
    const { node, person } = await harness.computer("ann");
    const [pageApi, guarded] = [new PageApi(person), new GuardedProject(OWN_CLIENTS.codex, node, FILES)];
    const findCard = async () => (await pageApi.state()).cards.find(({ kind }) => kind === "action");
    const nextCard = () => until("a card for the action", findCard, CLIENT_TIMEOUT_MS);
    await guarded.init();
    await guarded.converse(async ({ shell }) => {
      const command = "touch held && echo ran >> held";
      const released = shell(command);
      const card = await nextCard();
      assert.ok(JSON.stringify(card).includes(command));
      assert.ok(!guarded.has("held"));
      await pageApi.approve(card.id);
      await released;

      const refused = shell(command);
      await pageApi.deny((await nextCard()).id);
      assert.match(await refused, /Ann wants to know/);
    });
    assert.equal(readFileSync(join(guarded.project, "held"), "utf8"), "ran\n");
  });
});
