// A release server on loopback, with real builds that trust it and the project's own signing script.

import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { copyFileSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { basename, join } from "node:path";
import { ScratchHome } from "./node.js";

const ROOT = join(import.meta.dirname, "../..");
const SYSTEM = `${{ darwin: "macos" }[process.platform] ?? process.platform}-${{ x64: "x86_64", arm64: "aarch64" }[process.arch]}`;

export class Releases {
  /** The names that were asked for. */
  requests = [];
  #scratch = new ScratchHome();
  #server = createServer(async (request, response) => {
    this.requests.push(basename(request.url));
    const body = await readFile(this.served(basename(request.url))).catch(() => null);
    response.writeHead(body ? 200 : 404).end(body);
  });

  async start() {
    mkdirSync(this.served(""));
    for (const name of ["release", "stranger"]) {
      execFileSync("minisign", [
        "-G",
        "-W",
        "-p",
        this.#path(`${name}.pub`),
        "-s",
        this.#path(`${name}.key`),
      ]);
    }
    await once(this.#server.listen(0, "127.0.0.1"), "listening");
  }

  get address() {
    return `http://127.0.0.1:${this.#server.address().port}`;
  }

  /**
   * Compiles `main` with this server's address and key, and returns the binary's path.
   * @param {string} version
   */
  build(version) {
    const env = {
      ...process.env,
      DRAWBRIDGE_RELEASE_VERSION: version,
      DRAWBRIDGE_RELEASE_CODE: codeOf(version),
      DRAWBRIDGE_RELEASE_MANIFEST: `${this.address}/release.json`,
      DRAWBRIDGE_RELEASE_KEY: readFileSync(this.#path("release.pub"), "utf8").split("\n")[1],
    };
    const command = ["rustc", "--quiet", "--locked", "--example", "release", "--", "-Cstrip=symbols"];
    execFileSync("cargo", command, { cwd: ROOT, env });
    copyFileSync(
      join(env.CARGO_TARGET_DIR ?? join(ROOT, "target"), "debug/examples/release"),
      this.#path(version),
    );
    return this.#path(version);
  }

  /**
   * Offers a file as the latest release, and returns where it is served from.
   * @param {string} version
   * @param {Buffer | string} binary
   * @param {{changes?: string, signer?: "release" | "stranger"}} [options]
   */
  publish(version, binary, { changes = "Small fixes.", signer = "release" } = {}) {
    const path = this.binary(version);
    writeFileSync(path, binary);
    writeFileSync(this.#path("changes"), changes);
    const details = [version, codeOf(version), this.#path("changes"), this.#path(`${signer}.key`)];
    execFileSync(join(ROOT, ".ci/release/sign"), [this.served(""), ...details]);
    return path;
  }

  /** @param {string} version */
  binary(version) {
    return this.served(`drawbridge-${version}-${SYSTEM}`);
  }

  /** @param {string} name */
  served(name) {
    return join(this.#path("served"), name);
  }

  close() {
    this.#server.close();
    this.#server.closeAllConnections();
    this.#scratch.remove();
  }

  #path(name) {
    return join(this.#scratch.folder, name);
  }
}

/** @param {string} version */
export function codeOf(version) {
  return `https://code.example.org/drawbridge/tree/v${version}`;
}
