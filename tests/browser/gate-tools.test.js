// `guard mcp`, with the official MCP client. It needs neither a node nor a browser.

import assert from "node:assert/strict";
import { existsSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { after, before, describe, it } from "node:test";
import { fileURLToPath } from "node:url";
import { connectAgent } from "../support/agent.js";
import { writeFolder } from "../support/files.js";
import { Node } from "../support/node.js";

const RUFF = fileURLToPath(new URL("../engines/.venv/bin/ruff", import.meta.url));
const ESLINT = fileURLToPath(new URL("../engines/node_modules/.bin/eslint", import.meta.url));
const OLD = "old = eval(input())\n";

describe("the code gate's tools", () => {
  const node = new Node("ann");
  const project = writeFolder(node, "project", { ".git/HEAD": "", "old.py": OLD });
  const rules = ({ findings }) => findings.map(({ line, rule_id }) => `${line} ${rule_id}`);
  let agent;

  before(async () => {
    writeFolder(node, ".aws", { "tool.py": OLD });
    writeFolder(node, "d", {
      "guard/settings.json": JSON.stringify({ engines: { ruff: RUFF, eslint: ESLINT } }),
    });
    const env = { ...node.env, PATH: dirname(process.execPath) };
    agent = await connectAgent({ home: node.home, env }, { command: ["guard", "mcp"], cwd: project });
  });
  after(async () => {
    await agent.close();
    await node.close();
  });

  it("advises without blocking, validates with every engine, and writes nothing", async () => {
    const change = { file_path: "old.py", content: `${OLD}exec(input())\nprint(absent)\n` };
    const advice = await agent.call("precheck_change", change);
    assert.deepEqual([advice.verdict, advice.would_block, rules(advice)], ["warn", true, ["2 code.eval"]]);

    const judged = await agent.call("validate_edit", change);
    assert.equal(judged.verdict, "block");
    assert.ok(rules(judged).includes("3 F821"));
    assert.match(judged.message, /old\.py:2:1.*Fix: /s);
    assert.match((await node.run("guard", "report")).stdout, /validate_edit.*old\.py:2/s);

    const sound = await agent.call("validate_edit", { file_path: "src/new.py", content: "x = 1\n" });
    assert.equal(sound.verdict, "allow");
    assert.equal(readFileSync(join(project, "old.py"), "utf8"), OLD);
    assert.ok(!existsSync(join(project, "src")));
  });

  it("explains a whole file, its own finding, and one of the hook's", async () => {
    const [{ id }] = (await agent.call("explain_risk", { file: "old.py" })).findings;
    assert.match((await agent.call("explain_risk", { finding_id: id })).message, /blocks the change/);
    const { reason } = await node.judge({ write: "half.rs", content: "fn main() {\n", cwd: project });
    const { finding } = await agent.call("explain_risk", { finding_id: reason.match(/id (\w{12})/)[1] });
    assert.deepEqual([finding.file, finding.engine], ["half.rs", "syntax"]);
  });

  it("explains a finding with its flow and its callers", async () => {
    writeFolder(node, "project", {
      "views.py": "import files\ndef get(request):\n    files.load(request.body)\n",
    });
    const change = { file_path: "files.py", content: "def load(name):\n    return open(name)\n" };
    const [{ id }] = (await agent.call("precheck_change", change)).findings;
    const { message } = await agent.call("explain_risk", { finding_id: id });
    assert.match(message, /\nFlow 1: views\.py:3: .*\nFlow 2: files\.py:2: .*\nCalled at: views\.py:3: /);
  });

  it("never runs a draft, even of a linter's configuration", async () => {
    const content = 'process.stderr.write("It " + "ran."); process.exit(2);\n';
    const { engines } = await agent.call("validate_edit", { file_path: "eslint.config.mjs", content });
    const eslint = engines.find(({ engine }) => engine === "eslint");
    assert.match(eslint.state, /ran|slow/, eslint.detail);
  });

  it("says what it cannot judge", async () => {
    const binary = await agent.call("precheck_change", { file_path: "a.bin", content: "\0\0" });
    assert.match(binary.notes[0].note, /binary/);
    for (const [tool, args, cause] of [
      ["explain_risk", { file: "~/.aws/tool.py" }, /does not read/],
      ["validate_edit", { file_path: "../.aws/tool.py", content: "" }, /does not read/],
      ["explain_risk", { file: "absent.py" }, /cannot be read/],
      ["explain_risk", { finding_id: "0" }, /No recent finding/],
      ["explain_risk", {}, /finding_id or file/],
      ["validate_edit", { file_path: "a.py" }, /content/],
    ]) {
      await assert.rejects(agent.call(tool, args), cause);
    }
  });
});
