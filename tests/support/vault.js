// Reads and writes a node's vault as its owner could, so that a test can play a dishonest computer.

import { execFileSync } from "node:child_process";
import { createCipheriv, createDecipheriv, randomBytes, scryptSync } from "node:crypto";
import { join } from "node:path";

const NONCE_BYTES = 12;
const TAG_BYTES = 16;
/** Node.js 20 has no SQLite. */
const RUN_SQL = `import json, sqlite3, sys
with sqlite3.connect(sys.argv[1]) as database: print(json.dumps(database.execute(sys.argv[2]).fetchall()))`;

export class Vault {
  #file;
  #key;

  /** @param {import("./node.js").Node} node */
  constructor({ home, passphrase }) {
    this.#file = join(home, "private/vault.db");
    const { salt, sealed } = JSON.parse(this.#sql("SELECT wrapped_key FROM header")[0][0]);
    const stretched = scryptSync(passphrase, Buffer.from(salt, "hex"), 32, { N: 2 ** 17, maxmem: 2 ** 28 });
    this.#key = unseal(stretched, "key/data", sealed);
  }

  /** @param {string} table */
  rows(table) {
    const rows = this.#sql(`SELECT id, hex(sealed) FROM records WHERE name = '${table}'`);
    return rows.map(([id, sealed]) => JSON.parse(unseal(this.#key, `${table}/${id}`, sealed).toString()));
  }

  /**
   * The node, which must be stopped, sends the message when it next links with that peer.
   * @param {string} peer Its key.
   * @param {object} message Without its id.
   */
  queue(peer, message) {
    const number = Math.max(0, ...this.rows("outbox").map((item) => item.number)) + 1;
    const item = { peer, message: { id: randomBytes(10).toString("hex"), ...message } };
    const row = JSON.stringify({ number, queued: Date.now(), stamped: { basis: "touch", item } });
    const nonce = randomBytes(NONCE_BYTES);
    const cipher = createCipheriv("aes-256-gcm", this.#key, nonce).setAAD(Buffer.from(`outbox/${number}`));
    const sealed = Buffer.concat([nonce, cipher.update(row), cipher.final(), cipher.getAuthTag()]);
    this.#sql(
      `INSERT INTO records (name, id, sealed) VALUES ('outbox', '${number}', x'${sealed.toString("hex")}')`,
    );
  }

  /** @param {string} statement */
  #sql(statement) {
    return JSON.parse(execFileSync("python3", ["-c", RUN_SQL, this.#file, statement], { encoding: "utf8" }));
  }
}

/**
 * @param {Buffer} key
 * @param {string} place
 * @param {string} hex
 */
function unseal(key, place, hex) {
  const sealed = Buffer.from(hex, "hex");
  const decipher = createDecipheriv("aes-256-gcm", key, sealed.subarray(0, NONCE_BYTES));
  decipher.setAAD(Buffer.from(place)).setAuthTag(sealed.subarray(-TAG_BYTES));
  return Buffer.concat([decipher.update(sealed.subarray(NONCE_BYTES, -TAG_BYTES)), decipher.final()]);
}
