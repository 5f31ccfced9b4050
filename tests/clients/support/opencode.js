// opencode, with a provider that speaks the Messages API.

import { fileURLToPath } from "node:url";
import { claudeCode, useTool } from "./claude-code.js";
import { workspaceTools } from "./workspace.js";

/** opencode downloads this package into each of its settings folders, unless it seems to be there. */
const PLUGIN_PACKAGE = { packages: { "": { dependencies: { "@opencode-ai/plugin": "*" } } } };

/** @type {import("./run.js").Client} */
export const opencode = {
  title: "opencode",
  launcher: fileURLToPath(
    new URL(`../node_modules/opencode-${process.platform}-${process.arch}/bin/opencode`, import.meta.url),
  ),
  isNative: true,
  modelPath: "/v1/messages",
  configFile: ".config/opencode/opencode.jsonc",
  toolPrefix: "",

  /** The files of a home in which it is set up. `notes` is the script of another MCP server. */
  home: (modelUrl, notes) => ({
    ".config/opencode/opencode.jsonc": `// Mine.\n${JSON.stringify({
      $schema: "https://opencode.ai/config.json",
      model: "anthropic/scripted",
      autoupdate: false,
      mcp: notes && { notes: { type: "local", command: ["node", notes] } },
      agent: { title: { disable: true } },
      provider: { anthropic: { options: { baseURL: `${modelUrl}/v1` }, models: { scripted: {} } } },
    })}`,
    ".config/opencode/node_modules/.keep": "",
    ".config/opencode/package-lock.json": JSON.stringify(PLUGIN_PACKAGE),
    ".local/share/opencode/auth.json": JSON.stringify({ anthropic: { type: "api", key: "made-up-key" } }),
  }),

  env: () => ({
    OPENCODE_DISABLE_AUTOUPDATE: "1",
    OPENCODE_DISABLE_MODELS_FETCH: "1",
    OPENCODE_DISABLE_LSP_DOWNLOAD: "1",
    PATH: "/usr/bin:/bin",
  }),

  headless: (prompt) => ["run", prompt],

  say: claudeCode.say,
  verdict: (verdict) => claudeCode.say(JSON.stringify(verdict)),
  tools: claudeCode.tools,
  call: async (run, name, args) =>
    JSON.parse((await useTool(run, `drawbridge_${name}`, args)).split("\n")[0]),
  use: useTool,
  read: (run, filePath) => useTool(run, "read", { filePath }),
  write: (run, filePath, content) => useTool(run, "write", { filePath, content }),
  shell: (run, command) => useTool(run, "bash", { command, description: "A command" }),
  refusals: claudeCode.refusals,
};

export const wokenOpencode = {
  ...opencode,
  ...workspaceTools(useTool, opencode.toolPrefix),
  agent: { client: "opencode", command: "opencode --model anthropic/scripted" },
};
