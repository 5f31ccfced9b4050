// The Inbox's list of cards. It keeps cards from moving under the pointer when others are added or removed.

import { BRAIN_CARDS, isBrainKind } from "../brain/brain-card.js";
import { actionCard } from "../guard/action-card.js";
import { el } from "../shared/dom.js";
import { liveList, preventMisclicks, removeRow } from "../shared/live-list.js";
import { teamCard } from "../teams/team-cards.js";
import { messageCard } from "./card.js";
import { fileCard, isFileKind } from "./file-card.js";
import { pairingCard } from "./pairing-card.js";
import { patchCard } from "./patch.js";
import { relayCard } from "./relay-card.js";

/**
 * @import {
 *   CardView, Component, HeldAction, RelayChangeView, StateReply, TaskPatch, TeamCardView
 * } from "../shared/types.js"
 */

/** @returns {Component<StateReply>} */
export function cardList() {
  const element = el("div", { class: "stack" });
  const cards = liveList(element, {
    key: (/** @type {{card: CardView, state: StateReply}} */ { card }) =>
      [card, ...card.attachments].map(({ id, digest, peer }) => `${id} ${digest} ${peer}`).join(" "),
    create({ card }) {
      const component = buildCard(card);
      return { element: component.element, update: ({ state }) => component.update?.(state) };
    },
    appendOnly: true,
    placeholderFor,
    findPlaceholder: ({ card }) =>
      placeholders(".placeholder").find((placeholder) => placeholder.dataset.request === card.id),
  });
  /** The ids of the requests that are still open, with or without a card. */
  let open = new Set();

  /** @param {string} selector */
  const placeholders = (selector) => /** @type {HTMLElement[]} */ ([...element.querySelectorAll(selector)]);

  element.addEventListener("pointerleave", () =>
    preventMisclicks(() => {
      for (const placeholder of placeholders(".placeholder:not(.reserved)")) removeRow(placeholder);
      holdHeight(false);
    }),
  );

  /** @param {boolean} isHeld A view that gets shorter scrolls, which would move the cards too. */
  function holdHeight(isHeld) {
    const view = element.closest(".view");
    if (view instanceof HTMLElement) view.style.minHeight = isHeld ? `${view.offsetHeight}px` : "";
  }

  /**
   * A card that the person revised leaves a placeholder until it returns. A card that disappears without a
   * decision leaves one for as long as the pointer is over the list.
   * @param {HTMLElement} card
   */
  function placeholderFor(card) {
    const { request, leaving } = card.dataset;
    const isStillOpen = open.has(request);
    if (leaving === "replaced" && isStillOpen) {
      return buildPlaceholder(
        card,
        "placeholder reserved",
        "Preparing the files. The card will reappear here.",
      );
    }
    if (leaving === "decided" || !element.matches(":hover")) return null;
    holdHeight(true);
    const text = isStillOpen
      ? "This request no longer needs a decision. Its progress is shown below."
      : "This request is no longer waiting. See History for the reason.";
    return buildPlaceholder(card, "placeholder", text);
  }

  /** @param {StateReply} state */
  function update(state) {
    open = new Set([...state.cards, ...state.transfers].map(({ id }) => id));
    cards.update(state.cards.map((card) => ({ card, state })));
    for (const placeholder of placeholders(".reserved"))
      if (!open.has(placeholder.dataset.request)) removeRow(placeholder);
  }

  return { element, update };
}

/**
 * @param {CardView} card
 * @returns {{element: HTMLElement, update?: (state: StateReply) => void}}
 */
function buildCard(card) {
  const { kind } = card;
  if (kind === "join" || kind === "pair") return pairingCard(card);
  if (kind === "introduction" || kind === "team_change")
    return teamCard(card, /** @type {TeamCardView} */ (card.team));
  if (kind === "relay") return { element: relayCard(card, /** @type {RelayChangeView} */ (card.relay)) };
  if (kind === "action") return { element: actionCard(card, /** @type {HeldAction} */ (card.action)) };
  if (kind === "patch") return { element: patchCard(card, /** @type {TaskPatch} */ (card.patch)) };
  if (isBrainKind(kind)) return BRAIN_CARDS[kind](card);
  return isFileKind(kind) ? fileCard(card, kind) : messageCard(card, kind);
}

/**
 * @param {HTMLElement} card
 * @param {string} variant
 * @param {string} text
 */
function buildPlaceholder(card, variant, text) {
  const placeholder = el("p", { class: variant, "data-request": card.dataset.request ?? false }, text);
  placeholder.style.height = `${card.getBoundingClientRect().height}px`;
  return placeholder;
}
