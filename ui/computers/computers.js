// The Computers view: teams, paired computers, ways to pair another, and this computer.

import { joiningList } from "../inbox/pairing/joining.js";
import { otherComputersPanel } from "../other-computers/panel.js";
import { diagnosisNote } from "../shared/diagnosis.js";
import { el, setText, viewHeading } from "../shared/dom.js";
import { liveList } from "../shared/live-list.js";
import { newTeamPanel, teamPanel } from "../teams/team-panel.js";
import { computerPanel } from "./computer-panel.js";
import { invitePanel } from "./invites.js";

/** @import { Component, StateReply } from "../shared/types.js" */

/** @returns {Component<StateReply>} */
export function computersView() {
  const peers = liveList(el("div", { class: "stack" }), {
    key: ({ peer }) => `${peer.key} ${peer.name}`,
    create: computerPanel,
  });
  const teams = liveList(el("div", { class: "stack" }), { key: ({ team }) => team.id, create: teamPanel });
  const unverified = joiningList();
  const invites = invitePanel();
  const relayProblem = diagnosisNote("The relay is not working");
  const otherComputers = otherComputersPanel();
  const name = el("dd");
  const key = el("dd", { class: "key" });
  const element = el(
    "div",
    { class: "view" },
    viewHeading("Computers"),
    relayProblem.element,
    unverified.element,
    teams.element,
    peers.element,
    invites.element,
    newTeamPanel(),
    otherComputers.element,
    el(
      "section",
      { class: "panel" },
      el("h2", {}, "This computer"),
      el("dl", { class: "facts" }, el("dt", {}, "Name"), name, el("dt", {}, "Public key"), key),
    ),
  );

  /** @param {StateReply} state */
  function update(state) {
    relayProblem.update(state.relay?.problem);
    // This explains why a peer's rules are not yet the ones that the person chose.
    unverified.update(state.joining.filter(({ has_pending_rules }) => has_pending_rules));
    peers.update(state.peers.map((peer) => ({ peer, wake: state.wake, projects: state.projects })));
    teams.update(
      state.teams.map((team) => ({ team, peers: state.peers, relay: state.relay?.address ?? null })),
    );
    invites.update(state.invites);
    otherComputers.update(state);
    setText(name, state.name);
    setText(key, state.key);
  }

  return { element, update };
}
