// A subscription's token endpoint, on loopback. Each refresh token works once, as the real ones do.

import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { createServer } from "node:https";
import { join } from "node:path";
import { json } from "node:stream/consumers";

const HOSTS = [
  "platform.claude.com",
  "api.anthropic.com",
  "auth.openai.com",
  "chatgpt.com",
  "*.eu-west-1.amazonaws.com",
  "*.googleapis.com",
];
const LIFETIME_SECONDS = 3600;

export class Provider {
  /** Every refresh token that was presented, spent or not. */
  presented = [];
  /** The address and `Authorization` header of every request that it has no answer for. */
  refused = [];
  #serial = 0;
  #server;

  /** @param {string} folder For its certificate, which the clients must be told to trust. */
  constructor(folder) {
    const key = join(folder, "provider.key");
    this.certificate = join(folder, "provider.crt");
    const names = `subjectAltName=${HOSTS.map((host) => `DNS:${host}`)}`;
    const options = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=provider";
    const extensions = ["-addext", names, "-addext", "basicConstraints=critical,CA:FALSE"];
    const files = ["-keyout", key, "-out", this.certificate];
    execFileSync("openssl", [...options.split(" "), ...extensions, ...files], { stdio: "ignore" });
    const identity = { key: readFileSync(key), cert: readFileSync(this.certificate) };
    this.#server = createServer(identity, (request, response) => this.#serve(request, response));
  }

  /** The only one that still works. */
  get refreshToken() {
    return `refresh-${this.#serial}`;
  }

  /** Spends the refresh token, as a login or a renewal does. */
  issue(seconds = LIFETIME_SECONDS) {
    this.#serial += 1;
    const expiry = Math.floor(Date.now() / 1000) + seconds;
    const account = { chatgpt_account_id: "account", chatgpt_user_id: "bob", chatgpt_plan_type: "plus" };
    const claims = { serial: this.#serial, exp: expiry, "https://api.openai.com/auth": account };
    const parts = [{ alg: "none" }, claims].map((part) => Buffer.from(JSON.stringify(part)));
    this.accessToken = `${parts.map((part) => part.toString("base64url")).join(".")}.unsigned`;
    return { access: this.accessToken, refresh: this.refreshToken, expiry };
  }

  /**
   * Answers a client's CONNECT itself. Nothing is forwarded.
   * @param {import("node:net").Socket} socket
   */
  tunnel(socket) {
    socket.on("error", () => {}).write("HTTP/1.1 200 OK\r\n\r\n");
    this.#server.emit("connection", socket);
  }

  async #serve(request, response) {
    const reply = (status, body) => {
      const headers = { "content-type": "application/json", connection: "close" };
      response.writeHead(status, headers).end(JSON.stringify(body));
    };
    if (request.headers.host === "oauth2.googleapis.com") {
      return reply(200, { access_token: "google-access", expires_in: LIFETIME_SECONDS, scope: "" });
    }
    if (!request.url.endsWith("/oauth/token")) {
      this.refused.push(`${request.headers.host}${request.url} ${request.headers.authorization}`);
      return reply(404, {});
    }
    const { refresh_token } = await json(request);
    this.presented.push(refresh_token);
    if (refresh_token !== this.refreshToken) return reply(400, { error: "invalid_grant" });
    const { access, refresh } = this.issue();
    const tokens = { access_token: access, id_token: access, refresh_token: refresh };
    reply(200, { ...tokens, expires_in: LIFETIME_SECONDS, scope: "user:inference user:profile" });
  }
}
