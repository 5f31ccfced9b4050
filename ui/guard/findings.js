// The guard's findings for one action, as shown on its card and in the timeline.

import { el } from "../shared/dom.js";
import { HiddenCharacterRevealer, inlineText } from "../shared/hidden-characters.js";
import { withInlineCode } from "../shared/inline-code.js";
import { contextBlock, isShort } from "../shared/text.js";

/** @import { Finding, Mark, Reasoning, RequiredProof, Verdict } from "../shared/types.js" */

/** An excerpt of a letter or two could otherwise be marked thousands of times. */
const MAX_MARKS_PER_EXCERPT = 100;

/** @type {Record<Verdict, string>} */
const VERDICT_LABELS = { allow: "Allowed", warn: "Warning", hold: "Held", deny: "Denied" };

/** @type {Record<RequiredProof["kind"], string>} */
const PROOFS = { backup: "Backup", dry_run: "Dry run", snapshot: "Snapshot", rollback_plan: "Rollback plan" };

/** @type {Record<RequiredProof["standing"], [label: string, tone: string]>} */
const PROOF_STATUSES = {
  verified: ["Verified", "good"],
  self_reported: ["Self-reported", "waiting"],
  missing: ["Missing", "missing"],
};

/** @type {Record<Reasoning["source"], string>} */
const SOURCES = {
  provider_trace: "provider trace",
  summary: "summary",
  asserted: "asserted by the caller",
  unavailable: "unavailable",
};

/**
 * Where the findings' excerpts are in a text: in order, and joined where they overlap.
 * @param {string} text
 * @param {Finding[]} findings
 */
export function excerptMarks(text, findings) {
  /** @type {Mark[]} */
  const found = [];
  for (const { excerpt, verdict } of findings) {
    if (!excerpt || verdict === "allow") continue;
    let start = text.indexOf(excerpt);
    for (let count = 0; start >= 0 && count < MAX_MARKS_PER_EXCERPT; count++) {
      found.push([start, start + excerpt.length]);
      start = text.indexOf(excerpt, start + excerpt.length);
    }
  }
  /** @type {Mark[]} */
  const marks = [];
  for (const [start, end] of found.sort(([a], [b]) => a - b)) {
    const last = marks.at(-1);
    if (last && start <= last[1]) last[1] = Math.max(last[1], end);
    else marks.push([start, end]);
  }
  return marks;
}

/**
 * Each rule that applied, with its reason and its evidence.
 * @param {Finding[]} findings
 * @param {string} action
 */
export function findingList(findings, action) {
  if (findings.length === 0) return null;
  // A single mark in a short action already shows which part is meant, so the excerpt is not repeated.
  const isObvious = (/** @type {string} */ excerpt) =>
    excerpt === action || (findings.length === 1 && isShort(action) && action.includes(excerpt));
  const items = findings.map(({ rule, verdict, reason, excerpt, proofs }) =>
    el(
      "li",
      { "data-verdict": verdict },
      el(
        "p",
        {},
        el("strong", {}, verdict === "allow" && !proofs?.length ? "Note. " : `${VERDICT_LABELS[verdict]}. `),
        ...withInlineCode(reason),
        " ",
        el("code", { class: "rule" }, inlineText(rule)),
      ),
      !!excerpt &&
        !isObvious(excerpt) &&
        el("p", { class: "excerpt" }, new HiddenCharacterRevealer().reveal(excerpt)),
      !!proofs?.length && el("p", { class: "hint" }, "Evidence that it can be undone or was rehearsed:"),
      !!proofs?.length && el("ul", { class: "proofs", "aria-label": "Evidence" }, ...proofs.map(proofLine)),
    ),
  );
  return el("ul", { class: "findings", "aria-label": "Rules" }, ...items);
}

/** @param {RequiredProof} needed */
function proofLine({ kind, standing, detail }) {
  const [label, tone] = PROOF_STATUSES[standing];
  return el(
    "li",
    {},
    el("span", {}, PROOFS[kind]),
    el("span", { class: `tag ${tone}` }, label),
    el("span", { class: "hint" }, ...withInlineCode(detail ?? "")),
  );
}

/** @param {Reasoning} reasoning */
export function reasoningBlock({ source, text }) {
  if (!text) return el("p", { class: "hint" }, "The agent’s reasoning is unavailable.");
  return contextBlock(`The agent’s reasoning (${SOURCES[source]}), in its own words and not verified`, text);
}
