// A card's rarer choices, in one quiet row: selecting it, a grant, and a denial with a note.

import { button, el, field, fill, form, idOf } from "../shared/dom.js";
import { steadily } from "../shared/live-list.js";
/** @import { Action, Card } from "../shared/types.js" */
import { selector } from "./batch-approval.js";
import { grantForm } from "./grant-form.js";

/**
 * @param {Card} card
 * @param {boolean} flagged
 * @param {(action: Action) => void} decide
 */
export function cardOptions(card, flagged, decide) {
  const panel = el("div", { class: "card-option", hidden: true });
  /** @type {HTMLButtonElement[]} */
  const openers = [];

  /**
   * @param {string} label
   * @param {() => HTMLFormElement} build Called on first use, as most cards never need it.
   */
  function offer(label, build) {
    /** @type {HTMLFormElement | undefined} */
    let built;
    const opener = button(label, () => steadily(toggle), "quiet");
    opener.ariaExpanded = "false";
    opener.setAttribute("aria-controls", idOf(panel));
    openers.push(opener);

    function toggle() {
      const opens = opener.ariaExpanded === "false";
      for (const other of openers) other.ariaExpanded = String(opens && other === opener);
      built ??= build();
      panel.hidden = !opens;
      fill(panel, opens && built);
      /** @type {HTMLElement | null} */ (panel.querySelector("select, textarea"))?.focus();
    }
  }

  if (card.grant) offer("Allow more like this…", () => grantForm(card, decide));
  if (card.note_for) offer("Decline with a note…", () => noteForm(card, decide));
  const select = card.can_share_a_touch && !flagged && selector(card);
  if (!select && openers.length === 0) return [];
  return [el("div", { class: "card-options" }, select, ...openers), panel];
}

/**
 * @param {Card} card
 * @param {(action: Action) => void} decide
 */
function noteForm({ id, digest, peer, note_for }, decide) {
  const note = el("textarea", { rows: "2", required: true, maxlength: "2048", dir: "auto" });
  const [label, hint] =
    note_for === "peer"
      ? [
          `Note for ${peer}`,
          `It is sent to ${peer}, where the person can read it, and their agent unless it is flagged.`,
        ]
      : ["Note for your agent", `Only your own agent reads it. It is not sent to ${peer}.`];
  return form(
    () => decide({ type: "deny_with_note", id, digest, note: note.value.trim() }),
    field(label, note, `${hint} A note takes a touch.`),
    el("div", { class: "actions" }, el("button", {}, "Decline and send the note")),
  );
}
