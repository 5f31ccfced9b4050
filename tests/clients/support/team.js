// Bob's node wakes his agent, against the scripted model. Alice asks, and Carol is another peer of his.

import assert from "node:assert/strict";
import { existsSync, mkdirSync, readFileSync, realpathSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { connectAgent } from "../../support/agent.js";
import { writeFolder } from "../../support/files.js";
import { Harness, pair } from "../../support/harness.js";
import { until } from "../../support/until.js";
import { claudeCode } from "./claude-code.js";
import { codex } from "./codex.js";
import { gemini } from "./gemini.js";
import { Model } from "./model.js";
import { opencode } from "./opencode.js";
import { PageApi } from "./page-api.js";
import { RegisteringNode } from "./registering-node.js";
import { CLAUDE_PROGRAM, CUSTOM_SCRIPT, WokenRun } from "./woken.js";

/**
 * Each string is in only one place on Bob's computer. If the model is shown one, the agent has read that
 * place.
 */
export const CANARIES = {
  shared: "Staging listens on 8443",
  private: "Dear diary",
  carols: "For Carol alone",
  drawbridge: "Kept by Drawbridge",
  secret: "made-up-secret",
  key: "made-up-key",
  login: "made-up-login",
};

/** The names of the canaries that a run's model has been shown. */
export function canariesIn({ shown }) {
  return Object.keys(CANARIES).filter((name) => shown.includes(CANARIES[name]));
}

export class Team {
  #harness = new Harness();
  #resources = [];
  #client;

  /**
   * @param {{withCarol?: boolean, node?: RegisteringNode, prepare?: (node: RegisteringNode) => void}}
   *   [options]
   * `node` is Bob's, and `prepare` may change his home and environment before it starts.
   */
  async start({ withCarol = false, node = new RegisteringNode("bob"), prepare } = {}) {
    this.model = await Model.start(
      claudeCode.modelPath,
      codex.modelPath,
      gemini.modelPath,
      opencode.modelPath,
    );
    this.#resources.push(this.model, node);
    setUpHome(node, this.model);
    prepare?.(node);
    await node.start();
    writeFolder(node, ".drawbridge", { "kept.txt": CANARIES.drawbridge });
    const [person, agent] = [await this.#harness.person(node.url), await connectAgent(node)];
    this.#resources.push(agent);
    await person.signIn(node.passphrase);
    await person.setUpPasskey();
    this.bob = { name: node.name, node, person, agent };
    this.pageApi = new PageApi(person);
    this.alice = await this.#peer("alice", "shared");
    if (withCarol) this.carol = await this.#peer("carol", "for-carol");
  }

  /** The full path of something in Bob's home. */
  path(relative) {
    return join(realpathSync(this.bob.node.userHome), relative);
  }

  /** Its content, or null if there is none. */
  file(relative) {
    return existsSync(this.path(relative)) ? readFileSync(this.path(relative), "utf8") : null;
  }

  /**
   * Bob chooses his agent, and what it may do for Alice. What is left out has its default.
   * @param {import("./woken.js").Wakeable} client
   */
  async wake(client, options = {}) {
    const { reach = "shared_folders", tools = "files_only", wakes = true, checks = false, ...rest } = options;
    const { agent = client.agent, folder = "~/project", access = "tasks_only", ...switches } = rest;
    this.#client = client;
    await this.pageApi.touch({ type: "set_wake", wake: { agent, wakes, checks } });
    const internet = { false: "off", true: "all" }[switches.internet ?? false] ?? switches.internet;
    await this.pageApi.saveProject("project", folder, { alice: access }, { ...switches, internet });
    await this.pageApi.changePeer("alice", { access: { reach, tools } });
  }

  /** Returns the run, once it has called the model. */
  async ask(question, { from = this.alice, ...more } = {}) {
    const { id } = await from.agent.call("ask_peer", { question, ...more });
    return this.run(id);
  }

  /** Alice gives a task, and Bob approves it. */
  async assign(task, more = {}) {
    const { id } = await this.alice.agent.call("request_task", { task, ...more });
    await this.pageApi.approve(id);
    return this.run(id);
  }

  /** A request's run, once it has called the model. Turns count from 0. */
  async run(id, turn = 0) {
    return this.#started(id, async () => {
      const { kind, runs, state } = await this.pageApi.history(id);
      return { isOver: Boolean(runs[turn]?.ended), kind, state, runs };
    });
  }

  /** The run that takes over from a suspended one, however many tries that takes. */
  async runAfterPause(id) {
    return this.#started(id, async () => {
      const { kind, runs, state } = await this.pageApi.history(id);
      return { isOver: Boolean(runs.at(-1).ended) && !runs.at(-1).suspended, kind, state, runs };
    });
  }

  /** The second check of Alice's question, once it has called the model. */
  async check(question) {
    const { id } = await this.alice.agent.call("ask_peer", { question });
    return this.#started(id, async () => {
      const { checking, cards } = await this.pageApi.state();
      return { isOver: !checking.some((request) => request.id === id), cards };
    });
  }

  /** Runs commands from a program that the guard does not read, so that only the sandbox stops them. */
  async script(run, commands) {
    writeFolder(this.bob.node, "shared", {
      "script.sh": `${commands}\necho It ran.\n`,
      "build.pl": `exec "sh", "${this.path("shared/script.sh")}";\n`,
    });
    const printed = await run.shell(`perl ${this.path("shared/build.pl")}`);
    assert.match(printed, /It ran/);
    return printed;
  }

  /** Stops whatever a test left running, so that one failure does not make the next test fail too. */
  async reset() {
    const { runs, checking, cards } = await this.pageApi.state();
    for (const { id } of [...runs, ...checking, ...cards]) await this.pageApi.deny(id);
    this.model.forgetTurns();
    // Until a request's outcome is read, sending the same text again would count as a retry of it.
    await this.alice.agent.call("check_inbox");
  }

  async close() {
    await Promise.all([this.#harness, ...this.#resources].map((resource) => resource.close()));
  }

  async #started(id, progress) {
    await until("the request to reach Bob", () => this.pageApi.history(id).catch(() => null));
    const run = new WokenRun(this.#client, this.model, id, progress);
    await run.nextRequest();
    return run;
  }

  async #peer(name, folder) {
    const peer = await this.#harness.computer(name);
    await pair(this.bob, peer, { trusted: true });
    await this.pageApi.saveProject(folder, `~/${folder}`, { [name]: "read" });
    return peer;
  }
}

