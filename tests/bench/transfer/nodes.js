// Drawbridge as a contender: Alice's agent asks for what Bob shares, and Bob approves it.

import assert from "node:assert/strict";
import { basename } from "node:path";
import { until } from "../../support/until.js";
import { startDrawbridge } from "../drawbridge.js";
import { watchPeak } from "../memory.js";
import { SHARED } from "./inputs.js";
import { allowLargestFiles, leavePage, share, signApproval } from "./page.js";

/** @import { Computer } from "../../support/harness.js" */
/** @import { Input } from "./inputs.js" */

/**
 * @typedef {object} Transfer
 * @property {number} seconds From the approval until `get_file` says done.
 * @property {number} preparing Seconds from `request_file` until the card is ready.
 * @property {string} copy
 * @property {string[]} carriers Those that `get_file` named on the way.
 * @property {number} senderMiB The peak from the request on, like `receiverMiB`.
 * @property {number} receiverMiB
 */

const OPEN_STATES = ["queued", "delivered", "waiting_for_them", "working"];
/** `get_file` returns at once when the state changes. It names the carrier only before then. */
const SHORT_WAIT = { wait_seconds: 0.1 };
const TIMEOUT_MS = 15 * 60_000;

/**
 * @param {import("../cleanup.js").Cleanup} cleanup
 * @param {"auto" | "quic"} [bulk]
 */
export async function startNodes(cleanup, bulk = "auto") {
  const { computers } = await startDrawbridge(cleanup, { network: { bulk } });
  const [receiver, sender] = computers;
  await share(sender, receiver.name, SHARED);
  for (const computer of computers) await allowLargestFiles(computer);
  for (const computer of computers) await leavePage(computer);

  return {
    sender,
    receiver,

    /** @param {Input} input */
    async prepare(input) {
      const { id, seconds } = await request(receiver, input);
      await receiver.agent.call("cancel_request", { id });
      await until("the card to go", async () => (await sender.agent.call("whoami")).waiting === 0);
      return { seconds };
    },

    /**
     * @param {Input} input
     * @param {(isMoving: () => boolean) => Promise<void>} [meanwhile] Starts with the approval.
     * @returns {Promise<Transfer>}
     */
    async transfer(input, meanwhile) {
      const peaks = [sender, receiver].map(({ node }) => watchPeak(node.program.pid));
      const { id, seconds: preparing } = await request(receiver, input);
      const approve = await signApproval(sender);

      const start = performance.now();
      let end;
      const arrival = follow(receiver, id, "done").finally(() => {
        end = performance.now();
      });
      const [{ path, carriers }] = await Promise.all([arrival, approve(), meanwhile?.(() => !end)]);
      if (bulk === "quic") assert.ok(!carriers.includes("tcp"), "The transfer did not stay on QUIC.");
      const [senderMiB, receiverMiB] = peaks.map((peak) => peak());
      return { seconds: (end - start) / 1000, preparing, copy: path, carriers, senderMiB, receiverMiB };
    },
  };
}

/**
 * Asks for the input, and waits until its card is ready.
 * @param {Computer} receiver
 * @param {Input} input
 */
async function request(receiver, { path }) {
  const start = performance.now();
  const { id, state } = await receiver.agent.call("request_file", { path: basename(path), wait_seconds: 25 });
  if (state !== "waiting_for_them") await follow(receiver, id, "waiting_for_them");
  return { id, seconds: (performance.now() - start) / 1000 };
}

/**
 * @param {Computer} receiver
 * @param {string} id
 * @param {string} wanted The state to wait for.
 * @returns {Promise<{path: string, carriers: string[]}>}
 */
async function follow({ agent }, id, wanted) {
  const [carriers, deadline] = [new Set(), performance.now() + TIMEOUT_MS];
  for (;;) {
    const { state, message, progress, path } = await agent.call("get_file", { id, ...SHORT_WAIT });
    if (state === wanted) return { path, carriers: [...carriers] };
    assert.ok(OPEN_STATES.includes(state) && performance.now() < deadline, `${state}: ${message}`);
    if (progress?.carrier) carriers.add(progress.carrier);
  }
}
