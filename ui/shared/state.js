// Reads the node's state. A long card's text is fetched separately and cached, so that it is not sent again
// with every change of state.

import { get, session } from "./api.js";

/** @import { CardReply, CardView, StateReply } from "./types.js" */

/** @type {Map<string, CardView>} By id and digest. */
const fullCards = new Map();
session.addEventListener("change", () => fullCards.clear());

/** @param {CardView} card */
const keyOf = ({ id, digest }) => `${id} ${digest}`;

/**
 * @param {number | null} [after] If set, waits until the state's version differs from this one.
 * @param {AbortSignal} [signal]
 * @returns {Promise<StateReply>}
 */
export async function readState(after = null, signal = undefined) {
  /** @type {StateReply} */
  const state = await get(`/api/state?brief=true${after === null ? "" : `&after=${after}`}`, signal);
  const wanted = new Set(state.cards.map(keyOf));
  for (const key of fullCards.keys()) if (!wanted.has(key)) fullCards.delete(key);

  const cards = [];
  for (const card of state.cards) {
    const full = card.is_abridged ? await fetchFullCard(card, signal) : card;
    // Never show a card without its text. This card was removed or changed, and the next state will say so.
    if (!full) continue;
    const { text, marks, question, about_task } = full;
    cards.push({ ...card, text, marks, question, about_task });
  }
  // The person has taken part in a pairing, so its outcome is news only to their agent.
  const for_agent = state.for_agent.filter(({ kind }) => kind !== "pairing");
  return { ...state, cards, for_agent, unread: state.unread - (state.for_agent.length - for_agent.length) };
}

/**
 * How many things wait for the person or for their own agent.
 * @param {StateReply} state
 */
export function countWaiting({ cards, unanswered, unread, needs_input, other_computers, joining }) {
  const elsewhere = other_computers.flatMap((computer) => computer.cards);
  const uncompared = joining.filter(({ has_pending_rules }) => has_pending_rules);
  return cards.length + elsewhere.length + uncompared.length + unanswered + unread + needs_input;
}

/**
 * @param {CardView} abridged
 * @param {AbortSignal} [signal]
 */
async function fetchFullCard(abridged, signal) {
  if (!fullCards.has(keyOf(abridged))) {
    /** @type {CardReply} */
    const { card } = await get(`/api/cards/${abridged.id}`, signal);
    if (card) fullCards.set(keyOf(card), card);
  }
  return fullCards.get(keyOf(abridged));
}
