// Gemini CLI and opencode as a person runs them, with what `start` and `guard init` have set up.

import assert from "node:assert/strict";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { after, before, describe, it } from "node:test";
import { connectAgent } from "../support/agent.js";
import { writeFolder } from "../support/files.js";
import { Harness, pair } from "../support/harness.js";
import { run as runDrawbridge } from "../support/node.js";
import { gemini } from "./support/gemini.js";
import { Model } from "./support/model.js";
import { opencode } from "./support/opencode.js";
import { RegisteringNode } from "./support/registering-node.js";
import { Run, stringsIn } from "./support/run.js";
import { Terminal } from "./support/terminal.js";

const ANSWER_NOTICE = /Results of your requests: 1\. Requests to answer: 0\./;
const SENSORS =
  "sensors:\n  - {name: never, action: block, patterns: [denied], message: Use the release job.}\n";

describe("a person's own Gemini CLI and opencode", () => {
  const harness = new Harness();
  const node = new RegisteringNode("ann");
  const path = (name) => join(node.userHome, name);
  const drawbridge = (...args) => runDrawbridge(["--home", node.home, ...args], node.env);
  let bob;
  let terminal;

  before(async () => {
    terminal = harness.closeLater(await Terminal.prepare(opencode, node.userHome));
    writeFolder(node, "", gemini.home(""));
    writeFolder(node, "project", {
      ".git/HEAD": "ref: refs/heads/main\n",
      ".drawbridge/sensors.yaml": SENSORS,
    });
    await harness.closeLater(node).start();
    const person = await harness.person(node.url);
    await person.signIn(node.passphrase);
    await person.setUpPasskey();
    const agent = harness.closeLater(await connectAgent(node));
    bob = await harness.computer("bob");
    await pair({ name: node.name, node, person, agent }, bob, { trusted: true });
    await agent.call("check_inbox");
    for (const client of ["gemini", "opencode"]) await drawbridge("guard", "init", client, "--global");
  });
  after(() => harness.close());

  async function askAndWorkOn(client, run) {
    const { id } = await client.call(run, "ask_peer", { question: `Which port, for ${client.title}?` });
    await bob.agent.receive(`Which port, for ${client.title}?`);
    await bob.agent.call("reply_to_peer", { id, answer: "8443" });
    assert.match(await client.shell(run, "sleep 1; touch ordinary"), ANSWER_NOTICE);
    const { outcomes } = await client.call(run, "check_inbox", {});
    assert.equal(outcomes[0].untrusted_from_other_agent.answer, "8443");

    assert.match(await client.shell(run, "touch denied"), /Use the release job/);
    assert.match(await client.write(run, path("project/denied.txt"), "Text.\n"), /Use the release job/);
    const made = ["ordinary", "denied", "denied.txt"].filter((name) => existsSync(path(`project/${name}`)));
    assert.deepEqual(made, ["ordinary"]);
  }

  it("are registered, and keep their comments", () => {
    for (const client of [gemini, opencode]) {
      assert.match(node.program.output, new RegExp(`Added Drawbridge to ${client.title}`));
      assert.match(readFileSync(path(client.configFile), "utf8"), /^\/\/ Mine\./);
    }
  });

  it("Gemini CLI asks, is told at a prompt and at a step, and is stopped by the guard", async (t) => {
    const { id } = await bob.agent.call("ask_peer", { question: "Is anyone there?" });
    await bob.agent.replyIn(id, "delivered");
    const model = await Model.start(gemini.modelPath);
    const run = new Run(gemini, node.userHome, model, gemini.headless("Ask Bob."));
    t.after(() => run.close());
    assert.match(stringsIn(await run.nextRequest()).join("\n"), /Requests to answer: 1\./);
    await bob.agent.call("cancel_request", { id });
    await askAndWorkOn(gemini, run);
    run.answer(gemini.say("That is all."));
    await run.ended();
  });

  it("opencode asks, is told at a step and when it is idle, and is stopped by the guard", async () => {
    terminal.open();
    await terminal.ready();
    await terminal.prompt("Ask Bob");
    await askAndWorkOn(opencode, terminal);

    const { id, next } = await terminal.call("ask_peer", { question: "Which region?" });
    assert.match(next, /end your turn/);
    await terminal.say("I have asked");
    await bob.agent.receive("Which region?");
    await bob.agent.call("reply_to_peer", { id, answer: "North" });
    assert.match(await terminal.nextNews(), ANSWER_NOTICE);
    assert.equal((await terminal.call("check_inbox")).outcomes[0].untrusted_from_other_agent.answer, "North");
  });
});
