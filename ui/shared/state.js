// Reads the node's state. A long card's texts come separately and only once, however often the state changes.

/** @import { Card, State } from "./types.js" */
import { get, session } from "./api.js";

/** @type {Map<string, Card>} By id and digest. */
const wholeCards = new Map();
session.addEventListener("change", () => wholeCards.clear());

/** @param {Card} card */
const keyOf = ({ id, digest }) => `${id} ${digest}`;

/**
 * @param {number | null} [after] Waits for a version other than this.
 * @param {AbortSignal} [signal]
 * @returns {Promise<State>}
 */
export async function readState(after = null, signal = undefined) {
  /** @type {State} */
  const state = await get(`/api/state?brief=true${after === null ? "" : `&after=${after}`}`, signal);
  const wanted = new Set(state.cards.map(keyOf));
  for (const key of wholeCards.keys()) if (!wanted.has(key)) wholeCards.delete(key);

  const cards = [];
  for (const card of state.cards) {
    const whole = card.is_abridged ? await wholeOf(card, signal) : card;
    // No card is shown without its text. This one has gone or changed, which the next state tells.
    if (!whole) continue;
    const { text, marks, question, about_task } = whole;
    cards.push({ ...card, text, marks, question, about_task });
  }
  return { ...state, cards };
}

/**
 * @param {Card} abridged
 * @param {AbortSignal} [signal]
 */
async function wholeOf(abridged, signal) {
  if (!wholeCards.has(keyOf(abridged))) {
    /** @type {{card: Card | null}} */
    const { card } = await get(`/api/cards/${abridged.id}`, signal);
    if (card) wholeCards.set(keyOf(card), card);
  }
  return wholeCards.get(keyOf(abridged));
}
