// Approving several cards with one touch. The selection is the ticks on the cards themselves, and a card
// that changes is built anew, so nothing can be in it but what the person ticked as it was shown.

import { attempts } from "../shared/action-runner.js";
import { button, el, fill, setText } from "../shared/dom.js";
/** @import { Card, Shown } from "../shared/types.js" */
import { plural } from "../shared/format.js";
import { steadily } from "../shared/live-list.js";
import { touch } from "../shared/passkey.js";

/** The node's limit. */
const MAX_AT_ONCE = 100;

/** @type {WeakMap<Element, Shown>} */
const shownWith = new WeakMap();

/** @param {Card} card */
export function selector({ id, digest }) {
  const box = el("input", { type: "checkbox" });
  shownWith.set(box, { id, digest });
  return el("label", { class: "tick select" }, box, "Select");
}

/** @param {HTMLElement} list Holds the cards. */
export function batchControls(list) {
  const { problem, run } = attempts();
  const boxes = () => [...list.querySelectorAll("input")].filter((box) => shownWith.has(box));
  const ticked = () => boxes().filter((box) => box.checked);

  // It stays below the last card, so the way to it leads past all that it selects.
  const selectAll = button("", () => tickFirst(MAX_AT_ONCE));
  const offer = el(
    "div",
    { class: "decision batch-offer", hidden: true },
    el(
      "p",
      { class: "hint" },
      "One touch can cover several cards. Flagged ones and tasks each need their own.",
    ),
    el("div", { class: "actions" }, selectAll),
  );
  const count = el("p", { "aria-live": "polite" });
  const approve = button("Approve selected", () => run(approveTicked), "primary");
  const clear = button("Clear", () => {
    tickFirst(0);
    selectAll.focus({ preventScroll: true });
  });
  const bar = el(
    "div",
    { class: "panel batch", hidden: true },
    el("div", { class: "decision" }, count, el("div", { class: "actions" }, approve, clear)),
    problem,
  );
  list.addEventListener("change", () => steadily(update));

  /** @param {number} limit */
  function tickFirst(limit) {
    for (const [index, box] of boxes().entries()) box.checked = index < limit;
    steadily(update);
  }

  async function approveTicked() {
    const chosen = ticked();
    const cards = chosen.flatMap((box) => box.closest("article") ?? []);
    // The new state can arrive before the reply does, and the Inbox must know why the cards went.
    for (const card of cards) card.dataset.leaving = "decided";
    try {
      return await touch({ type: "approve_many", cards: chosen.flatMap((box) => shownWith.get(box) ?? []) });
    } catch (error) {
      for (const card of cards) delete card.dataset.leaving;
      throw error;
    }
  }

  function update() {
    const [all, chosen] = [boxes().length, ticked().length];
    list.classList.toggle("selectable", all > 1 || chosen > 0);
    offer.hidden = all < 2;
    setText(selectAll, all > MAX_AT_ONCE ? `Select the first ${MAX_AT_ONCE}` : `Select all ${all}`);
    setText(count, `${plural(chosen, "card")} selected`);
    if (chosen === 0) {
      if (bar.contains(document.activeElement)) document.querySelector("h1")?.focus({ preventScroll: true });
      fill(problem);
    }
    bar.hidden = chosen === 0;
  }

  return { elements: [offer, bar], update };
}
