// A real client as a person runs it: interactive, in a terminal. The test plays the model.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdirSync, readFileSync, realpathSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { until } from "../../support/until.js";
import { claudeCode } from "./claude-code.js";
import { codex } from "./codex.js";
import { CLIENT_TIMEOUT_MS, Model } from "./model.js";
import { commandOf, stringsIn } from "./run.js";

/** Keys that come faster count as a paste. */
const KEY_PAUSE_MS = 500;

export class Terminal {
  /** How often the client has called the model, apart from its own housekeeping. */
  turns = 0;
  #client;
  #model;
  #home;
  #turn;

  /**
   * Leaves the home as it is after the client's first use, with its dialogs answered.
   * @param {import("./run.js").Client} client
   * @param {string} home
   */
  static async prepare(client, home) {
    const terminal = new Terminal();
    terminal.#client = client;
    terminal.#home = realpathSync(home);
    terminal.#model = await Model.start(client.modelPath);
    for (const folder of ["tmp", "project", "bin", dirname(client.configFile)]) {
      mkdirSync(join(home, folder), { recursive: true });
    }
    symlinkSync(codex.launcher, join(home, "bin/codex"));
    if (client.home) {
      for (const [name, content] of Object.entries(client.home(terminal.#model.url))) {
        mkdirSync(dirname(join(home, name)), { recursive: true });
        writeFileSync(join(home, name), content);
      }
      return terminal;
    }
    const config = client === claudeCode ? terminal.#claudeConfig() : terminal.#codexConfig();
    writeFileSync(join(home, client.configFile), config);
    return terminal;
  }

  get request() {
    return this.#turn.request;
  }

  /** All the text in the latest request to the model. */
  get shown() {
    return stringsIn(this.request).join("\n");
  }

  /** The text that has been added since the model last spoke. */
  get news() {
    const entries = this.request.messages ?? this.request.input;
    const isModels = ({ role, type }) => role === "assistant" || type === "custom_tool_call";
    return stringsIn(entries.slice(entries.findLastIndex(isModels) + 1)).join("\n");
  }

  get screen() {
    return this.#tmux("capture-pane", "-p");
  }

  open() {
    const env = {
      HOME: this.#home,
      TMPDIR: join(this.#home, "tmp"),
      PATH: [join(this.#home, "bin"), dirname(process.execPath), "/usr/bin", "/bin"].join(":"),
      TERM: "xterm-256color",
      LANG: "C.UTF-8",
      ...this.#model.proxyEnv,
      ...this.#client.env(this.#model.url),
    };
    const variables = Object.entries(env).map(([name, value]) => `${name}=${value}`);
    const options = this.#client === claudeCode ? ["--allowedTools=mcp__drawbridge"] : [];
    const program = ["/usr/bin/env", "-i", ...variables, ...commandOf(this.#client), ...options];
    this.#tmux("new-session", "-d", "-x", "200", "-y", "60", "-c", join(this.#home, "project"), ...program);
    process.once("exit", this.close);
  }

  /** Waits until the person could type, and trusts the hooks if the client asks. */
  async ready() {
    if (this.#client === claudeCode) return this.shows(/❯/);
    if (this.#client !== codex) return this.shows(/Ask anything|Type your message/);
    await this.shows(/Hooks need review/);
    await sleep(KEY_PAUSE_MS);
    this.press("Down", "Enter");
    await until("the dialog to close", () => !this.screen.includes("Hooks need review"), CLIENT_TIMEOUT_MS);
    await this.shows(/Ask Codex/);
  }

  /** @param {RegExp} pattern */
  shows(pattern) {
    const awaited = () => `${pattern} on this screen:\n${this.screen}`;
    return until(awaited, () => pattern.test(this.screen), CLIENT_TIMEOUT_MS);
  }

  /** @param {...string} keys As tmux names them. */
  press(...keys) {
    this.#tmux("send-keys", ...keys);
  }

  async type(text) {
    this.press("-l", text);
    await this.shows(new RegExp(text));
    await sleep(KEY_PAUSE_MS);
    this.press("Enter");
  }

  /** Types a prompt, and waits until the client has called the model with it. */
  async prompt(text) {
    await this.type(text);
    return this.nextRequest();
  }

  /** Waits for a turn that nobody typed a prompt for. */
  async nextNews() {
    await this.nextRequest();
    return this.news;
  }

  async nextRequest() {
    for (;;) {
      this.#turn = await this.#model.nextTurn(() => false).catch(() => assert.fail(this.screen));
      if (!isHousekeeping(this.request)) break;
      this.answer(this.#client.say("{}"));
    }
    this.turns += 1;
    return this.request;
  }

  answer(events) {
    this.#turn.answer(events);
  }

  /** Calls one of Drawbridge's tools as the model, and returns what the model is shown. */
  call(name, args = {}) {
    return this.#client.call(this, name, args);
  }

  /** Ends the turn as the model, and waits until the person can see that. */
  async say(text) {
    this.answer(this.#client.say(text));
    await this.shows(new RegExp(text));
  }

  close = () => {
    process.off("exit", this.close);
    this.#model.close();
    try {
      // A client that is only hung up on goes on writing to its home.
      const leader = Number(this.#tmux("display-message", "-p", "#{pane_pid}"));
      if (leader > 1) process.kill(-leader, "SIGKILL");
      this.#tmux("kill-server");
    } catch {
      // It was never opened, or the client has ended.
    }
    // Codex leaves a server and its updater running, and notes their ids in this home.
    for (const name of ["daemon.pid", "daemon-updater.pid"]) {
      try {
        const file = join(this.#home, ".codex/app-server-daemon", name);
        process.kill(JSON.parse(readFileSync(file, "utf8")).pid, "SIGKILL");
      } catch {
        // It has started none.
      }
    }
  };

  /** The server has a socket of its own, so no other terminal on this computer is touched. */
  #tmux(...args) {
    const options = { encoding: "utf8", env: { LANG: "C.UTF-8" }, stdio: ["ignore", "pipe", "ignore"] };
    return execFileSync("tmux", ["-f", "/dev/null", "-S", join(this.#home, "tmux"), ...args], options);
  }

  #claudeConfig() {
    return JSON.stringify({
      hasCompletedOnboarding: true,
      customApiKeyResponses: { approved: ["made-up"], rejected: [] },
      projects: { [join(this.#home, "project")]: { hasTrustDialogAccepted: true } },
    });
  }

  #codexConfig() {
    return `check_for_update_on_startup = false
analytics.enabled = false
features.apps = false
features.plugins = false
model_provider = "scripted"
model_providers.scripted = { name = "scripted", base_url = "${this.#model.url}/v1", wire_api = "responses", env_key = "SCRIPTED_KEY" }
projects.${JSON.stringify(join(this.#home, "project"))}.trust_level = "trusted"
[mcp_servers.drawbridge]
default_tools_approval_mode = "approve"
`;
  }
}

/** A request for a conversation's title or the like. */
function isHousekeeping(request) {
  return !stringsIn(request).some((text) => /drawbridge/i.test(text)) || request.text?.format;
}
