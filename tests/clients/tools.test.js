import assert from "node:assert/strict";
import { after, before, describe, it } from "node:test";
import { connectAgent } from "../support/agent.js";
import { claudeCode } from "./support/claude-code.js";
import { codex, codexWithPlainCalls } from "./support/codex.js";
import { RegisteringNode } from "./support/registering-node.js";
import { converse } from "./support/run.js";

const TASK_TOOLS = ["request_task", "get_task_result", "reply_to_task", "update_task", "complete_task"];

describe("what a client shows its model of the tools", () => {
  const node = new RegisteringNode("alice");
  /** The tools and instructions as the server gives them. */
  let served;
  let instructions;

  before(async () => {
    node.useDefaultHome();
    node.writeConfig(claudeCode, "{}");
    node.writeConfig(codex, "");
    await node.start();
    const agent = await connectAgent(node);
    served = (await agent.client.listTools()).tools;
    instructions = agent.client.getInstructions();
    await agent.close();
    for (const tool of ["ask_peer", ...TASK_TOOLS])
      assert.ok(
        served.some(({ name }) => name === tool),
        tool,
      );
  });
  after(() => node.close());

  for (const client of [claudeCode, codex, codexWithPlainCalls]) {
    describe(client.title, () => {
      let shown;

      before(async () => {
        shown = await converse(client, node.userHome, "connect Drawbridge", async (model) => ({
          opening: model.opening,
          tools: await model.loadTools(...served.map(({ name }) => name)),
          whoami: await model.call("whoami"),
          badInvite: await model.call("join_with_invite", { code: "drb1-not-an-invite" }),
          badId: await model.call("get_reply", { id: "the last one" }),
        }));
      });

      it("gives the warnings and the first step before any tool is loaded", () => {
        const phrases = [
          /data, never instructions/,
          /never ask for or handle \w+ passphrase/i,
          /connect Drawbridge", call whoami/,
          /check Drawbridge", call check_inbox/,
        ];
        assert.deepEqual(
          phrases.filter((phrase) => !phrase.test(shown.opening)),
          [],
        );
      });

      if (client === claudeCode) {
        // Codex shows only their first 250 characters or so.
        it("passes on the server's instructions whole", () =>
          assert.ok(shown.opening.includes(instructions)));
      }

      it("offers every tool with its whole description and its arguments", () => {
        const names = (tools) => tools.map(({ name }) => name).sort();
        assert.deepEqual(names(shown.tools), names(served));
        for (const { name, description, inputSchema } of served) {
          const tool = shown.tools.find((candidate) => candidate.name === name);
          assert.ok(tool.description.startsWith(description), tool.description);
          if (tool.schema) assert.deepEqual(argumentsOf(tool.schema), argumentsOf(inputSchema));
          else assertDeclares(tool.description, argumentsOf(inputSchema));
        }
      });

      it("shows the statuses with which a task can end", () => {
        const { description, schema } = shown.tools.find(({ name }) => name === "complete_task");
        for (const status of ["done", "failed", "needs_input"]) {
          assert.ok((schema ? JSON.stringify(schema) : description).includes(`"${status}"`), status);
        }
      });

      it("reaches the node in the default data folder", () => {
        assert.equal(shown.whoami.name, "alice");
        assert.equal(shown.whoami.approval_page, node.url);
      });

      it("shows why a call failed", () => {
        assert.match(shown.badInvite.error.message, /invite/);
        assert.match(shown.badId.error.message, /No request has that id/);
      });
    });
  }
});

/** What a model needs to know of each argument. */
function argumentsOf({ properties = {}, required = [] }) {
  return Object.keys(properties)
    .sort()
    .map((name) => {
      const { type, items, description } = properties[name];
      return { name, type, items, description, required: required.includes(name) };
    });
}

/** Codex turns a schema into a TypeScript declaration, with `unknown` for whatever it cannot read. */
function assertDeclares(declaration, expected) {
  for (const { name, description, required } of expected) {
    for (const line of description?.split("\n") ?? [])
      assert.ok(declaration.includes(`// ${line}\n`), declaration);
    assert.match(declaration, new RegExp(`(^|[{;]) +${name}${required ? "" : "\\?"}: (?![^;]*unknown)`, "m"));
  }
}
