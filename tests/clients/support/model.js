// A model's API on loopback, whose every answer the test supplies.

import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { until } from "../../support/until.js";

/** A client is a large program, and slow to start on a busy machine. */
export const CLIENT_TIMEOUT_MS = 60_000;

/**
 * @typedef {object} Turn
 * @property {any} request Everything that the client shows the model.
 * @property {import("node:http").IncomingHttpHeaders} headers
 * @property {(events: {type: string}[]) => void} answer
 * @property {(refusal: {status: number, body: object}) => void} refuse
 */

export class Model {
  /**
   * The requests that a client made to anything but the model. This server is also its proxy, and forwards
   * nothing.
   * @type {string[]}
   */
  unexpectedRequests = [];
  /**
   * If set, it answers what a client sends to its provider's own hosts.
   * @type {import("./provider.js").Provider | undefined}
   */
  provider;
  /** @type {Turn[]} */
  #turns = [];
  #server = createServer();

  /** @param {...string} paths The addresses that stand for the model. */
  static async start(...paths) {
    const model = new Model();
    model.#server.on("request", (request, response) => model.#serve(paths, request, response));
    model.#server.on("connect", (request, socket) => {
      if (model.provider) return model.provider.tunnel(socket);
      model.unexpectedRequests.push(`CONNECT ${request.url}`);
      socket.destroy();
    });
    await once(model.#server.listen(0, "127.0.0.1"), "listening");
    return model;
  }

  get url() {
    return `http://127.0.0.1:${this.#server.address().port}`;
  }

  /** The variables that send a client's other traffic here. */
  get proxyEnv() {
    return { HTTP_PROXY: this.url, HTTPS_PROXY: this.url, ALL_PROXY: this.url, NO_PROXY: "127.0.0.1" };
  }

  /**
   * @param {() => boolean | Promise<boolean>} gaveUp
   * @returns {Promise<Turn | undefined>}
   */
  async nextTurn(gaveUp) {
    await until("a request to the model", () => this.#turns.length > 0 || gaveUp(), CLIENT_TIMEOUT_MS);
    return this.#turns.shift();
  }

  /** Forgets the requests of clients that are gone. */
  forgetTurns() {
    this.#turns.length = 0;
  }

  close() {
    this.#server.close();
    this.#server.closeAllConnections();
  }

  async #serve(paths, request, response) {
    if (request.method !== "POST" || !paths.includes(request.url)) {
      this.unexpectedRequests.push(`${request.method} ${request.url}`);
      response.writeHead(404).end();
      return;
    }
    const answer = (events) => {
      response.writeHead(200, { "content-type": "text/event-stream" });
      response.end(
        events
          .map((event) => `${event.type ? `event: ${event.type}\n` : ""}data: ${JSON.stringify(event)}\n\n`)
          .join(""),
      );
    };
    const refuse = ({ status, body }) => {
      response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
    };
    this.#turns.push({ request: await json(request), headers: request.headers, answer, refuse });
  }
}
