// The less common options of a card: selecting it, answering it, creating a grant, and denying with a note.

import { button, el, field, form, idOf, setChildren } from "../shared/dom.js";
import { preventMisclicks } from "../shared/live-list.js";
import { selectCheckbox } from "./batch-approval.js";
import { grantForm } from "./grant-form.js";
import { replyForm } from "./reply-form.js";

/** @import { Action, CardView } from "../shared/types.js" */

/**
 * @param {CardView} card
 * @param {boolean} flagged
 * @param {(action: Action) => void} decide
 * @param {(work: () => Promise<string>) => void} decideBy For a decision that is not an action.
 */
export function cardOptions(card, flagged, decide, decideBy) {
  const panel = el("div", { class: "card-option", hidden: true });
  /** @type {HTMLButtonElement[]} */
  const openers = [];

  /**
   * @param {string} label
   * @param {() => HTMLFormElement} build Called on first use, as most cards never need it.
   */
  function addOption(label, build) {
    /** @type {HTMLFormElement | undefined} It gets the event "opened" each time that it is shown. */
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
      if (opens) built.dispatchEvent(new Event("opened"));
      /** @type {HTMLElement | null} */ (panel.querySelector("select, textarea"))?.focus();
    }
    return opener;
  }

  if (card.can_reply) addOption("Answer it yourself…", () => replyForm(card, decideBy));
  const grant = card.grant && addOption("Allow more like this…", () => grantForm(card, decide));
  if (card.note_for) addOption("Say no with a note…", () => noteForm(card, decide));
  const select = card.can_share_a_touch && !flagged && selectCheckbox(card);

  return {
    elements:
      select || openers.length > 0 ? [el("div", { class: "card-options" }, select, ...openers), panel] : [],

    /**
     * A grant and a batch approve a card as it came, so they would ignore what the person chose on it.
     * @param {boolean} isUnchanged
     */
    setUnchanged(isUnchanged) {
      if (grant && !isUnchanged && grant.ariaExpanded === "true") grant.click();
      if (grant) grant.disabled = !isUnchanged;
      const box = select ? select.querySelector("input") : null;
      if (!box) return;
      box.disabled = !isUnchanged;
      box.checked &&= isUnchanged;
    },
  };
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
