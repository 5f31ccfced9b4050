// The MCP project's conformance tests. They speak only HTTP, so each request is passed on to the server's
// standard input. Their other scenarios need tools and resources of their own.

import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";
import { createInterface } from "node:readline";
import { json } from "node:stream/consumers";
import { it } from "node:test";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { BINARY, Node } from "../support/node.js";

const CONFORMANCE = fileURLToPath(
  new URL("node_modules/@modelcontextprotocol/conformance/dist/index.js", import.meta.url),
);
const SERVERS = [
  ["mcp"],
  ["mcp", "--run", "no-socket"],
  ["guard", "mcp"],
  ["workspace", "--writes", "--commands"],
];
/** Clients and providers disagree about every other keyword, and about a list of types. */
const KEYWORDS = ["type", "description", "properties", "required", "items", "enum"];

for (const args of SERVERS) {
  it(`drawbridge ${args.join(" ")} conforms, and its schemas use only common keywords`, async (t) => {
    const node = new Node("ann");
    let server;
    let replies;
    let tools;
    const bridge = createServer(async (request, response) => {
      if (request.method !== "POST") return response.writeHead(405).end();
      const message = await json(request);
      if (message.method === "initialize") {
        server?.kill();
        server = spawn(BINARY, args, { env: node.env, cwd: node.env.HOME });
        replies = createInterface(server.stdout)[Symbol.asyncIterator]();
      }
      server.stdin.write(`${JSON.stringify(message)}\n`);
      if (message.id === undefined) return response.writeHead(202).end();
      const { value } = await replies.next();
      tools ??= JSON.parse(value).result?.tools;
      response.writeHead(200, { "content-type": "application/json" }).end(value);
    });
    t.after(() => Promise.all([server?.kill(), bridge.close(), node.close()]));
    await once(bridge.listen(0, "127.0.0.1"), "listening");

    // The servers differ only in their tools.
    const scenarios = args === SERVERS[0] ? ["server-initialize", "ping", "tools-list"] : ["tools-list"];
    for (const scenario of scenarios) {
      const options = ["--url", `http://127.0.0.1:${bridge.address().port}/`, "--scenario", scenario];
      const { stdout } = await promisify(execFile)(process.execPath, [CONFORMANCE, "server", ...options], {
        env: node.env,
        cwd: node.env.HOME,
      });
      assert.match(stdout, /Passed: [1-9]\d*\/\d+, 0 failed/);
    }
    for (const { name, inputSchema } of tools) assertCommon(inputSchema, name);
  });
}

function assertCommon(schema, path) {
  const others = Object.keys(schema).filter((keyword) => !KEYWORDS.includes(keyword));
  assert.deepEqual([typeof schema.type, others], ["string", []], path);
  if (schema.items) assertCommon(schema.items, `${path}[]`);
  for (const [name, property] of Object.entries(schema.properties ?? {}))
    assertCommon(property, `${path}.${name}`);
}
