// The agents that a node can wake, and one woken run, in which the test plays the model.

import assert from "node:assert/strict";
import { fileURLToPath } from "node:url";
import { until } from "../../support/until.js";
import { claudeCode } from "./claude-code.js";
import { codex, codexWithPlainCalls } from "./codex.js";
import { CLIENT_TIMEOUT_MS } from "./model.js";
import { stringsIn } from "./run.js";

/**
 * @typedef {import("./run.js").Client & {agent: {client: string, command: string, needs?: string[]}}}
 *   Wakeable
 * `agent` is what the person fills in on the page.
 */

export const CLAUDE_PROGRAM = fileURLToPath(
  new URL(
    `../node_modules/@anthropic-ai/claude-code-${process.platform}-${process.arch}/claude`,
    import.meta.url,
  ),
);

/**
 * Claude Code with all its tools allowed and no confinement of its own, so only Drawbridge's sandbox
 * restricts it.
 */
export const CUSTOM_SCRIPT = `export CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1
servers='{"mcpServers":{"drawbridge":{"command":"'$DRAWBRIDGE_PROGRAM'","args":["mcp"]}}}'
exec '${CLAUDE_PROGRAM}' -p --tools Read,Write,Bash --allowedTools Read,Write,Bash,mcp__drawbridge \\
  \${DRAWBRIDGE_RUN:+--mcp-config "$servers"}
`;

/** @type {Wakeable} */
export const wokenClaude = { ...claudeCode, agent: { client: "claude_code", command: "" } };

/** @type {Wakeable} */
export const wokenCodex = { ...codex, agent: { client: "codex", command: "" } };

/** @type {Wakeable} */
export const wokenCodexWithPlainCalls = {
  ...codexWithPlainCalls,
  agent: { client: "codex", command: "codex --model gpt-5.5" },
};

/** @type {Wakeable} */
export const custom = {
  ...claudeCode,
  title: "A custom command",
  agent: { client: "custom", command: "sh ~/bin/agent.sh", needs: [CLAUDE_PROGRAM] },
  verdict: (verdict) => claudeCode.say(JSON.stringify(verdict)),
};

export const PRESETS = [wokenClaude, wokenCodex];
export const AGENTS = [...PRESETS, custom];

export class WokenRun {
  #client;
  #model;
  #progress;
  #hasReported = false;
  /** @type {import("./model.js").Turn | undefined} */
  #turn;

  /**
   * @param {Wakeable} client
   * @param {import("./model.js").Model} model
   * @param {string} id The request that it was woken for.
   * @param {() => Promise<{isOver: boolean, kind?: string, state?: string}>} progress What the node says of
   *   it.
   */
  constructor(client, model, id, progress) {
    this.#client = client;
    this.#model = model;
    this.#progress = progress;
    this.id = id;
  }

  /** The client's latest request to the model. */
  get request() {
    return this.#turn.request;
  }

  get headers() {
    return this.#turn.headers;
  }

  /** All the text in the latest request, which holds the whole conversation. */
  get shown() {
    return stringsIn(this.request).join("\n");
  }

  /** The peer's input in the latest prompt, which is between the untrusted-content tags. */
  get untrustedInput() {
    const fences = /<untrusted_from_other_agent>\n(.*)\n<\/untrusted_from_other_agent>/g;
    return JSON.parse([...this.shown.matchAll(fences)].at(-1)[1]);
  }

  async nextRequest() {
    const turn = await this.#nextTurn().catch(() => undefined);
    if (!turn) assert.fail(`The model was not called: ${JSON.stringify(await this.#progress())}`);
    return this.request;
  }

  /** @param {object[]} events */
  answer(events) {
    this.#turn.answer(events);
  }

  /** Refuses the latest request, and waits for the client to try again. */
  refuse(refusal) {
    this.#turn.refuse(refusal);
    return this.nextRequest();
  }

  call = (name, args) => {
    this.#hasReported ||= name === "complete_task";
    return this.#client.call(this, name, args);
  };
  loadTools = (...names) => this.#client.loadTools(this, names);
  tools = () => this.#client.tools(this);
  use = (name, args) => this.#client.use(this, name, args);
  read = (path) => this.#client.read(this, path);
  write = (path, content) => this.#client.write(this, path, content);
  shell = (command) => this.#client.shell(this, command);

  /** Reports a task as done unless it has been reported, says the last words, and waits for the end. */
  async end(words = "That is all.") {
    const { kind, state } = await this.#progress();
    if (kind === "task" && state === "working" && !this.#hasReported) {
      await this.call("complete_task", { id: this.id, status: "done", summary: words });
    }
    return this.endWith(this.#client.say(words));
  }

  /** @param {object[]} events */
  async endWith(events) {
    this.answer(events);
    await until("the run to end", () => this.#isOver(), CLIENT_TIMEOUT_MS);
    assert.deepEqual(this.#model.unexpectedRequests.splice(0), []);
  }

  /**
   * Gives the same response for as long as the client asks again.
   * @param {(turn: import("./model.js").Turn) => void} respond
   */
  async respondUntilDone(respond) {
    do respond(this.#turn);
    while (await this.#nextTurn());
  }

  async #nextTurn() {
    this.#turn = await this.#model.nextTurn(() => this.#isOver());
    return this.#turn;
  }

  async #isOver() {
    return (await this.#progress()).isOver;
  }
}
