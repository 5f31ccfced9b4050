// One JSON value a line, over any stream.

import { createInterface } from "node:readline";

/**
 * @param {NodeJS.WritableStream} stream
 * @param {unknown} value
 */
export function send(stream, value) {
  stream.write(`${JSON.stringify(value)}\n`);
}

/**
 * @param {NodeJS.ReadableStream} stream
 * @returns {AsyncGenerator<any, void>}
 */
export async function* receive(stream) {
  for await (const line of createInterface({ input: stream })) yield JSON.parse(line);
}
