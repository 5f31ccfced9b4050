// scp and rsync, through an sshd of the benchmark's own. Neither end reads the machine's ssh files or ~/.ssh.

import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { ScratchHome } from "../../support/node.js";
import { until } from "../../support/until.js";
import { COPY, run, start } from "./commands.js";

/** @import { Contender } from "./rounds.js" */

const HOST = "127.0.0.1";

/**
 * All that affects speed is OpenSSH's default, except for the cipher of `scpWithAes`.
 * @param {import("../cleanup.js").Cleanup} cleanup
 * @returns {Promise<Record<"scp" | "scpWithAes" | "rsync" | "login", Contender>>} `login` only connects and leaves.
 */
export async function startSsh(cleanup) {
  const scratch = new ScratchHome();
  cleanup.add(() => scratch.remove());
  const { server, client } = await configure(scratch.folder, await freePort());

  const sshd = start([process.env.SSHD, "-D", "-e", "-f", server]);
  cleanup.add(() => sshd.kill());
  let log = "";
  sshd.stderr.on("data", (text) => {
    log += text;
  });
  await until(
    () => `sshd to listen:\n${log}`,
    () => log.includes("Server listening"),
  );

  /** @param {string[]} command */
  const copyWith = async (...command) => ({
    seconds: await run([...command, `${HOST}:${COPY}`]),
    copy: COPY,
  });
  return {
    scp: ({ path }) => copyWith("scp", "-F", client, path),
    scpWithAes: ({ path }) => copyWith("scp", "-F", client, "-c", "aes128-gcm@openssh.com", path),
    rsync: ({ path }) => copyWith("rsync", "-a", "-e", `ssh -F "${client}"`, `${path}/`),
    login: async () => ({ seconds: await run(["ssh", "-F", client, HOST, "true"]) }),
  };
}

/**
 * @param {string} folder
 * @param {number} port
 * @returns {Promise<{server: string, client: string}>} The paths of the two configurations.
 */
async function configure(folder, port) {
  const [hostKey, userKey] = ["host", "user"].map((name) => join(folder, name));
  for (const key of [hostKey, userKey]) await run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key]);

  /**
   * @param {string} name
   * @param {string[]} lines
   */
  function write(name, lines) {
    writeFileSync(join(folder, name), `${lines.join("\n")}\n`);
    return join(folder, name);
  }

  const knownHosts = write("known_hosts", [`[${HOST}]:${port} ${readFileSync(`${hostKey}.pub`)}`]);
  const server = write("sshd_config", [
    `ListenAddress ${HOST}:${port}`,
    `HostKey "${hostKey}"`,
    `AuthorizedKeysFile "${userKey}.pub"`,
    "AuthenticationMethods publickey",
    // It would object to /var/tmp, which anyone may write to.
    "StrictModes no",
    "PidFile none",
    "PermitUserRC no",
    // Keeps the user's shell start-up files, and the time that they take, out of it.
    `SetEnv "HOME=${folder}"`,
    "Subsystem sftp internal-sftp",
  ]);
  const client = write("ssh_config", [
    `Port ${port}`,
    `IdentityFile "${userKey}"`,
    "IdentitiesOnly yes",
    "IdentityAgent none",
    `UserKnownHostsFile "${knownHosts}"`,
    "GlobalKnownHostsFile /dev/null",
    "BatchMode yes",
  ]);
  return { server, client };
}

async function freePort() {
  const server = createServer();
  await once(server.listen(0, HOST), "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}
