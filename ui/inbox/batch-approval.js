// Approves several cards with one touch. The selection is stored in the cards' own checkboxes, and a card
// that changes is rebuilt unchecked. So the selection contains only cards exactly as the person saw them.

import { actionRunner } from "../shared/action-runner.js";
import { button, el, setChildren, setText } from "../shared/dom.js";
import { plural } from "../shared/format.js";
import { preventMisclicks } from "../shared/live-list.js";
import { touch } from "../shared/passkey.js";

/** @import { CardView, ShownItem } from "../shared/types.js" */

/** The node's limit. */
const MAX_AT_ONCE = 100;

/** @type {WeakMap<Element, ShownItem>} */
const cardOfCheckbox = new WeakMap();

/** @param {CardView} card */
export function selectCheckbox({ id, digest }) {
  const box = el("input", { type: "checkbox" });
  cardOfCheckbox.set(box, { id, digest });
  return el("label", { class: "checkbox-label select" }, box, "Select");
}

/** @param {HTMLElement} list Holds the cards. */
export function batchControls(list) {
  const { problem, run } = actionRunner();
  const boxes = () =>
    [...list.querySelectorAll("input")].filter((box) => cardOfCheckbox.has(box) && !box.disabled);
  const checkedBoxes = () => boxes().filter((box) => box.checked);

  // This button is below the last card, so the person must scroll past every card that it selects.
  const selectAll = button("", () => selectFirst(MAX_AT_ONCE));
  const selectAllRow = el(
    "div",
    { class: "action-row", hidden: true },
    el(
      "p",
      { class: "hint" },
      "You can approve several cards with one touch. Flagged cards and tasks must be approved one at a time.",
    ),
    el("div", { class: "actions" }, selectAll),
  );
  const count = el("p", { "aria-live": "polite" });
  const approve = button("Approve selected", () => run(approveSelected), "primary");
  const clear = button("Clear", () => {
    selectFirst(0);
    selectAll.focus({ preventScroll: true });
  });
  const bar = el(
    "div",
    { class: "panel batch", hidden: true },
    el("div", { class: "action-row" }, count, el("div", { class: "actions" }, approve, clear)),
    problem,
  );
  list.addEventListener("change", () => preventMisclicks(update));

  /** @param {number} limit */
  function selectFirst(limit) {
    for (const [index, box] of boxes().entries()) box.checked = index < limit;
    preventMisclicks(update);
  }

  async function approveSelected() {
    const chosen = checkedBoxes();
    const cards = chosen.flatMap((box) => box.closest("article") ?? []);
    // Mark the cards first, because the new state can arrive before the response, and the Inbox needs to know
    // why they were removed.
    for (const card of cards) card.dataset.leaving = "decided";
    try {
      return await touch({
        type: "approve_many",
        cards: chosen.flatMap((box) => cardOfCheckbox.get(box) ?? []),
      });
    } catch (error) {
      for (const card of cards) delete card.dataset.leaving;
      throw error;
    }
  }

  function update() {
    const [all, chosen] = [boxes().length, checkedBoxes().length];
    list.classList.toggle("selectable", all > 1 || chosen > 0);
    selectAllRow.hidden = all < 2;
    setText(selectAll, all > MAX_AT_ONCE ? `Select the first ${MAX_AT_ONCE}` : `Select all ${all}`);
    setText(count, `${plural(chosen, "card")} selected`);
    if (chosen === 0) {
      if (bar.contains(document.activeElement)) document.querySelector("h1")?.focus({ preventScroll: true });
      setChildren(problem);
    }
    bar.hidden = chosen === 0;
  }

  return { elements: [selectAllRow, bar], update };
}
