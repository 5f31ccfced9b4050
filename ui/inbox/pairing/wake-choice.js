// Turning waking on with a pairing, for an agent client that is installed.

import { coalescedLoader } from "../../shared/action-runner.js";
import { clientName } from "../../shared/clients.js";
import { el, field, idOf, setChildren, setText } from "../../shared/dom.js";
import { installedAgents, sandboxLimits, wakeSettingsFor } from "../../shared/installed-agents.js";

/** @import { ClientStatus, StateReply, WakeSettings } from "../../shared/types.js" */

export function wakeChoice() {
  const select = el("select", {}, el("option", { value: "" }, "No, I will open it myself"));
  const note = el("p", { class: "hint" }, "Looking for installed agents…");
  const problem = el("p", { class: "hint" });
  const caveats = el("div");
  const element = field("Wake an agent to answer", select);
  element.classList.add("pairing-wake");
  select.setAttribute("aria-describedby", idOf(note));
  element.append(note, problem, caveats);
  /** @type {ClientStatus[] | null} */
  let agents = null;
  /** @type {WakeSettings | null} */
  let earlier = null;

  const picked = () => agents?.find(({ client }) => client === select.value);
  select.addEventListener("input", () => {
    setText(note, picked() ? "It uses your own account and quota, for all your peers." : "");
    setChildren(caveats, sandboxLimits(picked()));
  });

  const load = coalescedLoader(problem, async () => {
    agents = [];
    agents = (await installedAgents()).found;
    for (const { client, problem } of agents) {
      const label = clientName(client) + (problem === null ? "" : " (not usable, see Settings)");
      select.append(el("option", { value: client, disabled: problem !== null }, label));
    }
    setText(note, agents.length > 0 ? "" : "No agent was found. You can name one later, in Settings.");
  });

  return {
    element,

    /** @returns {WakeSettings | null} Null if waking stays as it is. */
    readForm() {
      const agent = picked();
      return agent && !element.hidden ? wakeSettingsFor(agent, earlier) : null;
    },

    /** @param {StateReply} state */
    update({ wake, wake_turned_off }) {
      earlier = wake ?? wake_turned_off;
      element.hidden = !!wake?.wakes;
      if (!element.hidden && agents === null) load();
    },
  };
}
