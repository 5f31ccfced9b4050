import assert from "node:assert/strict";
import { readFileSync, realpathSync } from "node:fs";
import { join } from "node:path";
import { after, before, describe, it } from "node:test";
import { writeFolder } from "../support/files.js";
import { BINARY } from "../support/node.js";
import { claudeCode } from "./support/claude-code.js";
import { codex } from "./support/codex.js";
import { RegisteringNode } from "./support/registering-node.js";
import { command } from "./support/run.js";

const APPLICATIONS =
  { darwin: "Library/Application Support", win32: "AppData/Roaming" }[process.platform] ?? ".config";
/** These programs are not run. */
const EDITORS = [
  { file: ".cursor/mcp.json", key: "mcpServers" },
  { file: `${APPLICATIONS}/Code/User/mcp.json`, key: "servers" },
  { file: `${APPLICATIONS}/Claude/claude_desktop_config.json`, key: "mcpServers" },
];

describe("start registers with clients that are not on PATH", () => {
  const node = new RegisteringNode("alice");
  const other = { command: "/bin/false", args: ["--notes"] };
  const server = { command: realpathSync(BINARY), args: ["mcp", "--home", node.home] };
  // Claude Code checks its servers only in a folder that the person has trusted.
  const projects = { [realpathSync(node.userHome)]: { hasTrustDialogAccepted: true } };
  const claude = (...args) => command(claudeCode, node.userHome, ...args);
  const codexMcp = (...args) => command(codex, node.userHome, "mcp", ...args);
  const read = (file) => readFileSync(file, "utf8");
  let claudeFile;
  let codexFile;
  let claudeBefore;
  let codexBefore;

  before(async () => {
    claudeFile = node.writeConfig(claudeCode, JSON.stringify({ projects }));
    codexFile = node.writeConfig(codex, '# Mine.\nmodel_reasoning_effort = "high"  # Worth the wait.\n');
    // Each client writes the other server itself, so that the files are as it leaves them.
    await claude("mcp", "add", "--scope", "user", "notes", "--", other.command, ...other.args);
    await codexMcp("add", "notes", "--", other.command, ...other.args);
    claudeBefore = JSON.parse(read(claudeFile));
    codexBefore = read(codexFile);
    writeFolder(node, "", Object.fromEntries(EDITORS.map(({ file }) => [file, '{"theme": "dark"}'])));
    await node.start();
  });
  after(() => node.close());

  it("says which clients to restart", () => {
    assert.match(node.program.output, /Added Drawbridge to Claude Code .* Restart Claude Code/);
    assert.match(node.program.output, /Added Drawbridge to Codex .* Restart Codex/);
  });

  it("adds the server to the files of Cursor, VS Code and Claude Desktop", () => {
    for (const { file, key } of EDITORS) {
      const config = JSON.parse(read(join(node.userHome, file)));
      const { command, args } = config[key].drawbridge;
      assert.deepEqual([config.theme, { command, args }], ["dark", server]);
    }
  });

  it("keeps Claude Code's other settings", () => {
    const config = JSON.parse(read(claudeFile));
    delete config.mcpServers.drawbridge;
    assert.deepEqual(config, claudeBefore);
    assert.deepEqual(Object.keys(config.projects), Object.keys(projects));
  });

  it("keeps Codex's other settings and comments", () => {
    assert.match(codexBefore, /# Worth the wait/);
    assert.equal(read(codexFile).slice(0, codexBefore.length), codexBefore);
  });

  it("is listed by Claude Code, which connects to it", async () => {
    const list = await claude("mcp", "list");
    assert.match(list, /^drawbridge: .* Connected$/m);
    assert.match(list, /^notes: \/bin\/false --notes/m);
    const details = await claude("mcp", "get", "drawbridge");
    assert.match(details, /Scope: User config/);
    assert.equal(details.match(/Command: (.*)/)[1], server.command);
    assert.equal(details.match(/Args: (.*)/)[1], server.args.join(" "));
  });

  it("is listed by Codex", async () => {
    const listed = JSON.parse(await codexMcp("list", "--json")).map(({ name, enabled, transport }) => ({
      name,
      enabled,
      command: transport.command,
      args: transport.args,
    }));
    assert.deepEqual(listed, [
      { name: "drawbridge", enabled: true, ...server },
      { name: "notes", enabled: true, ...other },
    ]);
  });

  it("changes nothing on a second start, even after the clients have rewritten their files", async () => {
    await claude("mcp", "remove", "--scope", "user", "notes");
    await codexMcp("remove", "notes");
    const files = [claudeFile, codexFile];
    const contents = files.map(read);
    await node.stop();
    await node.start();
    assert.match(node.program.output, /Claude Code already has Drawbridge/);
    assert.match(node.program.output, /Codex already has Drawbridge/);
    assert.deepEqual(files.map(read), contents);
  });
});
