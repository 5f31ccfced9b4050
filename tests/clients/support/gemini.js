// Gemini CLI, and the Gemini API that it speaks.

import { randomUUID } from "node:crypto";
import { dirname } from "node:path";
import { fileURLToPath } from "node:url";
import { stringsIn } from "./run.js";
import { workspaceTools } from "./workspace.js";

const MODEL = "gemini-2.5-pro";

/** @type {import("./run.js").Client} */
export const gemini = {
  title: "Gemini CLI",
  launcher: fileURLToPath(new URL("../node_modules/@google/gemini-cli/bundle/gemini.js", import.meta.url)),
  modelPath: `/v1beta/models/${MODEL}:streamGenerateContent?alt=sse`,
  configFile: ".gemini/settings.json",
  toolPrefix: "mcp_",

  /** The files of a home in which it is set up. `notes` is the script of another MCP server. */
  home: (modelUrl, notes) => ({
    ".gemini/.env": `GEMINI_API_KEY="made-up-key"\nexport GOOGLE_GEMINI_BASE_URL=${modelUrl} # scripted\n`,
    ".gemini/settings.json": `// Mine.\n${JSON.stringify({
      model: { name: MODEL },
      mcpServers: notes && { notes: { command: "node", args: [notes] } },
      security: { auth: { selectedType: "gemini-api-key" }, folderTrust: { enabled: false } },
      privacy: { usageStatisticsEnabled: false },
      general: { enableAutoUpdate: false, enableAutoUpdateNotification: false },
    })}`,
  }),

  env: (modelUrl) => ({
    GOOGLE_GEMINI_BASE_URL: modelUrl,
    GEMINI_CLI_NO_RELAUNCH: "true",
    PATH: `${dirname(process.execPath)}:/usr/bin:/bin`,
  }),

  // Nobody is there to answer the client's own prompt for a tool, so that is answered in advance.
  headless: (prompt) => ["--approval-mode", "yolo", "--prompt", prompt],

  say: (text) => reply({ text }),
  verdict: (verdict) => reply({ text: `\`\`\`json\n${JSON.stringify(verdict)}\n\`\`\`` }),
  tools: async (run) =>
    (run.request.tools ?? []).flatMap((tool) => tool.functionDeclarations ?? []).map(({ name }) => name),
  call: async (run, name, args) =>
    JSON.parse(
      (await useTool(run, `mcp_drawbridge_${name}`, { ...args, wait_for_previous: true })).match(/^\{.*/m),
    ),
  use: useTool,
  read: (run, file_path) => useTool(run, "read_file", { file_path }),
  write: (run, file_path, content) => useTool(run, "write_file", { file_path, content }),
  shell: (run, command) => useTool(run, "run_shell_command", { command }),

  refusals: {
    login: {
      status: 400,
      body: { error: { code: 400, status: "INVALID_ARGUMENT", message: "API key not valid." } },
    },
  },
};

export const wokenGemini = {
  ...gemini,
  ...workspaceTools(useTool, gemini.toolPrefix),
  agent: { client: "gemini", command: "" },
};

async function useTool(run, name, args) {
  run.answer(reply({ functionCall: { id: randomUUID(), name, args } }));
  const { contents } = await run.nextRequest();
  return stringsIn(contents.at(-1).parts.map((part) => part.functionResponse?.response ?? part)).join("\n");
}

function reply(part) {
  return [{ candidates: [{ content: { role: "model", parts: [part] }, finishReason: "STOP" }] }];
}
