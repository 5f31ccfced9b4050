// A hyperdht node that knows only the benchmark's own DHT, on loopback.

import DHT from "hyperdht";

export class PrivateDht {
  #dht;

  /** @param {string} port The bootstrap node's. */
  constructor(port) {
    // Given no bootstrap node, hyperdht would join the public DHT.
    const bootstrap = [{ host: "127.0.0.1", port: Number(port) }];
    // Both ends are directly reachable, so it need not punch holes or try this machine's other addresses.
    this.#dht = new DHT({ host: "127.0.0.1", port: 0, bootstrap, firewalled: false });
  }

  /** @returns {string} What another node dials. */
  get key() {
    return this.#dht.defaultKeyPair.publicKey.toString("hex");
  }

  /** @param {(stream: import("node:stream").Duplex) => unknown} accept */
  listen(accept) {
    return this.#dht.createServer({ shareLocalAddress: false }, accept).listen();
  }

  /**
   * @param {string} key
   * @returns {import("node:stream").Duplex}
   */
  dial(key) {
    return this.#dht.connect(Buffer.from(key, "hex"), { localConnection: false });
  }
}
