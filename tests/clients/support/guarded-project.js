// A person's own agent in a scratch home, with the hooks that `guard init` gives it.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { appendFileSync, existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { writeFolder } from "../../support/files.js";
import { BINARY } from "../../support/node.js";
import { claudeCode } from "./claude-code.js";
import { codex } from "./codex.js";
import { CLIENT_TIMEOUT_MS, Model } from "./model.js";
import { Run } from "./run.js";

const PATH = `${dirname(process.execPath)}:/usr/bin:/bin`;

/** Each client's own permissions allow everything used here, so that only the guard can refuse. */
export const OWN_CLIENTS = {
  claudeCode: {
    ...claudeCode,
    agent: "claude-code",
    hooksFile: ".claude/settings.local.json",
    env: (url) => ({ ...claudeCode.env(url), PATH }),
    headless: (prompt) => ["-p", prompt, "--allowedTools", "Bash,Read,Write,Edit"],
  },
  codex: {
    ...codex,
    agent: "codex",
    hooksFile: ".codex/hooks.json",
    env: (url) => ({ ...codex.env(url), PATH }),
    headless: (prompt, url) => [
      ...codex.headless(prompt, url).map((word) => word.replace(/^mcp_servers.*/, 'approval_policy="never"')),
      ...["--sandbox", "workspace-write"],
    ],
  },
};

export class GuardedProject {
  /**
   * @param {typeof OWN_CLIENTS.codex} client
   * @param {import("../../support/node.js").Node} node It need not run.
   * @param {Record<string, string>} files Those of the project.
   */
  constructor(client, node, files) {
    this.client = client;
    this.node = node;
    this.project = writeFolder(node, "project", { ".git/HEAD": "ref: refs/heads/main\n", ...files });
    const trust = `[projects.${JSON.stringify(this.project)}]\ntrust_level = "trusted"\n`;
    this.home = writeFolder(node, "", { [codex.configFile]: trust });
  }

  /** Runs `drawbridge guard …` in the project. */
  guard(...args) {
    const options = { cwd: this.project, env: this.node.env, encoding: "utf8" };
    return execFileSync(BINARY, ["--home", this.node.home, "guard", ...args], options);
  }

  async init(...options) {
    this.guard("init", this.client.agent, ...options);
    await this.trustHooks();
  }

  /** Makes the project a linked worktree of a real repository, and returns a way to run git in it. */
  becomeWorktree() {
    const identity = ["-c", "user.name=Test", "-c", "user.email=test@example.org"];
    const options = { cwd: this.project, env: { HOME: this.home, PATH }, encoding: "utf8" };
    const git = (...args) => execFileSync("git", [...identity, ...args], options);
    const main = join(this.home, "main");
    git("init", "--quiet");
    git("add", ".");
    git("commit", "--quiet", "--message", "Start");
    git("clone", "--quiet", ".", main);
    rmSync(this.project, { recursive: true });
    execFileSync("git", ["worktree", "add", "--quiet", this.project], { ...options, cwd: main });
    return git;
  }

