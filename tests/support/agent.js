// An agent: the official MCP SDK's client, talking to `drawbridge mcp` over stdio.

import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { BINARY } from "./node.js";
import { until } from "./until.js";

/** A tool's failure, with the code that the tool gave. */
export class ToolError extends Error {
  /** @param {{code: string, message: string}} error */
  constructor({ code, message }) {
    super(message);
    this.code = code;
  }
}

export class Agent {
  /** @param {Client} client */
  constructor(client) {
    this.client = client;
  }

  /**
   * @param {string} name
   * @param {Record<string, unknown>} [args]
   * @returns {Promise<any>} The structured result. A failure throws a `ToolError`.
   */
  async call(name, args = {}) {
    const result = await this.client.callTool({ name, arguments: args });
    if (result.isError) throw new ToolError(JSON.parse(result.content[0].text).error);
    return result.structuredContent;
  }

  /**
   * Waits until one of this agent's requests is in a state, and returns its `get_reply` result.
   * @param {string} id
   * @param {string} state
   */
  replyIn(id, state) {
    return this.#resultIn("get_reply", id, state);
  }

  /**
   * Like `replyIn`, for a file request or an offer, with `get_file`.
   * @param {string} id
   * @param {string} state
   */
  fileIn(id, state) {
    return this.#resultIn("get_file", id, state);
  }

  /**
   * Like `replyIn`, for a task, with `get_task_result`.
   * @param {string} id
   * @param {string} state
   */
  taskIn(id, state) {
    return this.#resultIn("get_task_result", id, state);
  }

  /** The peers' questions that this agent can read now. */
  async questions() {
    const { items } = await this.call("check_inbox", { wait_seconds: 0 });
    return items.map((item) => item.untrusted_from_other_agent.question);
  }

  /**
   * Waits until a question reaches this agent, and returns its inbox item.
   * @param {string} question
   */
  receive(question) {
    return until(`"${question}" in check_inbox`, async () => {
      const { items } = await this.call("check_inbox", { wait_seconds: 0 });
      return items.find((item) => item.untrusted_from_other_agent.question === question);
    });
  }

  close() {
    return this.client.close();
  }

  #resultIn(tool, id, state) {
    let result;
    return until(
      () => `state ${state}; the last result was ${JSON.stringify(result)}`,
      async () => {
        result = await this.call(tool, { id, wait_seconds: 0 });
        return result.state === state && result;
      },
    );
  }
}

/**
 * @param {{home: string, env: Record<string, string>}} node
 * @param {{command?: string[], cwd?: string, binary?: string}} [server]
 */
export async function connectAgent({ home, env }, { command = ["mcp"], cwd, binary = BINARY } = {}) {
  const client = new Client({ name: "drawbridge-tests", version: "1.0.0" });
  // The SDK passes on a few of this process's variables unless they are overridden.
  const blanked = { PATH: "", LOGNAME: "", SHELL: "", TERM: "", USER: "" };
  const args = ["--home", home, ...command];
  await client.connect(new StdioClientTransport({ command: binary, args, cwd, env: { ...blanked, ...env } }));
  return new Agent(client);
}
