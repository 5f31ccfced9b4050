// The Inbox's cards, kept from moving under the person as they come and go.

import { BRAIN_CARDS, isBrainKind } from "../brain/brain-card.js";
/** @import { Card, HeldAction, Part, Patch, RelayChange, State } from "../shared/types.js" */
import { actionCard } from "../guard/action-card.js";
import { el } from "../shared/dom.js";
import { liveList, removeRow, steadily } from "../shared/live-list.js";
import { messageCard } from "./card.js";
import { fileCard, isFileKind } from "./file-card.js";
import { pairingCard } from "./pairing-card.js";
import { patchCard } from "./patch.js";
import { relayCard } from "./relay-card.js";

/** @returns {Part<State>} */
export function cardList() {
  const element = el("div", { class: "stack" });
  const cards = liveList(element, {
    key: (/** @type {{card: Card, state: State}} */ { card }) => `${card.id} ${card.digest}`,
    create({ card }) {
      const part = buildCard(card);
      return { element: part.element, update: ({ state }) => part.update?.(state) };
    },
    appendOnly: true,
    standIn,
    placeFor: ({ card }) => gaps(".gap").find((gap) => gap.dataset.request === card.id),
  });
  /** The requests that are still going on, with a card or without. */
  let open = new Set();

  /** @param {string} selector */
  const gaps = (selector) => /** @type {HTMLElement[]} */ ([...element.querySelectorAll(selector)]);

  element.addEventListener("pointerleave", () =>
    steadily(() => {
      for (const gap of gaps(".gap:not(.reserved)")) removeRow(gap);
    }),
  );

  /**
   * A card that the person revised keeps its place until it is back. One that goes by itself leaves its
   * space behind for as long as the pointer is among the cards.
   * @param {HTMLElement} card
   */
  function standIn(card) {
    const { request, leaving } = card.dataset;
    const goesOn = open.has(request);
    if (leaving === "replaced" && goesOn) {
      return gapFor(card, "gap reserved", "Preparing the files. The card will be back here.");
    }
    if (leaving === "decided" || !element.matches(":hover")) return null;
    const text = goesOn
      ? "This request has moved on. It is listed below."
      : "This request is no longer waiting. History says why.";
    return gapFor(card, "gap", text);
  }

  /** @param {State} state */
  function update(state) {
    open = new Set([...state.cards, ...state.transfers].map(({ id }) => id));
    cards.update(state.cards.map((card) => ({ card, state })));
    for (const gap of gaps(".reserved")) if (!open.has(gap.dataset.request)) removeRow(gap);
  }

  return { element, update };
}

/**
 * @param {Card} card
 * @returns {{element: HTMLElement, update?: (state: State) => void}}
 */
function buildCard(card) {
  const { kind } = card;
  if (kind === "join" || kind === "pair") return pairingCard(card);
  if (kind === "relay") return { element: relayCard(card, /** @type {RelayChange} */ (card.relay)) };
  if (kind === "action") return { element: actionCard(card, /** @type {HeldAction} */ (card.action)) };
  if (kind === "patch") return { element: patchCard(card, /** @type {Patch} */ (card.patch)) };
  if (isBrainKind(kind)) return BRAIN_CARDS[kind](card);
  return isFileKind(kind) ? fileCard(card, kind) : messageCard(card, kind);
}

/**
 * @param {HTMLElement} card
 * @param {string} look
 * @param {string} text
 */
function gapFor(card, look, text) {
  const gap = el("p", { class: look, "data-request": card.dataset.request ?? false }, text);
  gap.style.height = `${card.getBoundingClientRect().height}px`;
  return gap;
}
