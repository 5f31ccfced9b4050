// The cards of the person's other computers, in the Inbox. The node passes them on unread, so nothing here
// trusts their shape.

import { batchControls } from "../inbox/batch-approval.js";
import { cardList } from "../inbox/card-list.js";
import { coalescedLoader } from "../shared/action-runner.js";
import { get } from "../shared/api.js";
import { button, el, setText } from "../shared/dom.js";
import { plural } from "../shared/format.js";
import { liveList, preventMisclicks } from "../shared/live-list.js";
import { partPath, qualifyId } from "./card-ids.js";

/**
 * @import {
 *   CardView, Component, ListedCard, OtherComputerView, PeerView, Project, StateReply, WakeSettings
 * } from "../shared/types.js"
 */

/**
 * A card, and as much of its computer's settings as says what approving it does.
 * @typedef {{card: CardView, peer: PeerView | null, projects: Project[], wake: WakeSettings | null}} FullCard
 */

/** What a card can offer that only its own computer's page can do. */
const OWN_PAGE_ONLY = { grant: null, can_pick: false, harmless_for: null };

/** @returns {Component<StateReply>} */
export function otherComputersCards() {
  const list = liveList(el("div", { class: "stack" }), {
    key: ({ key, name }) => `${key} ${name}`,
    create: computerSection,
    appendOnly: true,
  });
  return {
    element: list.element,
    update: (state) => list.update(state.other_computers.filter(({ approving }) => approving === "active")),
  };
}

/**
 * @param {OtherComputerView} first
 * @returns {Component<OtherComputerView>}
 */
function computerSection(first) {
  let computer = first;
  /** @type {Map<string, FullCard & {settings: OtherComputerView["settings_changed"]}>} */
  const loaded = new Map();
  const cards = cardList();
  const batch = batchControls(cards.element);
  const notListed = el("p", { class: "hint" });
  const problem = el("p", { class: "problem", role: "alert" });
  const load = coalescedLoader(problem, loadMissing);
  const retry = el("div", { class: "actions", hidden: true }, button("Try again", load));
  const element = el(
    "section",
    { class: "stack", "aria-label": `Cards on ${first.name}` },
    cards.element,
    ...batch.elements,
    el("div", {}, notListed, problem, retry),
  );
  // A link in a card leads to this computer's History or settings, which know nothing of that card.
  new MutationObserver(() => {
    for (const link of element.querySelectorAll("a[href]")) link.removeAttribute("href");
  }).observe(element, { childList: true, subtree: true });

  async function loadMissing() {
    const settings = computer.settings_changed;
    const failures = [];
    for (const listed of computer.cards) {
      if (loaded.get(keyOf(listed))?.settings === settings) continue;
      try {
        const full = await readCard(computer, listed);
        if (full) loaded.set(keyOf(listed), { ...full, settings });
        preventMisclicks(render);
      } catch (error) {
        // One that cannot be drawn must not keep the others off the page.
        loaded.delete(keyOf(listed));
        if (computer.cards.some((card) => keyOf(card) === keyOf(listed))) failures.push(error);
      }
    }
    retry.hidden = failures.length === 0;
    if (failures.length > 0) throw failures[0];
  }

  function render() {
    const shown = computer.cards.flatMap((listed) => loaded.get(keyOf(listed)) ?? []);
    const projects = new Map(shown.flatMap((full) => full.projects).map((project) => [project.id, project]));
    const state = {
      cards: shown.map(({ card }) => card),
      peers: shown.flatMap(({ peer }) => peer ?? []),
      projects: [...projects.values()],
      wake: shown[0]?.wake ?? null,
      transfers: [],
    };
    cards.update(/** @type {StateReply} */ (/** @type {unknown} */ (state)));
    batch.update();
  }

  /** @param {OtherComputerView} current */
  function update(current) {
    computer = current;
    const listed = new Set(current.cards.map(keyOf));
    for (const key of loaded.keys()) if (!listed.has(key)) loaded.delete(key);
    const more = current.total - current.cards.length;
    const hint = `${current.name} has ${plural(more, "card")} that only its own page shows, such as a pairing.`;
    setText(notListed, more > 0 ? hint : "");
    try {
      render();
    } catch {
      // Loading them again shows which one is faulty. This computer's own cards must stay usable.
      loaded.clear();
    }
    load();
  }

  return { element, update };
}

/**
 * Null if the card has changed meanwhile, which the next state will say.
 * @param {OtherComputerView} computer
 * @param {ListedCard} listed
 * @returns {Promise<FullCard | null>}
 */
async function readCard(computer, { id, digest, kind }) {
  const qualified = qualifyId(computer, id);
  /** @type {FullCard} */
  const full = await get(partPath(qualified, "card") ?? "");
  if (full.card.digest !== digest) return null;
  const action = full.card.action && { ...full.card.action, exceptions: [] };
  return { ...full, card: { ...full.card, ...OWN_PAGE_ONLY, action, id: qualified, kind } };
}

/** @param {ListedCard} card */
function keyOf({ id, digest }) {
  return `${id} ${digest}`;
}
