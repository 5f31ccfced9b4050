// An OpenAI-compatible endpoint on loopback that always gives the same reply.

import { once } from "node:events";
import { createServer } from "node:http";

/** @param {object} reply */
export async function modelEndpoint(reply) {
  const server = createServer((request, response) => {
    request.resume().on("end", () => {
      response.end(JSON.stringify({ choices: [{ message: { content: JSON.stringify(reply) } }] }));
    });
  });
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  return `http://127.0.0.1:${server.address().port}/v1`;
}
