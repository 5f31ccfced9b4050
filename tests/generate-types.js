// Writes generated/api.d.ts: the types of the page's API, from the Rust types that the node serialises.

import { execFileSync } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { compile } from "json-schema-to-typescript";

const schema = execFileSync("cargo", ["run", "--quiet", "--locked", "--example", "page-schema"], {
  cwd: new URL("..", import.meta.url),
  stdio: ["ignore", "pipe", "inherit"],
});
const types = await compile(JSON.parse(schema), "Api", { additionalProperties: false, format: false });
const folder = new URL("generated/", import.meta.url);
mkdirSync(folder, { recursive: true });
writeFileSync(new URL("api.d.ts", folder), types);
