// The peer's node: one hyperdht link, and one synced write of each message at each end.
// It has no rules, screening, audit chain, encryption at rest or page.

import { randomUUID } from "node:crypto";
import { EventEmitter, once } from "node:events";
import { fdatasyncSync, openSync, writeSync } from "node:fs";
import { createServer } from "node:net";
import { parseArgs } from "node:util";
import { PrivateDht } from "./dht.js";
import { receive, send } from "./lines.js";

/** @typedef {{id: string, question?: string, answer?: string, sources?: string[]}} Message */

const text = /** @type {const} */ ({ type: "string" });
const { values: options } = parseArgs({ options: { socket: text, log: text, testnet: text, dial: text } });

const log = openSync(options.log, "a");
/** @type {Map<string, Message>} */
const questions = new Map();
/** @type {Map<string, Message>} */
const answers = new Map();
const news = new EventEmitter();
/** @type {import("node:stream").Duplex | undefined} */
let link;

/** @type {Record<string, (args: any) => unknown>} */
const tools = {
  whoami: () => ({ peers: [{ name: "other", online: Boolean(link) }] }),

  ask_peer: ({ question }) => post({ id: randomUUID(), question }),

  async check_inbox({ wait_seconds }) {
    await waitFor(() => questions.size > 0, wait_seconds);
    const item = ({ id, question }) => ({ id, untrusted_from_other_agent: { question } });
    return { items: [...questions.values()].map(item) };
  },

  reply_to_peer({ id, answer, sources }) {
    questions.delete(id);
    return post({ id, answer, sources });
  },

  async get_reply({ id, wait_seconds }) {
    await waitFor(() => answers.has(id), wait_seconds);
    return { id, untrusted_from_other_agent: answers.get(id) };
  },
};

/** @param {Message} message */
function store(message) {
  writeSync(log, `${JSON.stringify(message)}\n`);
  fdatasyncSync(log);
}

/** @param {Message} message */
function post(message) {
  store(message);
  send(link, message);
  return { id: message.id };
}

/**
 * @param {() => boolean} ready
 * @param {number} [seconds]
 */
async function waitFor(ready, seconds = 0) {
  const signal = AbortSignal.timeout(seconds * 1000);
  while (!ready() && !signal.aborted) await once(news, "message", { signal }).catch(() => {});
}

/** @param {import("node:stream").Duplex} stream */
async function hold(stream) {
  link = stream;
  for await (const message of receive(stream)) {
    store(message);
    ("question" in message ? questions : answers).set(message.id, message);
    news.emit("message");
  }
}

const control = createServer(async (socket) => {
  for await (const { name, args } of receive(socket)) send(socket, await tools[name](args));
});
await once(control.listen(options.socket), "listening");

const dht = new PrivateDht(options.testnet);
if (options.dial) {
  const stream = dht.dial(options.dial);
  stream.once("open", () => hold(stream));
} else {
  await dht.listen(hold);
}
process.stdin.on("end", () => process.exit()).resume();
send(process.stdout, { key: dht.key });
