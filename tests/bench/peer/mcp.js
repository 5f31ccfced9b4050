// The peer's MCP server: the official SDK over stdio, forwarding to the daemon's socket.

import { connect } from "node:net";
import { Server } from "@modelcontextprotocol/sdk/server/index.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { CallToolRequestSchema, ListToolsRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import { receive, send } from "./lines.js";

const NAMES = ["whoami", "ask_peer", "check_inbox", "reply_to_peer", "get_reply"];

// One connection is enough, because the benchmark's agents make one call at a time.
const daemon = connect(process.argv[2]);
const replies = receive(daemon);

const server = new Server({ name: "peer", version: "1.0.0" }, { capabilities: { tools: {} } });
server.setRequestHandler(ListToolsRequestSchema, () => ({
  tools: NAMES.map((name) => ({ name, inputSchema: { type: "object" } })),
}));
server.setRequestHandler(CallToolRequestSchema, async ({ params }) => {
  send(daemon, { name: params.name, args: params.arguments });
  const { value } = await replies.next();
  return { content: [{ type: "text", text: JSON.stringify(value) }], structuredContent: value };
});
process.stdin.on("end", () => process.exit());
await server.connect(new StdioServerTransport());
