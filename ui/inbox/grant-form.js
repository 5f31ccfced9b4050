// The form on a question's card that creates a grant.

import { el, form } from "../shared/dom.js";
import { grantTerms } from "../shared/grant-terms.js";

/** @import { Action, CardView } from "../shared/types.js" */

/**
 * @param {CardView} card
 * @param {(action: Action) => void} decide
 */
export function grantForm({ id, digest, peer, grant }, decide) {
  const terms = grantTerms();
  const effect =
    grant === "theirs"
      ? `${peer}’s questions reach your agent, and its answers go back, without a card.`
      : `Your agent’s questions go to ${peer} without a card.`;
  return form(
    () => decide({ type: "grant", id, digest, ...terms.readForm() }),
    el(
      "p",
      {},
      `${effect} This question counts as the first. ` +
        "You must still approve files, tasks, anything flagged, and cards that are already waiting.",
    ),
    el(
      "div",
      { class: "grant-terms" },
      ...terms.fields,
      el("div", { class: "actions" }, el("button", { class: "primary" }, "Allow")),
    ),
    el("p", { class: "hint" }, "Creating this grant needs your passkey. You can revoke it under Computers."),
  );
}
