// The files that a task made and that its patch lacks, because an ignore rule matches them.

import { button, el } from "../shared/dom.js";
import { detail, fileList } from "../shared/file-list.js";
import { plural } from "../shared/format.js";
import { inlineText } from "../shared/hidden-characters.js";

/** @import { IgnoredFiles } from "../shared/types.js" */

/** The maximum number of files in a patch. */
const MAX_FILES = 10_000;

/**
 * @param {IgnoredFiles[]} ignored
 * @param {(path: string) => void} [include] If omitted, the list has no Include buttons.
 */
export function ignoredList(ignored, include) {
  if (ignored.length === 0) return null;
  return fileList("New files that are ignored, and not in the patch", ignored, (group, name) => {
    const { path, rule, other_paths, files, first_files, is_generated } = group;
    const count = files > MAX_FILES ? `Over ${plural(MAX_FILES, "file")}` : plural(files, "file");
    const includeButton = include && files <= MAX_FILES && button("Include", () => include(path), "quiet");
    if (includeButton) includeButton.ariaLabel = `Include ${path}`;
    const names = !is_generated && first_files[0] !== path ? first_files : [];
    const reason = [
      `${rule === "" ? "A dependency or build folder" : `Matches ${rule}`}${other_paths > 0 ? `, here and in ${plural(other_paths, "more place")}` : ""}.`,
      names.length > 0 && `Contains ${names.join(", ")}${files > names.length ? ", …" : ""}`,
    ];
    return [
      name(path),
      detail(count),
      includeButton || null,
      el("span", { class: "file-reason" }, inlineText(reason.filter(Boolean).join(" "))),
    ];
  });
}