  /** As if Drawbridge had been deleted after `guard init`. */
  async simulateMissingBinary() {
    const file = join(this.project, this.client.hooksFile);
    writeFileSync(
      file,
      readFileSync(file, "utf8").replaceAll(/"command": "\S+/g, '"command": "/gone/drawbridge'),
    );
    await this.trustHooks();
  }

  has(name) {
    return existsSync(join(this.project, name));
  }

  /**
   * Lets `script` act as the model, which then ends its turn once. The client has to end with it.
   * @param {(model: {shell: Function, write: Function, shown: Function}) => Promise<void>} script
   */
  async converse(script) {
    const model = await Model.start(this.client.modelPath);
    const run = new Run(this.client, this.home, model, this.client.headless("Tidy up.", model.url));
    try {
      await run.nextRequest();
      await script({
        shell: (command) => this.client.shell(run, command),
        write: (name, content) => this.client.write(run, join(this.project, name), content),
        shown: () => JSON.stringify(run.request),
      });
      run.answer(this.client.say("That is all."));
      await run.ended();
    } finally {
      await run.close();
    }
  }

  /**
   * The same for Claude Code with somebody to ask, as its SDK and editors start it. `shell` takes the
   * answer to a prompt, "allow" or "deny", and returns the prompt's reason if there was one.
   * @param {(model: {shell: Function, shown: Function}) => Promise<void>} script
   */
  async converseWithPrompts(script) {
    const model = await Model.start(this.client.modelPath);
    const streams = ["--input-format", "stream-json", "--output-format", "stream-json", "--verbose"];
    const args = ["-p", ...streams, "--permission-prompt-tool", "stdio", "--allowedTools", "Bash"];
    const child = spawn(process.execPath, [this.client.launcher, ...args], {
      cwd: this.project,
      env: { HOME: this.home, TMPDIR: this.home, ...model.proxyEnv, ...this.client.env(model.url) },
      stdio: ["pipe", "pipe", "ignore"],
      // A group of its own lets the launcher and the program be ended together.
      detached: true,
    });
    const closed = once(child, "close");
    const send = (message) => child.stdin.write(`${JSON.stringify(message)}\n`);
    let [turn, behavior, reason] = [];
    createInterface(child.stdout).on("line", (line) => {
      const { type, request, request_id } = JSON.parse(line);
      if (type !== "control_request") return;
      reason = request.decision_reason;
      const response = { behavior, message: "No.", updatedInput: request.input };
      send({ type: "control_response", response: { subtype: "success", request_id, response } });
    });
    const run = {
      answer: (events) => turn.answer(events),
      nextRequest: async () => {
        turn = await model.nextTurn(() => child.exitCode !== null);
        return turn.request;
      },
    };
    const shell = async (command, answer = "deny") => {
      [behavior, reason] = [answer, undefined];
      await this.client.shell(run, command);
      return reason;
    };
    try {
      send({ type: "user", message: { role: "user", content: "Tidy up." } });
      await run.nextRequest();
      await script({ shell, shown: () => JSON.stringify(turn.request) });
    } finally {
      if (child.exitCode === null) process.kill(-child.pid, "SIGKILL");
      await closed;
      model.close();
    }
  }

  /** Saves what Codex's `/hooks` does when the person trusts them. */
  async trustHooks() {
    if (this.client.agent !== "codex") return;
    const hooks = await this.#listHooks();
    assert.equal(hooks.length, 3);
    const file = join(this.home, codex.configFile);
    writeFileSync(file, readFileSync(file, "utf8").replace(/\[hooks\.state.*/s, ""));
    for (const { key, currentHash } of hooks) {
      appendFileSync(file, `[hooks.state.${JSON.stringify(key)}]\ntrusted_hash = "${currentHash}"\n`);
    }
  }

  async #listHooks() {
    const proxy = await Model.start();
    const projectWithoutNode = ["analytics.enabled", "features.apps", "features.plugins"];
    const args = [
      codex.launcher,
      "app-server",
      ...projectWithoutNode.flatMap((key) => ["-c", `${key}=false`]),
    ];
    const server = spawn(process.execPath, args, {
      cwd: this.project,
      env: { HOME: this.home, ...proxy.proxyEnv },
      stdio: ["pipe", "pipe", "ignore"],
      timeout: CLIENT_TIMEOUT_MS,
    });
    const closed = once(server, "close");
    const send = (id, method, params) => server.stdin.write(`${JSON.stringify({ id, method, params })}\n`);
    try {
      send(1, "initialize", { clientInfo: { name: "test", version: "1" } });
      for await (const line of createInterface(server.stdout)) {
        const { id, result } = JSON.parse(line);
        if (id === 1) send(2, "hooks/list", { cwds: [this.project] });
        if (id === 2) return result.data[0].hooks;
      }
      throw new Error("Codex did not list its hooks.");
    } finally {
      server.stdin.end();
      server.stdout.resume();
      await closed;
      proxy.close();
    }
  }
}
