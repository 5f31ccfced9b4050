// What a file or folder contains, and what was flagged in it or left out, as cards and History show it.

import { el, fold } from "./dom.js";
import { detail, fileList, fileName } from "./file-list.js";
import { describeSize, plural } from "./format.js";
import { inlineText } from "./hidden-characters.js";
import { textBlock } from "./text.js";

/** @import { Child } from "./dom.js" */
/** @import { FilesOverview } from "./types.js" */

/** @typedef {FilesOverview["flagged"][number]} FlaggedFile */
/** @typedef {NonNullable<FlaggedFile["findings"]>[number]} Finding */

/**
 * @typedef {object} Controls
 * @property {Child} [flagged] Goes under the flagged files.
 * @property {Child} [skipped] Goes under the files that are left out.
 * @property {boolean} [isFolded] Whether the names in a folder that is large or flagged start folded.
 * @property {(file: FlaggedFile) => Child} [forFile]
 * @property {(finding: Finding) => Child} [forFinding]
 */

const MAX_UNFOLDED_NAMES = 5;

/** @type {Record<FilesOverview["skipped"][number]["why"], string>} */
const WHY_SKIPPED = {
  too_large: "Over the size limit",
  history: "Version history",
  drawbridge_home: "Drawbridge’s data folder",
  ignored: "Ignored by Git",
  link: "A link",
  special: "Not a regular file",
  unreadable: "Could not be read",
  flagged: "Flagged",
  unknown: "Left out",
};

/**
 * @param {FilesOverview} files
 * @param {string} peer
 * @param {Controls} [controls]
 * @returns {Child[]}
 */
export function overviewBlocks(files, peer, controls = {}) {
  return [
    summary(files),
    files.outside &&
      el(
        "p",
        { class: "caution" },
        el("strong", {}, "Outside your shared folders. "),
        inlineText(`This ${fileOrFolder(files)} is not in any folder that you share with ${peer}.`),
      ),
    files.holds_ignored &&
      el(
        "p",
        { class: "caution" },
        el("strong", {}, "Ignored by Git. "),
        `This ${fileOrFolder(files)} is not part of the project, and may contain local settings or data.`,
      ),
    flaggedList(files, controls),
    controls.flagged ?? null,
    ...contents(files, !!controls.isFolded),
    controls.skipped ?? null,
  ];
}

/**
 * @param {FilesOverview} files
 * @param {boolean} canFold
 */
function contents(files, canFold) {
  const blocks = [entryList(files), previewBlock(files), skippedList(files)];
  const isLong = files.entries.length + files.skipped.length > MAX_UNFOLDED_NAMES || files.flagged.length > 0;
  if (!canFold || !files.is_folder || !isLong) return blocks;
  const leftOut = files.skipped_count > 0 ? `, and ${plural(files.skipped_count, "name")} left out` : "";
  return [fold(`What is in it${leftOut}`, ...blocks)];
}

/** @param {FilesOverview | null} files */
export function fileOrFolder(files) {
  return files?.is_folder ? "folder" : "file";
}

/** @param {FilesOverview} files */
function summary({ name, is_folder, source, file_count, bytes }) {
  const size = describeSize(bytes);
  return el(
    "div",
    { class: "file-summary" },
    el("p", { class: "file-title" }, fileName(is_folder ? `${name}/` : name)),
    el("p", {}, is_folder ? `${plural(file_count, "file")}, ${size}` : size),
    source !== null && el("p", { class: "hint" }, "From ", fileName(source)),
  );
}

/**
 * @param {FilesOverview} files
 * @param {Controls} controls
 */
function flaggedList({ flagged, flagged_count }, { forFile, forFinding }) {
  if (flagged.length === 0) return null;
  const list = fileList(
    "Flagged files",
    flagged,
    (file, name) => {
      const { path, rule, reason, line, member, findings = [] } = file;
      return [
        member === null ? name(path) : el("span", {}, name(member), " in ", name(path)),
        detail(line !== null && lineNumber(line), forFile?.(file) ?? null),
        el("span", { class: "file-reason" }, inlineText(reason), " ", el("code", { class: "rule" }, rule)),
        ...findings.map((finding, index) => findingRow(finding, index === 0, forFinding?.(finding) ?? null)),
      ];
    },
    flagged_count,
  );
  list.classList.add("flagged-files");
  if (flagged.some(({ findings = [] }) => findings.some(({ text }) => text?.includes("[secret removed]"))))
    list.querySelector("figcaption")?.append(". Secrets are removed only from this list, not from the files");
  return list;
}

/**
 * @param {Finding} finding
 * @param {boolean} isFirst The file's own row already describes its first finding.
 * @param {Child} control
 */
function findingRow({ reason, line, text, member }, isFirst, control) {
  const place = [member, line !== null && lineNumber(line)].filter(Boolean).join(", ");
  return el(
    "div",
    { class: "file-finding" },
    !isFirst && el("span", { class: "file-reason" }, inlineText(place ? `${place}: ${reason}` : reason)),
    text !== null && el("code", { translate: "no" }, inlineText(text)),
    control,
  );
}

/** @param {number} line */
function lineNumber(line) {
  return `Line ${line.toLocaleString("en")}`;
}

/** @param {FilesOverview} files */
function entryList({ is_folder, entries, entry_count }) {
  if (!is_folder || entries.length === 0) return null;
  return fileList(
    "In this folder",
    entries,
    ({ path, size, files }, name) => [
      name(files === null ? path : `${path}/`),
      detail(files !== null && plural(files, "file"), describeSize(size)),
    ],
    entry_count,
  );
}

/** @param {FilesOverview} files */
function previewBlock({ preview }) {
  if (!preview?.text) return null;
  const caption = el("span", {}, preview.cut ? "Start of " : "Text of ", fileName(preview.path));
  // Otherwise every line of a Windows file would end in a mark, which would hide the important marks.
  const block = textBlock(caption, preview.text.replaceAll("\r\n", "\n"));
  block.classList.add("monospace");
  return block;
}

/** @param {FilesOverview} files */
function skippedList({ skipped, skipped_count }) {
  if (skipped.length === 0) return null;
  const list = fileList(
    "Left out",
    skipped,
    ({ path, why }, name) => [name(path), detail(WHY_SKIPPED[why])],
    skipped_count,
  );
  list.classList.add("context");
  return list;
}
