// A task's signed receipt: readable, and as a file for `drawbridge receipt verify`.

import { button, el, fact } from "../shared/dom.js";
import { detail, fileList } from "../shared/file-list.js";
import { shortCommit } from "../shared/format.js";
import { inlineText } from "../shared/hidden-characters.js";
import { command } from "../shared/inline-code.js";
import { testResult } from "../shared/test-result.js";
import { sourceList } from "../shared/text.js";
import { exactTime } from "../shared/time.js";

/** @import { ObservedWork, TaskReceipt } from "../shared/types.js" */

const STATUSES = { done: "Done", failed: "Failed", cancelled: "Cancelled" };
const CHANGES = { added: "Added", modified: "Modified", deleted: "Deleted" };
const SHORT_HASH_LENGTH = 8;
/** Some browsers read a download's address only after the click has returned. */
const REVOKE_MS = 60_000;

/**
 * @param {TaskReceipt} receipt
 * @param {string | null} signer The peer that did the work, or null if this computer did.
 */
export function receiptSection(receipt, signer) {
  const { status, fault, task_sha256, patch_sha256, untrusted_from_other_agent: work } = receipt;
  // Only an agent's result has the short form of a receipt, which leaves out the work.
  if (!work) return false;
  const { files, commands } = work;
  const hash = (/** @type {string} */ digits) => el("span", { class: "key" }, digits);
  return el(
    "section",
    { class: "stack subsection" },
    el("header", {}, el("h2", {}, "Receipt"), el("span", { class: "tag good" }, "Signature verified")),
    el(
      "dl",
      { class: "facts" },
      ...fact("Signed by", signer === null ? "This computer" : `${signer}’s computer`),
      ...fact("Outcome", STATUSES[status], fault !== null && inlineText(`: ${fault.replaceAll("_", " ")}`)),
      ...(work.base
        ? fact(
            "Base",
            describeBase(work.base),
            !!work.had_uncommitted_work && ", with uncommitted work on top",
          )
        : []),
      ...(work.tests ? [] : fact("Tests", "Drawbridge ran none")),
      ...fact("Approved", exactTime(Date.parse(receipt.approved_at))),
      ...fact("Finished", exactTime(Date.parse(receipt.finished_at))),
      ...unlisted("Files", files, work.files_left_out),
      ...unlisted("Commands", commands, work.commands_left_out),
      ...fact("Task hash", hash(task_sha256)),
      ...(patch_sha256 === null ? [] : fact("Patch hash", hash(patch_sha256))),
    ),
    !!work.tests && testResult(work.tests, "Drawbridge"),
    changedFiles(work),
    commandList(work),
    el(
      "div",
      { class: "action-row" },
      el("p", { class: "hint" }, "Check it offline: ", command("drawbridge receipt verify FILE")),
      el(
        "div",
        { class: "actions" },
        button("Download receipt", () => download(receipt)),
      ),
    ),
  );
}

/**
 * Says what the list itself cannot show: that it is empty, incomplete or was not observed.
 * @param {string} term
 * @param {"not observed" | unknown[]} listed
 * @param {number} leftOut
 */
function unlisted(term, listed, leftOut) {
  if (listed === "not observed") return fact(term, "Not observed");
  if (leftOut > 0) return fact(term, `${leftOut.toLocaleString("en")} more, not listed`);
  return listed.length === 0 ? fact(term, "None") : [];
}

/** @param {string} commit */
export function describeBase(commit) {
  return el("code", { class: "command", title: commit }, shortCommit(commit));
}

/** @param {ObservedWork} work */
export function commandList({ commands, exit_statuses = [] }) {
  if (commands === "not observed") return null;
  const tags = exit_statuses.map((status) =>
    status === null
      ? null
      : el("span", { class: status === 0 ? "tag good" : "tag waiting" }, `Exit status ${status}`),
  );
  const list = sourceList(commands, [], ["Commands that ran", "command"], tags);
  list?.classList.add("receipt-commands");
  return list;
}

/** @param {ObservedWork} work */
function changedFiles({ files }) {
  if (files === "not observed" || files.length === 0) return null;
  return fileList("Files changed", files, ({ path, change, sha256 }, name) => [
    name(path),
    detail(
      sha256 !== null && el("code", { title: `SHA-256 ${sha256}` }, sha256.slice(0, SHORT_HASH_LENGTH)),
      CHANGES[change],
    ),
  ]);
}

/** @param {TaskReceipt} receipt */
function download(receipt) {
  const file = new Blob([`${JSON.stringify(receipt, null, 2)}\n`], { type: "application/json" });
  const href = URL.createObjectURL(file);
  el("a", { href, download: `receipt-${receipt.id}.json` }).click();
  setTimeout(() => URL.revokeObjectURL(href), REVOKE_MS);
}
