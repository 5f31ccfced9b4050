// An answer's sources, each with what the answering computer found when it looked the source up.

import { el } from "./dom.js";
import { shortCommit } from "./format.js";
import { sourceList } from "./text.js";

/** @import { Mark, SourceCheck } from "./types.js" */

/**
 * @param {string[]} sources
 * @param {SourceCheck[]} checks For each source, or empty if none was checked.
 * @param {string} checker Such as "this computer".
 * @param {Mark[][]} [marks]
 */
export function checkedSourceList(sources, checks, checker, marks = []) {
  const tags = checks.map(checkTag);
  const caption = tags.some(Boolean) ? `Sources, checked by ${checker}` : "Sources";
  return sourceList(sources, marks, [caption, "source"], tags);
}

/** @param {SourceCheck} check */
function checkTag(check) {
  const tag = (/** @type {string} */ tone, /** @type {string} */ text) =>
    el("span", { class: `tag ${tone}` }, text);
  if (check.status === "no_such_line") return tag("waiting", "No such line");
  if (check.status === "not_found") return tag("waiting", "Not found");
  if (check.status !== "found") return null;
  if (check.commit === null) return tag("good", "Found");
  const commit = shortCommit(check.commit);
  return check.uncommitted
    ? tag("neutral", `Found, uncommitted since ${commit}`)
    : tag("good", `Found at ${commit}`);
}
