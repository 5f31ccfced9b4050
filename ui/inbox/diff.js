// A patch in git's format, file by file. It can be megabytes, so it is rendered in batches.

import { codeFinding, codeFindingList, countFindings, strictness } from "../guard/code-finding.js";
import { button, el } from "../shared/dom.js";
import { fileName } from "../shared/file-list.js";
import { plural } from "../shared/format.js";
import { HiddenCharacterRevealer } from "../shared/hidden-characters.js";
import { highlight } from "../shared/highlight.js";
import { preventMisclicks } from "../shared/live-list.js";

/** @import { Line } from "../shared/highlight.js" */
/** @import { CodeFinding } from "../shared/types.js" */

/** Files start open while they fit in this many rows together. */
const OPEN_ROWS = 400;
const ROWS_AT_A_TIME = 500;
const FILES_AT_A_TIME = 100;
/** A longer line is split over several rows. */
const ROW_LENGTH = /.{1,1000}/gsu;
const HUNK_START = /^@@ -\S+ \+(\d+)/;

/** @type {Record<string, string>} */
const MODES = { 100755: "Executable", 120000: "Link" };
/** The line that the node sends in place of a binary file's content. */
const BINARY = "Binary file: its content is not shown.";
/** @type {Record<string, string>} */
const ROW_CLASSES = { "+": "added", "-": "removed", "@": "hunk", "\\": "hunk" };
/** @type {Record<string, number>} */
const ESCAPES = { a: 7, b: 8, t: 9, n: 10, v: 11, f: 12, r: 13, '"': 34, "\\": 92 };

/**
 * @typedef {object} Row
 * @property {string} sign
 * @property {string} text
 * @property {boolean} continued
 * @property {number | null} ends The number of the new file's line that ends with this row.
 */

/**
 * @typedef {object} FileDiff
 * @property {string} path
 * @property {string[]} header Its lines, up to the first hunk.
 * @property {Row[]} rows
 * @property {number} added
 * @property {number} removed
 * @property {CodeFinding[]} findings
 */

/**
 * @param {string} diff
 * @param {string[]} configuration These paths come first, in red. The node quotes an unusual one as git does.
 * @param {CodeFinding[]} findings Files with findings come next. Findings for a file that is not in the diff
 *   are returned as `unplaced`.
 */
export function diffView(diff, configuration, findings) {
  const flagged = new Set(configuration.map((path) => (path.startsWith('"') ? unquote(path) : path)));
  const files = parse(diff);
  // A path that changes its type is deleted and then added, and findings are about the latter.
  const byPath = new Map(files.map((file) => [file.path, file]));
  for (const finding of findings) byPath.get(finding.file)?.findings.push(finding);
  files.sort(
    (a, b) =>
      Number(flagged.has(b.path)) - Number(flagged.has(a.path)) ||
      strictness(b.findings) - strictness(a.findings),
  );
  let rowsLeft = OPEN_ROWS;
  const list = batchedList(files, FILES_AT_A_TIME, "file", (file) => {
    const open = file.rows.length <= rowsLeft || flagged.has(file.path) || file.findings.length > 0;
    if (open) rowsLeft -= file.rows.length + 1;
    return fileSection(file, flagged.has(file.path), open);
  });
  list.classList.add("diff");
  return { list, unplaced: findings.filter(({ file }) => !byPath.has(file)) };
}

/**
 * @param {FileDiff} file
 * @param {boolean} flagged
 * @param {boolean} open
 */
function fileSection({ path, header, rows, added, removed, findings }, flagged, open) {
  const details = el(
    "details",
    { open },
    el(
      "summary",
      {},
      fileName(path),
      flagged && el("span", { class: "tag bad" }, "Configuration"),
      ...countFindings(findings).map(({ text, tone }) => el("span", { class: `tag ${tone}` }, text)),
      ...tagsOf(header).map((tag) => el("span", { class: "tag" }, tag)),
      rows.length > 0 &&
        el(
          "span",
          { class: "diff-counts" },
          `+${added.toLocaleString("en")} −${removed.toLocaleString("en")}`,
        ),
    ),
  );

  function build() {
    if (!details.open || details.childElementCount > 1) return;
    const revealer = new HiddenCharacterRevealer();
    const binary = header.includes(BINARY);
    // Each finding starts at the top of its file, and moves under its line once that row is built.
    const items = findings.map((finding) => ({
      line: finding.line,
      element: codeFinding(finding, { named: true }),
    }));
    if (items.length > 0) details.append(codeFindingList(...items.map(({ element }) => element)));

    /** @type {Map<Row, HTMLElement>} */
    const cells = new Map();

    /** @param {Row} row */
    function withFindings(row) {
      const own = items.filter(({ line }) => line === row.ends).map(({ element }) => element);
      const element = diffRow(row, revealer);
      cells.set(row, /** @type {HTMLElement} */ (element.lastElementChild));
      return own.length > 0 ? [element, codeFindingList(...own)] : element;
    }
    details.append(
      rows.length === 0
        ? el(
            "p",
            { class: "hint" },
            binary ? "Its content is not text, and cannot be shown." : "No lines were changed.",
          )
        : batchedList(rows, ROWS_AT_A_TIME, "line", withFindings, (batch) => colour(path, batch, cells)),
    );
  }
  details.addEventListener("toggle", build);
  build();
  return details;
}

