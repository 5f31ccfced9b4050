// The less common options of a card: selecting it, creating a grant, and denying with a note.

import { button, el, field, form, idOf, setChildren } from "../shared/dom.js";
import { preventMisclicks } from "../shared/live-list.js";
import { selectCheckbox } from "./batch-approval.js";
import { grantForm } from "./grant-form.js";

/** @import { Action, CardView } from "../shared/types.js" */

/**
 * @param {CardView} card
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
  function addOption(label, build) {
    /** @type {HTMLFormElement | undefined} */
    let built;
    const opener = button(label, () => preventMisclicks(toggle), "quiet");
    opener.ariaExpanded = "false";
    opener.setAttribute("aria-controls", idOf(panel));
    openers.push(opener);

    function toggle() {
      const opens = opener.ariaExpanded === "false";
      for (const other of openers) other.ariaExpanded = String(opens && other === opener);
      built ??= build();
      panel.hidden = !opens;
      setChildren(panel, opens && built);
      /** @type {HTMLElement | null} */ (panel.querySelector("select, textarea"))?.focus();
    }
  }

  if (card.grant) addOption("Allow more like this…", () => grantForm(card, decide));
  if (card.note_for) addOption("Say no with a note…", () => noteForm(card, decide));
  const select = card.can_share_a_touch && !flagged && selectCheckbox(card);
  if (!select && openers.length === 0) return [];
  return [el("div", { class: "card-options" }, select, ...openers), panel];
}

/**
 * @param {CardView} card
 * @param {(action: Action) => void} decide
 */
function noteForm({ id, digest, peer, note_for }, decide) {
  const note = el("textarea", { rows: "2", required: true, maxlength: "2048", dir: "auto" });
  const [label, hint] =
    note_for === "peer"
      ? [
          `Note for ${peer}`,
          `The person on ${peer} can read the note. Their agent can too, unless the note is flagged.`,
        ]
      : ["Note for your agent", `Only your own agent reads it. It is not sent to ${peer}.`];
  return form(
    () => decide({ type: "deny_with_note", id, digest, note: note.value.trim() }),
    field(label, note, `${hint} Denying with a note needs your passkey.`),
    el("div", { class: "actions" }, el("button", {}, "Deny with this note")),
  );
}
