// A decision in full, as the Brain view, cards and History all show it.

import { el, fact } from "../shared/dom.js";
/** @import { Mark, Recorded } from "../shared/types.js" */
import { plural } from "../shared/format.js";
import { Revealer } from "../shared/hidden-characters.js";
import { boxed, withMarks } from "../shared/text.js";
import { exactTime } from "../shared/time.js";

/**
 * @param {Recorded} decision
 * @param {Iterator<Mark[], undefined>} [marks] One list is taken for each text, in the node's order.
 */
export function decisionParts({ title, decision, why, alternatives, sources, tags, updated }, marks) {
  const revealer = new Revealer();
  /** @param {string} text */
  const show = (text) =>
    el("div", { class: "written" }, ...withMarks(revealer, text, marks?.next().value ?? [], 0));

  /**
   * @param {string} term
   * @param {string[]} items
   * @param {string} look
   */
  function list(term, items, look) {
    if (items.length === 0) return [];
    return fact(term, el("ul", { class: look }, ...items.map((item) => el("li", {}, show(item)))));
  }

  const heading = [...show(title).childNodes];
  const facts = el(
    "dl",
    { class: "facts decision-facts" },
    ...fact("Decision", show(decision)),
    ...fact("Why", show(why)),
    ...list("Alternatives", alternatives, "bullets"),
    // Sources are never links: following one would tell whoever wrote it that it was read.
    ...list("Sources", sources, "bullets paths"),
    ...list("Tags", tags, "topics"),
    ...fact("Date", exactTime(Date.parse(updated))),
  );
  return { heading, facts, hiddenCount: revealer.hiddenCount };
}

/**
 * @param {Recorded[]} decisions
 * @param {string} origin Follows each one's number in its caption.
 * @param {Mark[][]} [marks] For each text of each decision.
 */
export function decisionBlocks(decisions, origin, marks = []) {
  if (decisions.length === 0) return [el("p", {}, "No decision matches.")];
  const remaining = marks.values();
  return decisions.map((decision, index) => {
    const { heading, facts, hiddenCount } = decisionParts(decision, remaining);
    const content = el("div", { class: "found-decision" }, el("p", { class: "written" }, ...heading), facts);
    const number = decisions.length > 1 ? ` ${index + 1} of ${decisions.length}` : "";
    const size = plural([...content.textContent].length, "character");
    return boxed(`Decision${number}, ${origin}`, content, size, hiddenCount);
  });
}
