// The agent clients that are installed on this computer, for the places that turn waking on in one step.

import { get } from "./api.js";
import { el } from "./dom.js";
import { withInlineCode } from "./inline-code.js";

/** @import { ClientStatus, ClientsReply, WakeSettings } from "./types.js" */

/** An agent with a `problem` cannot be woken. `current` is the one in the wake settings. */
export async function installedAgents() {
  /** @type {ClientsReply} */
  const { clients, current } = await get("/api/wake");
  return { found: clients.filter(({ client, command }) => client !== "custom" && command !== null), current };
}

/** @param {ClientStatus | undefined} agent */
export function sandboxLimits(agent) {
  if (!agent?.caveats.length) return null;
  const sentences = agent.caveats.map((sentence) => el("p", {}, ...withInlineCode(sentence)));
  return el("details", { class: "hint" }, el("summary", {}, "What the sandbox does not cover"), ...sentences);
}

/**
 * The same defaults as in Settings, or else the set-up that the person has made for that client before.
 * @param {ClientStatus} agent
 * @param {WakeSettings | null} earlier
 * @returns {WakeSettings}
 */
export function wakeSettingsFor({ client, command }, earlier) {
  if (earlier?.agent.client === client) return { ...earlier, wakes: true };
  return { agent: { client, command: command ?? "", needs: [], variables: [] }, wakes: true, checks: true };
}
