// What the code gate found in one line, as a patch and a timeline both show it.

import { el } from "../shared/dom.js";
import { fileName } from "../shared/file-list.js";
/** @import { Child } from "../shared/dom.js" */
/** @import { CodeFinding, CodeVerdict } from "../shared/types.js" */
import { plural } from "../shared/format.js";
import { inlineText, Revealer } from "../shared/hidden-characters.js";
import { suppressCommand, suppressControl } from "./suppression.js";

/** @type {Record<CodeVerdict, [label: string, noun: string, tone: string]>} Strictest first. */
const VERDICTS = {
  block: ["Blocking", "blocking finding", "bad"],
  warn: ["Warning", "warning", "waiting"],
  allow: ["Remark", "remark", ""],
};

/** @param {...Child} items */
export function codeFindingList(...items) {
  return el("ul", { class: "findings code-findings", "aria-label": "Code findings" }, ...items);
}

/**
 * @param {CodeFinding} finding
 * @param {{named?: boolean, woken?: boolean}} [where] `named` if its file's name is already on show.
 */
export function codeFinding(finding, { named = false, woken = true } = {}) {
  const { id, file, line, column, verdict, message, evidence, remediation } = finding;
  const headline = el("p", {}, el("strong", {}, `${VERDICTS[verdict][0]}. `), inlineText(message));
  const place = `${line}, column ${column}`;
  const raised = verdict !== "allow";
  return el(
    "li",
    { "data-verdict": verdict },
    headline,
    evidence !== "" && el("p", { class: "excerpt", translate: "no" }, new Revealer().reveal(evidence)),
    raised && remediation !== "" && el("p", {}, inlineText(remediation)),
    el(
      "p",
      { class: "hint" },
      ...(named ? [`Line ${place}`] : [fileName(file), `, line ${place}`]),
      ...particulars(finding).flatMap((part) => [" · ", part]),
    ),
    raised && (woken ? suppressControl(id, headline) : suppressCommand(id)),
  );
}

/** @param {CodeFinding} finding */
function particulars({ engine, rule_id, cwe, severity, confidence }) {
  return [
    el("span", {}, inlineText(engine), " ", el("code", { class: "rule" }, inlineText(rule_id))),
    ...(cwe ? [inlineText(cwe)] : []),
    `${severity} severity, ${Math.round(confidence * 100)}% confidence`,
  ];
}

/**
 * How many findings there are of each verdict, strictest first.
 * @param {CodeFinding[]} findings
 */
export function countFindings(findings) {
  return Object.entries(VERDICTS)
    .map(([name, [, noun, tone]]) => {
      const count = findings.filter(({ verdict }) => verdict === name).length;
      return { count, text: plural(count, noun), tone };
    })
    .filter(({ count }) => count > 0);
}

/**
 * For sorting: 0 for no findings, and higher for a stricter one among them.
 * @param {CodeFinding[]} findings
 */
export function strictness(findings) {
  const mildestFirst = Object.keys(VERDICTS).reverse();
  return Math.max(0, ...findings.map(({ verdict }) => mildestFirst.indexOf(verdict) + 1));
}
