// Where a received file or folder was stored, and each name that had to change on the way.

import { el } from "../shared/dom.js";
import { fileList, fileName } from "../shared/file-list.js";

/** @import { Child } from "../shared/dom.js" */
/** @import { SavedFiles } from "../shared/types.js" */

/**
 * @param {SavedFiles} landed
 * @returns {Child[]}
 */
export function receivedFilesBlocks({ path, sha256, renamed, renamed_count, renames_file }) {
  return [
    el(
      "dl",
      { class: "facts" },
      el("dt", {}, "Stored at"),
      el("dd", {}, fileName(path)),
      sha256 !== null && el("dt", {}, "SHA-256"),
      sha256 !== null && el("dd", { class: "key" }, sha256),
    ),
    renamed.length > 0 &&
      fileList(
        "Renamed on arrival",
        renamed,
        ({ from, to }, name) => [
          el("span", {}, name(from), el("span", { class: "hint" }, " is now "), name(to)),
        ],
        renamed_count,
      ),
    renames_file !== null && el("p", { class: "hint" }, "Every rename is listed in ", fileName(renames_file)),
  ];
}
