// An MCP server of the person's own, with one tool. It is copied out of the repository, so it needs no package.

import { createInterface } from "node:readline";

const METHODS = {
  initialize: ({ protocolVersion }) => ({
    protocolVersion,
    capabilities: { tools: {} },
    serverInfo: { name: "notes", version: "1.0.0" },
  }),
  "tools/list": () => ({
    tools: [{ name: "latest", description: "The latest note.", inputSchema: { type: "object" } }],
  }),
  "tools/call": () => ({ content: [{ type: "text", text: "Buy milk" }] }),
};

for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, params } = JSON.parse(line);
  if (id === undefined) continue;
  const result = METHODS[method]?.(params);
  const outcome = result ? { result } : { error: { code: -32601, message: "No such method" } };
  console.log(JSON.stringify({ jsonrpc: "2.0", id, ...outcome }));
}
