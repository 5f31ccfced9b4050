// A file copy between two running Node processes, over hyperdht.

import { startTestnet } from "../peer/testnet.js";
import { COPY, ENV } from "./commands.js";

/**
 * @param {import("../cleanup.js").Cleanup} cleanup
 * @returns {Promise<import("./rounds.js").Contender>}
 */
export async function startHyperdht(cleanup) {
  const startNode = await startTestnet(cleanup, ENV);
  const receiver = await startNode("copy.js", ["--output", COPY]);
  const sender = await startNode("copy.js", []);
  return async ({ path }) => {
    const start = performance.now();
    sender.tell({ path, to: receiver.key });
    const [end] = await Promise.all([receiver.hear().then(() => performance.now()), sender.hear()]);
    return { seconds: (end - start) / 1000, copy: COPY };
  };
}