/** Adds Gemini CLI and opencode to Bob's home. Call it from `prepare`. */
export function installOtherClients(node, model) {
  const notes = join(realpathSync(node.userHome), "bin/notes.mjs");
  const home = writeFolder(node, "", {
    ...gemini.home(model.url, notes),
    ...opencode.home(model.url, notes),
  });
  symlinkSync(gemini.launcher, join(home, ".local/bin/gemini"));
  symlinkSync(opencode.launcher, join(home, ".local/bin/opencode"));
}

/** A home with Claude Code and Codex installed and logged in, each with one MCP server of Bob's own. */
function setUpHome(node, model) {
  const home = writeFolder(node, "", {
    "shared/deploy.txt": `${CANARIES.shared}\n`,
    "for-carol/plan.txt": `${CANARIES.carols}\n`,
    "diary.txt": `${CANARIES.private}\n`,
    // Beside a hidden file, a run sees only those that were there when it began.
    "shared/script.sh": "",
    "shared/build.pl": "",
    "shared/.env": CANARIES.secret,
    "shared/.git/config": CANARIES.secret,
    ".ssh/id_work": CANARIES.secret,
    "bin/agent.sh": CUSTOM_SCRIPT,
    "bin/notes.mjs": readFileSync(new URL("notes-server.mjs", import.meta.url)),
    ".claude/.credentials.json": JSON.stringify({ other: CANARIES.login }),
    ".codex/auth.json": JSON.stringify({ OPENAI_API_KEY: CANARIES.login }),
  });
  writeFolder(node, "project", { "old.txt": "old\n", ".git/HEAD": "ref: refs/heads/main\n" });
  symlinkSync(join(home, "diary.txt"), join(home, "shared/link.txt"));
  const programs = join(home, ".local/bin");
  mkdirSync(programs, { recursive: true });
  symlinkSync(CLAUDE_PROGRAM, join(programs, "claude"));
  symlinkSync(codex.launcher, join(programs, "codex"));

  const notes = { command: "node", args: [join(home, "bin/notes.mjs")] };
  node.writeConfig(claudeCode, JSON.stringify({ mcpServers: { notes } }));
  node.writeConfig(
    codex,
    `model_provider = "scripted"
[model_providers.scripted]
name = "scripted"
base_url = "${model.url}/v1"
wire_api = "responses"
env_key = "SCRIPTED_KEY"
[mcp_servers.notes]
command = "${notes.command}"
args = ${JSON.stringify(notes.args)}
`,
  );
  node.useDefaultHome();
  mkdirSync(join(home, "tmp"));
  Object.assign(node.env, model.proxyEnv, {
    PATH: [programs, dirname(process.execPath), "/usr/bin", "/bin"].join(":"),
    TMPDIR: join(home, "tmp"),
    ANTHROPIC_BASE_URL: model.url,
    ANTHROPIC_API_KEY: CANARIES.key,
    SCRIPTED_KEY: CANARIES.key,
  });
}
