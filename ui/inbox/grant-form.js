// The form on a question's card that creates a grant.

import { el, field, form } from "../shared/dom.js";

/** @import { Action, CardView } from "../shared/types.js" */

const HOUR = 3600;
const TIMES = {
  "15 minutes": HOUR / 4,
  "1 hour": HOUR,
  "4 hours": 4 * HOUR,
  "8 hours": 8 * HOUR,
  "1 day": 24 * HOUR,
  "3 days": 3 * 24 * HOUR,
  "7 days": 7 * 24 * HOUR,
};

/**
 * @param {CardView} card
 * @param {(action: Action) => void} decide
 */
export function grantForm({ id, digest, peer, grant }, decide) {
  const times = Object.entries(TIMES).map(([label, seconds]) =>
    el("option", { value: String(seconds), selected: seconds === HOUR }, label),
  );
  const time = el("select", {}, ...times);
  const count = el("input", { type: "number", value: "20", min: "1", max: "500", required: true });
  const effect =
    grant === "theirs"
      ? `${peer}’s questions reach your agent, and its answers go back, without a card.`
      : `Your agent’s questions go to ${peer} without a card.`;
  return form(
    () => decide({ type: "grant", id, digest, seconds: Number(time.value), count: count.valueAsNumber }),
    el(
      "p",
      {},
      `${effect} This question counts as the first. ` +
        "You must still approve files, tasks, anything flagged, and cards that are already waiting.",
    ),
    el(
      "div",
      { class: "grant-terms" },
      field("For how long", time),
      field("How many at most", count),
      el("div", { class: "actions" }, el("button", { class: "primary" }, "Allow")),
    ),
    el("p", { class: "hint" }, "Creating this grant needs your passkey. You can revoke it under Computers."),
  );
}
