// The Inbox. From the top, it shows cards, pairings that wait for the other person, the woken agent's
// activity, transfers, what waits for the person's own agent, and notices. Everything else goes below the
// cards, so that it never moves them.

import { checklist } from "../checklist/checklist.js";
import { otherComputersCards } from "../other-computers/cards.js";
import { el, setChildren, viewHeading } from "../shared/dom.js";
import { liveList } from "../shared/live-list.js";
import { activityList } from "./activity.js";
import { agentItemList } from "./agent-items.js";
import { batchControls } from "./batch-approval.js";
import { cardList } from "./card-list.js";
import { updateResult } from "./card-result.js";
import { showLinkedItem } from "./linked-item.js";
import { noticeList } from "./notices.js";
import { joiningList } from "./pairing/joining.js";
import { transferPanel } from "./transfer.js";

/** @import { Component, StateReply } from "../shared/types.js" */

/** @returns {Component<StateReply>} */
export function inboxView() {
  const cards = cardList();
  const batch = batchControls(cards.element);
  const otherCards = otherComputersCards();
  const joining = joiningList();
  const activity = activityList();
  const transfers = liveList(el("div", { class: "stack" }), {
    key: ({ id, peer, sending }) => `${id} ${peer} ${sending}`,
    create: transferPanel,
    appendOnly: true,
  });
  const forAgent = agentItemList();
  const notices = noticeList();
  const allClear = emptyState(
    "Nothing is waiting for you",
    "When something needs you or your agent, it appears here and this tab’s title counts it.",
  );
  const firstSteps = checklist();
  const empty = el("div");

  /** @param {StateReply} state */
  function update(state) {
    cards.update(state);
    batch.update();
    otherCards.update(state);
    joining.update(state.joining);
    activity.update(state);
    transfers.update(state.transfers);
    forAgent.update(state.demo ? [] : state.for_agent);
    notices.update(state.notices);
    updateResult(state);

    firstSteps.update(state);
    const listed = [state.cards, state.joining, state.checking, state.runs, state.transfers, state.for_agent];
    const isBusy =
      listed.some((list) => list.length > 0) || state.other_computers.some(({ total }) => total > 0);
    if (isBusy || state.peers.length === 0) setChildren(empty);
    else if (allClear.parentNode !== empty) setChildren(empty, allClear);
    showLinkedItem(element, state);
  }

  const parts = [
    otherCards.element,
    joining.element,
    activity.element,
    transfers.element,
    forAgent.element,
    notices.element,
    firstSteps.element,
    empty,
  ];
  const top = [viewHeading("Inbox"), cards.element, ...batch.elements];
  const element = el("div", { class: "view inbox" }, ...top, ...parts);
  return { element, update };
}

/**
 * @param {string} title
 * @param {string} text
 */
function emptyState(title, text) {
  return el("div", { class: "empty" }, el("h2", {}, title), el("p", {}, text));
}
