import assert from "node:assert/strict";
import { existsSync, readFileSync, realpathSync } from "node:fs";
import { join } from "node:path";
import { after, afterEach, before, describe, it } from "node:test";
import { readFolder, writeFolder } from "../support/files.js";
import { Harness, pair } from "../support/harness.js";
import { BINARY, run } from "../support/node.js";
import { installSystemctl, serviceOf, unitsOf } from "../support/service.js";

const SHELL_SECRET = "only-in-the-installing-shell";

describe("the service, and uninstalling", { skip: process.platform !== "linux" }, () => {
  const harness = new Harness();
  let alice;
  let bob;
  let node;
  let name;
  let unit;
  let asked;

  before(async () => {
    alice = await harness.computer("alice");
    bob = await harness.computer("bob");
    await pair(alice, bob, { trusted: true });
    ({ node } = alice);
    installSystemctl(node);
    await node.stop();
  });
  afterEach(() => harness.assertPagesClean());
  after(() => harness.close());

  const read = (path) => readFileSync(join(node.env.HOME, path), "utf8");
  const calls = () => read("calls").trim().split("\n");
  const units = () => unitsOf(node);

  async function succeed(args, { env = node.env, cwd } = {}) {
    const { code, stdout, stderr } = await run(["--home", node.home, ...args], env, "", cwd);
    assert.equal(code, 0, stdout + stderr);
    return stdout;
  }

  it("installs and enables a unit that contains no secret", async () => {
    const env = { ...node.env, ANTHROPIC_API_KEY: SHELL_SECRET, CLAUDE_CODE_USE_BEDROCK: "1" };
    const said = await succeed(["service", "install", "--loopback"], { env });
    assert.ok(said.includes(node.url) && said.includes("does not get ANTHROPIC_API_KEY"), said);
    const [file] = Object.keys(units());
    [name, unit] = [file.replace(".service", ""), units()[file]];
    assert.deepEqual(calls(), ["--user daemon-reload", `--user enable ${name} --now`]);

    const options = ["--locked", "--no-open", "--no-register", "--port", String(node.port), "--loopback"];
    assert.deepEqual(serviceOf(node).command, [
      realpathSync(BINARY),
      "--home",
      node.home,
      "start",
      ...options,
    ]);
    assert.deepEqual(unit.match(/^Environment.*/gm), [
      'Environment="CLAUDE_CODE_USE_BEDROCK=1"',
      `Environment="PATH=${node.env.PATH}"`,
    ]);
    assert.ok(!unit.includes(SHELL_SECRET));
    assert.ok(!(unit + read("environments")).includes(node.passphrase));
  });

  it("starts locked, and the page, the tools and `status` say so", async () => {
    const { command, env } = serviceOf(node);
    await node.startAs(command.slice(1), { env });
    await alice.person.page.getByText("Drawbridge is locked. Nothing comes in or goes out").waitFor();
    assert.equal(await alice.person.page.title(), "Locked · Drawbridge");

    const saysLocked = (text) => /locked/.test(text) && text.includes(node.url);
    await assert.rejects(
      alice.agent.call("check_inbox"),
      (error) => error.code === "locked" && saysLocked(error.message),
    );
    assert.ok(saysLocked(await succeed(["status"])));
    const { locked, approval_page } = JSON.parse(await succeed(["status", "--json"]));
    assert.deepEqual([locked, approval_page], [true, node.url]);
  });

  it("has `start` point to the page, without asking for the passphrase", async () => {
    const said = await succeed(["start", "--loopback", "--no-open", "--no-register", "--port", "0"]);
    assert.match(said, /already running, and locked/);
    assert.ok(said.includes(`Approval page: ${node.url}`));
  });

  it("has `start` add an agent that was installed after the service", async () => {
    writeFolder(node, "", { ".claude.json": "{}" });
    await succeed(["start", "--loopback", "--no-open", "--port", "0"]);
    assert.ok(JSON.parse(read(".claude.json")).mcpServers.drawbridge);
  });

  it("stays locked after a wrong passphrase, while a peer's question waits in its outbox", async () => {
    asked = await bob.agent.call("ask_peer", { question: "Is staging up?", wait_seconds: 0 });
    await alice.person.signIn("not the passphrase");
    assert.match(await alice.person.page.getByRole("alert").textContent(), /not the passphrase/);
    assert.match(await succeed(["status"]), /locked/);
    assert.equal((await bob.agent.call("get_reply", { id: asked.id, wait_seconds: 0 })).state, "queued");
  });

  it("is unlocked on the page, and then gets the question", async () => {
    await alice.person.signIn(node.passphrase);
    await alice.person.link("Inbox").waitFor();
    const { id } = await alice.agent.receive("Is staging up?");
    await alice.agent.call("reply_to_peer", { id, answer: "It is." });
    assert.equal((await bob.agent.replyIn(asked.id, "done")).untrusted_from_other_agent.answer, "It is.");
    assert.ok(!node.program.output.includes(node.passphrase));
  });

  it("removes the service", async () => {
    assert.match(await succeed(["service", "remove"]), /removed the service/);
    assert.deepEqual(calls().slice(2), [`--user disable --now ${name}`, "--user daemon-reload"]);
    assert.deepEqual(units(), {});
    assert.match(await succeed(["service", "remove"]), /no service/);
    assert.equal(await node.stop("SIGTERM"), 0);
  });

  it("uninstalls the service, the registrations and the hooks, and keeps all else", async () => {
    const claude = { theme: "dark", mcpServers: { other: { command: "other" } } };
    const codex = '# Mine\nmodel = "small"\n\n[mcp_servers.other]\ncommand = "other"\n';
    const settings = { permissions: { allow: ["Read"] } };
    const hooked = [".claude/settings.json", "shop/.claude/settings.local.json"];
    const files = {
      ".claude.json": JSON.stringify(claude),
      ".codex/config.toml": codex,
      ...Object.fromEntries(hooked.map((path) => [path, JSON.stringify(settings)])),
    };
    const home = writeFolder(node, "", files);
    await node.start({ register: true });
    await node.stop();
    await succeed(["guard", "init", "claude-code", "--global"]);
    await succeed(["guard", "init", "claude-code"], { cwd: join(home, "shop") });
    await succeed(["service", "install", "--loopback"]);
    for (const path of Object.keys(files)) assert.ok(read(path).includes(node.home), path);

    assert.match(
      await succeed(["uninstall"], { cwd: writeFolder(node, "elsewhere", {}) }),
      /Your data stays/,
    );
    assert.deepEqual(units(), {});
    assert.deepEqual(JSON.parse(read(".claude.json")), claude);
    assert.equal(read(".codex/config.toml"), codex);
    for (const path of hooked) assert.deepEqual(JSON.parse(read(path)), settings);
    assert.equal((await node.runWith(node.passphrase, "audit")).code, 0);
  });

  it("deletes the data only when told to, and with the passphrase", async () => {
    const unrelatedFolder = writeFolder(node, "documents", { "private/diary.txt": "Dear diary\n" });
    assert.equal(
      (await run(["--home", unrelatedFolder, "uninstall", "--delete-data"], node.env, "")).code,
      1,
    );
    assert.ok(existsSync(join(unrelatedFolder, "private/diary.txt")));

    const data = Object.keys(readFolder(node.home));
    const refused = await node.runWith("not the passphrase", "uninstall", "--delete-data");
    assert.equal(refused.code, 1);
    assert.match(refused.stderr, /passphrase/);
    assert.equal((await node.run("uninstall", "--delete-data")).code, 1);
    assert.deepEqual(Object.keys(readFolder(node.home)), data);

    assert.equal((await node.runWith(node.passphrase, "uninstall", "--delete-data")).code, 0);
    assert.ok(!existsSync(node.home));
  });
});
