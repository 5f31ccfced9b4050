// What comes with a question or a task besides its text: its thread and its attachments.

import { el } from "../shared/dom.js";
import { fileName } from "../shared/file-list.js";
import { overviewBlocks } from "../shared/file-overview.js";
import { describeSize, plural } from "../shared/format.js";
import { contextBlock, flagList } from "../shared/text.js";

/** @import { CardView, FilesOverview, Flag } from "../shared/types.js" */

/** @param {CardView} card */
export function threadBlock({ follow_up, earlier, flags, peer }) {
  if (follow_up === null) return null;
  if (earlier.length === 0) {
    return el(
      "p",
      {},
      "It follows up ",
      el("a", { href: `#/history/${follow_up}` }, "an earlier request"),
      ".",
    );
  }
  const turns = earlier.flatMap(({ asked, replied }) => [
    contextBlock(`${peer}’s agent asked`, asked),
    contextBlock("The reply was", replied),
  ]);
  return el(
    "details",
    { class: "collapsible", open: flags.length > 0 },
    el("summary", {}, `Follows ${plural(earlier.length, "earlier request")}, which your agent gets too`),
    el("div", { class: "stack" }, ...turns),
  );
}

/**
 * It starts unfolded if there is anything to warn about.
 * @param {FilesOverview} files
 * @param {Flag[]} flags
 * @param {string} peer
 */
export function attachmentBlock(files, flags, peer) {
  const flagged = flags.length > 0 || files.flagged_count > 0;
  return el(
    "details",
    { class: "collapsible attachment", open: flagged || files.outside || files.holds_ignored },
    el(
      "summary",
      {},
      "Attached: ",
      fileName(files.is_folder ? `${files.name}/` : files.name),
      " ",
      el("span", { class: "hint" }, describeSize(files.bytes)),
      " ",
      flagged && el("span", { class: "tag bad" }, "Flagged"),
    ),
    el("div", { class: "stack" }, flagList(flags), ...overviewBlocks(files, peer)),
  );
}
