// Claude Code, and the Messages API that it speaks.

import { randomUUID } from "node:crypto";
import { fileURLToPath } from "node:url";

const PREFIX = "mcp__drawbridge__";

/** @type {import("./run.js").Client} */
export const claudeCode = {
  title: "Claude Code",
  launcher: fileURLToPath(
    new URL("../node_modules/@anthropic-ai/claude-code/cli-wrapper.cjs", import.meta.url),
  ),
  modelPath: "/v1/messages?beta=true",
  configFile: ".claude.json",

  env: (modelUrl) => ({
    ANTHROPIC_BASE_URL: modelUrl,
    ANTHROPIC_API_KEY: "made-up",
    CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
    DISABLE_AUTOUPDATER: "1",
  }),

  // Nobody is there to answer the client's own prompt for a tool, so that is answered in advance.
  headless: (prompt) => ["-p", prompt, "--allowedTools", "mcp__drawbridge"],

  say: (text) => message({ type: "text", text: "" }, { type: "text_delta", text }, "end_turn"),

  async loadTools(run, names) {
    await useTool(run, "ToolSearch", { query: `select:${names.map((name) => PREFIX + name)}` });
    return run.request.tools
      .filter(({ name }) => name.startsWith(PREFIX))
      .map((tool) => ({
        name: tool.name.slice(PREFIX.length),
        description: tool.description,
        schema: tool.input_schema,
      }));
  },

  async call(run, name, args) {
    // Claude Code may add reminders of its own below a result.
    return JSON.parse((await useTool(run, PREFIX + name, args)).split("\n")[0]);
  },

  tools: async (run) => (run.request.tools ?? []).map(({ name }) => name),
  use: useTool,
  read: (run, path) => useTool(run, "Read", { file_path: path }),
  write: (run, path, content) => useTool(run, "Write", { file_path: path, content }),
  shell: (run, command) => useTool(run, "Bash", { command }),
  verdict: (verdict) => toolUse(`toolu_${randomUUID()}`, "StructuredOutput", verdict),

  refusals: {
    login: refusal(401, "authentication_error", "invalid x-api-key"),
    quota: refusal(
      400,
      "invalid_request_error",
      "Your credit balance is too low to access the Anthropic API.",
    ),
  },
};

export async function useTool(run, name, input) {
  const id = `toolu_${randomUUID()}`;
  run.answer(toolUse(id, name, input));
  const { messages } = await run.nextRequest();
  const { content } = messages.flatMap(({ content }) => content).find((block) => block.tool_use_id === id);
  return typeof content === "string" ? content : content.map(({ text }) => text).join("\n");
}

function toolUse(id, name, input) {
  const delta = { type: "input_json_delta", partial_json: JSON.stringify(input) };
  return message({ type: "tool_use", id, name, input: {} }, delta, "tool_use");
}

function refusal(status, type, message) {
  return { status, body: { type: "error", error: { type, message } } };
}

function message(block, delta, stopReason) {
  const usage = { input_tokens: 1, output_tokens: 1 };
  const start = { id: `msg_${randomUUID()}`, role: "assistant", model: "scripted", content: [], usage };
  return [
    { type: "message_start", message: start },
    { type: "content_block_start", index: 0, content_block: block },
    { type: "content_block_delta", index: 0, delta },
    { type: "content_block_stop", index: 0 },
    { type: "message_delta", delta: { stop_reason: stopReason }, usage },
    { type: "message_stop" },
  ];
}
