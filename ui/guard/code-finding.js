// What the code gate found in one line, as a patch and a timeline both show it.

import { el } from "../shared/dom.js";
import { fileName } from "../shared/file-list.js";
import { plural } from "../shared/format.js";
import { HiddenCharacterRevealer, inlineText } from "../shared/hidden-characters.js";
import { suppressCommand, suppressControl } from "./suppression.js";

/** @import { Child } from "../shared/dom.js" */
/** @import { CodeFinding, CodeLocation, GateVerdict } from "../shared/types.js" */

/** @type {Record<GateVerdict, [label: string, noun: string, tone: string]>} Strictest first. */
const VERDICTS = {
  block: ["Blocking", "blocking finding", "bad"],
  warn: ["Warning", "warning", "waiting"],
  allow: ["Remark", "remark", ""],
};

const MAX_UNFOLDED_STEPS = 5;

/** @param {...Child} items */
export function codeFindingList(...items) {
  return el("ul", { class: "findings code-findings", "aria-label": "Code findings" }, ...items);
}

/**
 * @param {CodeFinding} finding
 * @param {{named?: boolean, woken?: boolean}} [where] Set `named` if the file's name is already shown.
 */
export function codeFinding(finding, { named = false, woken = true } = {}) {
  const { id, file, line, column, verdict, message, evidence, remediation } = finding;
  const headline = el("p", {}, el("strong", {}, `${VERDICTS[verdict][0]}. `), inlineText(message));
  const position = `${line}, column ${column}`;
  const isProblem = verdict !== "allow";
  return el(
    "li",
    { "data-verdict": verdict },
    headline,
    evidence !== "" &&
      el("p", { class: "excerpt", translate: "no" }, new HiddenCharacterRevealer().reveal(evidence)),
    locationList("Flow", "ol", finding.flow),
    locationList(finding.rule_id === "context.removed" ? "Used at" : "Called at", "ul", finding.callers),
    isProblem && remediation !== "" && el("p", {}, inlineText(remediation)),
    !!finding.entries && el("p", { class: "hint" }, "Entries used: ", inlineText(finding.entries.join(", "))),
    el(
      "p",
      { class: "hint" },
      ...(named ? [`Line ${position}`] : [fileName(file), `, line ${position}`]),
      ...findingDetails(finding).flatMap((part) => [" · ", part]),
    ),
    isProblem && id !== "" && (woken ? suppressControl(finding, headline) : suppressCommand(id)),
  );
}

/**
 * @param {string} title
 * @param {"ol" | "ul"} tag
 * @param {CodeLocation[]} [locations]
 */
function locationList(title, tag, locations = []) {
  const items = locations.map(({ file, line, code }) =>
    el(
      "li",
      {},
      el("span", { class: "hint" }, fileName(file), `, line ${line}`),
      code !== "" && el("code", { translate: "no" }, new HiddenCharacterRevealer().reveal(code)),
    ),
  );
  return (
    items.length > 0 &&
    el(
      "details",
      { class: "code-locations", open: title === "Flow" && items.length <= MAX_UNFOLDED_STEPS },
      el("summary", {}, `${title} (${plural(items.length, "line")})`),
      el(tag, { "aria-label": title }, ...items),
    )
  );
}

/** @param {CodeFinding} finding */
function findingDetails({ engine, rule_id, cwe, severity, confidence }) {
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
 * A sort key: 0 for no findings, and higher the stricter the strictest finding is.
 * @param {CodeFinding[]} findings
 */
export function strictness(findings) {
  const mildestFirst = Object.keys(VERDICTS).reverse();
  return Math.max(0, ...findings.map(({ verdict }) => mildestFirst.indexOf(verdict) + 1));
}
