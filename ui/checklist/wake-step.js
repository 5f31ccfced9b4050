// The checklist's step that finds the installed agents, and turns waking on.

import { actionRunner, coalescedLoader } from "../shared/action-runner.js";
import { clientName } from "../shared/clients.js";
import { button, el, renderOnChange } from "../shared/dom.js";
import { formatList } from "../shared/format.js";
import { installedAgents, sandboxLimits, wakeSettingsFor } from "../shared/installed-agents.js";
import { preventMisclicks } from "../shared/live-list.js";
import { touch } from "../shared/passkey.js";
import { step, TITLES } from "./steps.js";

/** @import { ClientStatus, Component, StateReply } from "../shared/types.js" */

/** @returns {Component<StateReply>} */
export function wakeStep() {
  const { problem, run } = actionRunner();
  const offers = el("div", { class: "stack" });
  const row = step(TITLES.wake, offers, problem);
  /** @type {StateReply | null} */
  let latest = null;
  /** @type {ClientStatus[] | null} */
  let agents = null;
  /** @type {ClientStatus | null} */
  let current = null;
  let lookedFor = "";

  const look = coalescedLoader(problem, async () => {
    ({ found: agents, current } = await installedAgents());
    preventMisclicks(render);
  });

  /** @param {ClientStatus} agent */
  function offer(agent) {
    const turnOn = () => {
      const wake = wakeSettingsFor(agent, latest?.wake ?? latest?.wake_turned_off ?? null);
      return touch({ type: "set_wake", wake });
    };
    const wake = button(`Wake ${clientName(agent.client)}`, () => run(turnOn));
    return el(
      "div",
      { class: "action-row" },
      el("div", { class: "actions" }, wake),
      el("p", { class: "hint" }, "It uses your own account and quota."),
      sandboxLimits(agent),
    );
  }

  const showOffers = renderOnChange(offers, (/** @type {ClientStatus[]} */ usable) => [
    ...usable.map(offer),
    el(
      "div",
      { class: "actions" },
      el("a", { href: "#/settings/wake" }, "Set it up by hand"),
      button("Look again", look, "quiet"),
    ),
  ]);

  function render() {
    if (!latest) return;
    const settings = JSON.stringify(latest.wake);
    if (settings !== lookedFor) {
      lookedFor = settings;
      current = null;
      look();
    }
    if (latest.wake?.wakes) {
      const cause = current?.problem ?? null;
      const fault = cause === null ? "" : " It cannot be started at present, and Settings says why.";
      const text = `Waking is on, with ${clientName(latest.wake.agent.client)}.${fault}`;
      showOffers([]);
      return row.update({ isDone: cause === null, text, showsControls: cause !== null });
    }
    const usable = agents?.filter(({ problem }) => problem === null) ?? [];
    const isPaired = latest.peers.length > 0;
    const next = usable.length > 0 && !isPaired ? " You can choose it on the pairing card." : "";
    showOffers(usable);
    row.update({
      isDone: false,
      text: describe(agents) + next,
      showsControls: isPaired || usable.length === 0,
    });
  }

  return {
    element: row.element,
    update(state) {
      latest = state;
      render();
    },
  };
}

/** @param {ClientStatus[] | null} agents */
function describe(agents) {
  if (agents === null) return "Looking for installed agents…";
  if (agents.length === 0) return "Found no agent to wake, so questions wait until you open yours.";
  const found = agents.map(({ client, version }) => `${clientName(client)} ${version ?? ""}`.trim());
  return [`Found ${formatList(found)}.`, ...agents.flatMap(({ problem }) => problem ?? [])].join(" ");
}