/**
 * @param {Row} row
 * @param {HiddenCharacterRevealer} revealer
 */
function diffRow({ sign, text, continued }, revealer) {
  return el(
    "div",
    { class: `diff-row ${ROW_CLASSES[sign] ?? ""}`, translate: "no" },
    el("span", {}, continued || sign === "@" ? "" : sign),
    el("span", {}, revealer.reveal(text)),
  );
}

/**
 * Each side of each hunk is read as a piece of code by itself.
 * @param {string} path
 * @param {Row[]} rows
 * @param {Map<Row, HTMLElement>} cells
 */
function colour(path, rows, cells) {
  const [, extension] = /\.(\w+)$/.exec(path) ?? [];
  if (!extension) return;
  /** @type {Row[][]} */
  const hunks = [[]];
  for (const row of rows) {
    if (row.sign === "@") hunks.push([]);
    else hunks.at(-1)?.push(row);
  }
  /** @type {(hunk: Row[], own: string, shown: string) => Line[]} */
  const side = (hunk, own, shown) =>
    hunk.some(({ sign }) => shown.includes(sign))
      ? hunk
          .filter(({ sign }) => sign === own || sign === " ")
          .map((row) => ({ text: row.text, element: (shown.includes(row.sign) && cells.get(row)) || null }))
      : [];
  highlight(
    extension,
    hunks.flatMap((hunk) => [side(hunk, "+", "+ "), side(hunk, "-", "-")]),
  );
}

/**
 * Shows the first items, with a count of the rest and a button that shows more.
 * @template T
 * @param {T[]} items
 * @param {number} batchSize
 * @param {string} noun
 * @param {(item: T) => HTMLElement | HTMLElement[]} build
 * @param {(batch: T[]) => void} [onShown]
 */
function batchedList(items, batchSize, noun, build, onShown) {
  const left = el("span");
  const more = el(
    "div",
    { class: "text-more" },
    left,
    button(`Show more ${noun}s`, () => preventMisclicks(add), "quiet"),
  );
  const element = el("div", { tabindex: "-1" }, more);
  let shown = 0;

  function add() {
    const batch = items.slice(shown, shown + batchSize);
    more.before(...batch.flatMap(build));
    onShown?.(batch);
    shown += batchSize;
    left.textContent = `${plural(items.length - shown, `more ${noun}`)}.`;
    if (shown < items.length) return;
    if (more.contains(document.activeElement)) element.focus({ preventScroll: true });
    more.remove();
  }
  add();
  return element;
}

/**
 * Only a line feed ends a line. Every line of a file's content starts with a sign, so content cannot be
 * mistaken for a header.
 * @param {string} diff
 */
function parse(diff) {
  /** @type {FileDiff[]} */
  const files = [];
  let nextLine = 0;
  for (const line of diff.split("\n")) {
    if (line.startsWith("diff --git ")) {
      files.push({ path: pathOf(line), header: [], rows: [], added: 0, removed: 0, findings: [] });
      continue;
    }
    const file = files.at(-1);
    if (!file || line === "") continue;
    if (file.rows.length === 0 && !line.startsWith("@@")) {
      file.header.push(line);
      continue;
    }
    const sign = line.charAt(0);
    if (sign === "+") file.added += 1;
    if (sign === "-") file.removed += 1;
    const pieces = (sign === "@" ? line : line.slice(1)).match(ROW_LENGTH) ?? [""];
    if (sign === "@") nextLine = Number(line.match(HUNK_START)?.[1]);
    const number = sign === "+" || sign === " " ? nextLine++ : null;
    for (const [index, text] of pieces.entries()) {
      file.rows.push({ sign, text, continued: index > 0, ends: index === pieces.length - 1 ? number : null });
    }
  }
  return files;
}

/**
 * A header normally names the same file twice. If the names differ, both are returned as the path.
 * @param {string} header
 */
function pathOf(header) {
  const names = header.slice("diff --git ".length);
  const middle = (names.length - 1) / 2;
  const [before, after] = [names.slice(0, middle), names.slice(middle + 1)];
  if (before.replace("a/", "b/") !== after) return names;
  return (after.startsWith('"') ? unquote(after) : after).slice("b/".length);
}

/**
 * Git quotes an unusual name as C does, with its bytes in octal.
 * @param {string} quoted
 */
function unquote(quoted) {
  return quoted.slice(1, -1).replace(/(?:\\(?:[0-7]{3}|.))+/g, (run) => {
    const bytes = [...run.matchAll(/\\([0-7]{3}|.)/g)].map(
      ([, code = ""]) => ESCAPES[code] ?? Number.parseInt(code, 8),
    );
    return new TextDecoder("utf-8", { ignoreBOM: true }).decode(Uint8Array.from(bytes));
  });
}

/** @param {string[]} header */
function tagsOf(header) {
  /** @param {string} start */
  const line = (start) => header.find((candidate) => candidate.startsWith(start));
  const mode = (line("new file mode ") ?? line("new mode ") ?? line("index "))?.split(" ").at(-1);
  return [
    line("new file mode ") && "New",
    line("deleted file mode ") && "Deleted",
    line("new mode ") && "Mode changed",
    MODES[mode ?? ""],
    line(BINARY) && "Binary",
  ].filter((tag) => tag !== undefined);
}
