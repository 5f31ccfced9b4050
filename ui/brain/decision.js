// A decision in full, as the Brain view, cards and History all show it.

import { el, fact } from "../shared/dom.js";
import { plural } from "../shared/format.js";
import { HiddenCharacterRevealer } from "../shared/hidden-characters.js";
import { scrollBox, withMarks } from "../shared/text.js";
import { exactTime } from "../shared/time.js";

/** @import { Mark, RecordedDecision } from "../shared/types.js" */

/**
 * @param {RecordedDecision} decision
 * @param {Iterator<Mark[], undefined>} [marks] One list is taken for each text, in the node's order.
 */
export function decisionParts({ title, decision, why, alternatives, sources, tags, updated }, marks) {
  const revealer = new HiddenCharacterRevealer();
  /** @param {string} text */
  const show = (text) =>
    el("div", { class: "user-text" }, ...withMarks(revealer, text, marks?.next().value ?? [], 0));

  /**
   * @param {string} term
   * @param {string[]} items
   * @param {string} variant
   */
  function list(term, items, variant) {
    if (items.length === 0) return [];
    return fact(term, el("ul", { class: variant }, ...items.map((item) => el("li", {}, show(item)))));
  }

  const heading = [...show(title).childNodes];
  const facts = el(
    "dl",
    { class: "facts decision-facts" },
    ...fact("Decision", show(decision)),
    ...fact("Why", show(why)),
    ...list("Alternatives", alternatives, "divided-list"),
    // Sources are never links, because following one would tell its author that it was read.
    ...list("Sources", sources, "divided-list paths"),
    ...list("Tags", tags, "decision-tags"),
    ...fact("Date", exactTime(Date.parse(updated))),
  );
  return { heading, facts, hiddenCount: revealer.hiddenCount };
}

/**
 * @param {RecordedDecision[]} decisions
 * @param {string} origin The end of each caption, such as "from your brain".
 * @param {Mark[][]} [marks] For each text of each decision.
 */
export function decisionBlocks(decisions, origin, marks = []) {
  if (decisions.length === 0) return [el("p", {}, "No decision matches.")];
  const remaining = marks.values();
  return decisions.map((decision, index) => {
    const { heading, facts, hiddenCount } = decisionParts(decision, remaining);
    const content = el(
      "div",
      { class: "found-decision" },
      el("p", { class: "user-text" }, ...heading),
      facts,
    );
    const number = decisions.length > 1 ? ` ${index + 1} of ${decisions.length}` : "";
    const size = plural([...content.textContent].length, "character");
    return scrollBox(`Decision${number}, ${origin}`, content, size, hiddenCount);
  });
}
