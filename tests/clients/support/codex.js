// Codex, and the Responses API that it speaks. The model decides which way tools are called.

import { randomUUID } from "node:crypto";
import { fileURLToPath } from "node:url";
import { CLIENT_TIMEOUT_MS } from "./model.js";

const NAMESPACE = "mcp__drawbridge";

/**
 * With its default model, which calls tools from JavaScript.
 * @type {import("./run.js").Client}
 */
export const codex = {
  title: "Codex",
  launcher: fileURLToPath(new URL("../node_modules/@openai/codex/bin/codex.js", import.meta.url)),
  modelPath: "/v1/responses",
  configFile: ".codex/config.toml",

  env: () => ({ SCRIPTED_KEY: "made-up" }),

  headless(prompt, modelUrl) {
    const settings = [
      "check_for_update_on_startup=false",
      "analytics.enabled=false",
      "features.apps=false",
      "features.plugins=false",
      'model_provider="scripted"',
      `model_providers.scripted={name="scripted",base_url="${modelUrl}/v1",wire_api="responses",env_key="SCRIPTED_KEY"}`,
      // Nobody is there to answer the client's own prompt for a tool, so that is answered in advance.
      'mcp_servers.drawbridge.default_tools_approval_mode="approve"',
    ];
    return ["exec", "--skip-git-repo-check", ...settings.flatMap((setting) => ["-c", setting]), prompt];
  },

  say: (text) => response({ type: "message", role: "assistant", content: [{ type: "output_text", text }] }),

  async loadTools(run, names) {
    const wanted = JSON.stringify(names.map((name) => `${NAMESPACE}__${name}`));
    const tools = await evaluate(run, `ALL_TOOLS.filter((tool) => ${wanted}.includes(tool.name))`);
    return tools.map(({ name, description }) => ({ name: name.replace(`${NAMESPACE}__`, ""), description }));
  },

  async call(run, name, args) {
    // A model may print the whole result, in which the text counts twice towards Codex's limit.
    const result = await evaluate(run, `await tools.${NAMESPACE}__${name}(${JSON.stringify(args)})`);
    return result.structuredContent;
  },

  tools: (run) => evaluate(run, "ALL_TOOLS.map(({ name }) => name)"),
  use: useTool,
  read: (run, path) => codex.shell(run, `cat '${path}'`),
  shell: (run, cmd) => useTool(run, "exec_command", { cmd, yield_time_ms: CLIENT_TIMEOUT_MS }),
  verdict: (verdict) => codex.say(JSON.stringify(verdict)),

  write(run, path, content) {
    const lines = content.trimEnd().replace(/^/gm, "+");
    return useTool(run, "apply_patch", `*** Begin Patch\n*** Add File: ${path}\n${lines}\n*** End Patch`);
  },

  refusals: {
    login: {
      status: 401,
      body: { error: { code: "invalid_api_key", message: "Incorrect API key provided." } },
    },
    quota: {
      status: 429,
      body: { error: { type: "usage_limit_reached", message: "The limit is reached." } },
    },
  },
};

/**
 * With a model that calls tools one by one.
 * @type {import("./run.js").Client}
 */
export const codexWithPlainCalls = {
  ...codex,
  title: "Codex with plain tool calls",

  headless: (prompt, modelUrl) => [...codex.headless(prompt, modelUrl), "--model", "gpt-5.5"],

  async loadTools(run, names) {
    const search = { query: `drawbridge ${names.join(" ")}`, limit: 50 };
    const { tools } = await output(run, { type: "tool_search_call", execution: "client", arguments: search });
    return tools
      .find(({ name }) => name === NAMESPACE)
      .tools.map(({ name, description, parameters }) => ({ name, description, schema: parameters }));
  },

  async call(run, name, args) {
    const call = { type: "function_call", namespace: NAMESPACE, name, arguments: JSON.stringify(args) };
    return jsonIn(await output(run, call));
  },
};

/** Returns a command's output, or else all that the model is shown. */
async function useTool(run, name, args) {
  const call = `(async () => tools.${name}(${JSON.stringify(args)}))()`;
  const result = await evaluate(run, `await ${call}.catch((error) => ({ output: String(error) }))`);
  return result.output ?? JSON.stringify(result);
}

async function evaluate(run, expression) {
  return jsonIn(await output(run, { type: "custom_tool_call", name: "exec", input: `text(${expression})` }));
}

async function output(run, call) {
  const id = `call_${randomUUID()}`;
  run.answer(response({ ...call, call_id: id }));
  const { input } = await run.nextRequest();
  return input.find((item) => item.call_id === id && item.type.endsWith("_output"));
}

/** Codex puts a few lines of its own before a tool's output. */
function jsonIn({ output }) {
  const text = typeof output === "string" ? output : output.map((part) => part.text).join("");
  const cut = text.match(/…\d+ tokens truncated…/);
  if (cut) throw new Error(`Codex cut the middle out of a result: ${cut[0]}`);
  return JSON.parse(text.replace(/^.*?Output:\n/s, ""));
}

function response(item) {
  const id = `resp_${randomUUID()}`;
  const usage = { input_tokens: 1, output_tokens: 1, total_tokens: 2 };
  return [
    { type: "response.created", response: { id } },
    { type: "response.output_item.done", item },
    { type: "response.completed", response: { id, usage } },
  ];
}
