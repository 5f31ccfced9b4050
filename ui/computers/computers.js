// The Computers view: paired computers, ways to pair another, and this computer.

import { diagnosisNote } from "../shared/diagnosis.js";
import { el, setText, viewHeading } from "../shared/dom.js";
import { liveList } from "../shared/live-list.js";
import { computerPanel } from "./computer-panel.js";
import { invitePanel } from "./invites.js";

/** @import { Component, StateReply } from "../shared/types.js" */

/** @returns {Component<StateReply>} */
export function computersView() {
  const peers = liveList(el("div", { class: "stack" }), {
    key: ({ peer }) => peer.key,
    create: computerPanel,
    appendOnly: true,
  });
  const relayProblem = diagnosisNote("The relay is not working");
  const name = el("dd");
  const key = el("dd", { class: "key" });
  const element = el(
    "div",
    { class: "view" },
    viewHeading("Computers"),
    relayProblem.element,
    peers.element,
    invitePanel(),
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
    peers.update(state.peers.map((peer) => ({ peer, wake: state.wake, projects: state.projects })));
    setText(name, state.name);
    setText(key, state.key);
  }

  return { element, update };
}
