// One end of a file copy over hyperdht, with a new connection for each file. It neither hashes nor syncs.

import { createReadStream, createWriteStream } from "node:fs";
import { pipeline } from "node:stream/promises";
import { parseArgs } from "node:util";
import { PrivateDht } from "./dht.js";
import { receive, send } from "./lines.js";

const CHUNK_BYTES = 64 * 1024;

const text = /** @type {const} */ ({ type: "string" });
const { values: options } = parseArgs({ options: { testnet: text, output: text } });

const dht = new PrivateDht(options.testnet);
if (options.output) {
  await dht.listen(async (stream) => {
    await pipeline(stream, createWriteStream(options.output, { highWaterMark: CHUNK_BYTES }));
    stream.end();
    send(process.stdout, { done: true });
  });
}
send(process.stdout, { key: dht.key });

for await (const { path, to } of receive(process.stdin)) {
  await pipeline(createReadStream(path, { highWaterMark: CHUNK_BYTES }), dht.dial(to).resume());
  send(process.stdout, { done: true });
}
process.exit();
