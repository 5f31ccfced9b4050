// The peer for searches: MiniSearch's BM25 inside the official SDK's stdio server, in memory only.

import { Server } from "@modelcontextprotocol/sdk/server/index.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { CallToolRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import MiniSearch from "minisearch";

const fields = ["title", "tags", "decision", "why"];
const searchOptions = { prefix: true, boost: { title: 4, tags: 4, decision: 2 } };
const index = new MiniSearch({ fields, storeFields: fields, searchOptions });

const server = new Server({ name: "peer", version: "1.0.0" }, { capabilities: { tools: {} } });
server.setRequestHandler(CallToolRequestSchema, ({ params: { name, arguments: args } }) => {
  if (name === "record_decision") index.add({ id: index.documentCount, ...args });
  const value = name === "record_decision" ? {} : { decisions: index.search(args.query).slice(0, 10) };
  return { content: [{ type: "text", text: JSON.stringify(value) }], structuredContent: value };
});
process.stdin.on("end", () => process.exit());
await server.connect(new StdioServerTransport());
