// The cards about a brain: a search going out or coming in, flagged results, and a decision to share.

import { cardFrame } from "../inbox/card.js";
import { el, setText } from "../shared/dom.js";
import { formatList, plural } from "../shared/format.js";
import { contextBlock, textBlock } from "../shared/text.js";
import { decisionBlocks } from "./decision.js";

/** @import { BrainKind, CardView, Component, StateReply } from "../shared/types.js" */

/** @type {Record<BrainKind, (card: CardView) => {element: HTMLElement, update?: (state: StateReply) => void}>} */
export const BRAIN_CARDS = {
  send_brain_search: outgoingSearch,
  brain_search: incomingSearch,
  brain_results: flaggedResults,
  share_decision: decisionToShare,
};

/**
 * @param {CardView["kind"]} kind
 * @returns {kind is BrainKind}
 */
export function isBrainKind(kind) {
  return kind in BRAIN_CARDS;
}

/** @param {CardView} card */
function outgoingSearch(card) {
  const { peer } = card;
  const frame = cardFrame(card, "Going out", `Your agent wants to search ${peer}’s brain`);
  const element = frame.complete(
    textBlock("Search, written by your agent", card.text ?? "", card.marks[0]),
    ...frame.approval(
      `Approving searches your copy of that brain. If you have no copy, it sends this search to ${peer}. ` +
        "Your agent can read the results unless they are flagged.",
    ),
  );
  return { element };
}

/** @param {CardView} card */
function incomingSearch(card) {
  const { peer } = card;
  const count = card.decisions?.length ?? 0;
  const frame = cardFrame(card, "Going out", `${peer}’s agent asks to search your brain`);
  const element = frame.complete(
    textBlock(`Search, written by ${peer}’s agent`, card.question ?? ""),
    outgoingDecisions(card, "from your brain"),
    ...frame.approval(
      count === 0
        ? `Approving tells ${peer} that nothing matches.`
        : `Approving sends ${plural(count, "decision")} to ${peer}, exactly as shown.`,
    ),
  );
  return { element };
}

/** @param {CardView} card */
function flaggedResults(card) {
  const { peer } = card;
  const frame = cardFrame(card, "Coming in", `Your agent’s search of ${peer}’s brain has results`);
  const element = frame.complete(
    contextBlock("Your agent searched for", card.question),
    ...decisionBlocks(card.decisions ?? [], `from ${peer}’s brain`, card.marks),
    ...frame.approval("Approving lets your agent read all of this."),
  );
  return { element };
}

/**
 * @param {CardView} card
 * @returns {Component<StateReply>} Updates when the rules that decide who gets a copy change.
 */
function decisionToShare(card) {
  const frame = cardFrame(card, "Going out", "Your agent wants to share a decision");
  const recipients = el("p");
  const element = frame.complete(
    outgoingDecisions(card, "written by your agent"),
    recipients,
    ...frame.approval(
      "Approving shares this decision with each computer whose Brain rule allows it. Denying makes it " +
        "private.",
    ),
  );

  /** @param {StateReply} state */
  function update({ cards }) {
    const names = cards.find(({ id }) => id === card.id)?.recipients ?? [];
    setText(
      recipients,
      names.length > 0 ? `A copy goes to ${formatList(names)}.` : "No computer is waiting for a copy.",
    );
  }

  return { element, update };
}

/**
 * Shows the decisions at full height, so the person must scroll past all that would be sent to reach Approve.
 * @param {CardView} card
 * @param {string} origin
 */
function outgoingDecisions({ decisions, marks }, origin) {
  return el("div", { class: "stack full-height" }, ...decisionBlocks(decisions ?? [], origin, marks));
}
