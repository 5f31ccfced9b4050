// A review by the code gate as a whole: how much it found, which engines looked, and what they could not
// read.

import { el } from "../shared/dom.js";
import { fileList } from "../shared/file-list.js";
import { formatList, plural } from "../shared/format.js";
import { inlineText } from "../shared/hidden-characters.js";
import { codeFinding, codeFindingList, countFindings } from "./code-finding.js";

/** @import { Child } from "../shared/dom.js" */
/** @import { CriticReport, EngineReport, Review } from "../shared/types.js" */

/** @type {Record<Exclude<EngineReport["state"], "ran">, string>} */
const SKIPPED = {
  missing: "not installed",
  off: "turned off",
  crashed: "failed",
  slow: "took too long",
  refused: "not allowed to run",
};

/**
 * @param {Review} review
 * @param {{listed?: Review["findings"], woken?: boolean}} [options] `listed` are the findings that are not
 *   shown elsewhere.
 */
export function reviewBlock(review, { listed = review.findings, woken = true } = {}) {
  const { engines, notes, critic } = review;
  return el(
    "div",
    { class: "stack review" },
    el(
      "div",
      {},
      el("p", {}, el("strong", {}, "Code gate: "), outcome(review)),
      engines.length > 0 && el("p", { class: "hint" }, ...coverage(engines)),
      !!critic?.entries.length && el("p", { class: "hint" }, inlineText(criticSummary(critic))),
    ),
    listed.length > 0 && codeFindingList(...listed.map((finding) => codeFinding(finding, { woken }))),
    notes.length > 0 &&
      fileList("The code gate’s notes", notes, ({ file, note }, name) => [
        name(file),
        el("span", { class: "file-reason" }, inlineText(note)),
      ]),
  );
}

/** @param {Review} review */
function outcome({ findings, omitted, suppressed, engines }) {
  const counts = countFindings(findings).map(({ text }) => text);
  if (omitted > 0) counts.push(`${plural(omitted, "more", "more")} not listed here`);
  // If no engine ran, "no findings" would look like a clean result.
  const nothing = engines.some(({ state }) => state === "ran") ? "no findings" : "nothing was checked";
  const left = suppressed > 0 ? ` It left out ${plural(suppressed, "suppressed finding")}.` : "";
  return `${formatList(counts) || nothing}.${left}`;
}

/** @param {CriticReport} critic */
function criticSummary({ entries, discarded, unconfirmed }) {
  const sentences = [
    `The critic was given these entries of the knowledge base: ${formatList(entries)}.`,
    discarded > 0 && `It reported ${plural(discarded, "more fault")} without evidence in the code.`,
    unconfirmed > 0 &&
      `It reported ${plural(unconfirmed, "more fault")} that the second model did not confirm.`,
  ];
  return sentences.filter(Boolean).join(" ");
}

/**
 * @param {EngineReport[]} engines
 * @returns {Child[]}
 */
function coverage(engines) {
  const ran = engines.filter(({ state }) => state === "ran").map(({ engine }) => engine);
  const skipped = engines.flatMap(({ engine, state, detail }) =>
    state === "ran" ? [] : [`${engine} (${SKIPPED[state]}${detail ? `: ${detail}` : ""})`],
  );
  return [
    ran.length > 0 && inlineText(`Checked by ${formatList(ran)}. `),
    skipped.length > 0 && inlineText(`Skipped: ${skipped.join(", ")}.`),
  ];
}
