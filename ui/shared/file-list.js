// File names, alone and in lists. A name is untrusted text, whichever computer it is from.

import { el } from "./dom.js";
import { describeSize, plural } from "./format.js";
import { HiddenCharacterRevealer } from "./hidden-characters.js";
import { scrollBox } from "./text.js";
import { exactTime } from "./time.js";

/** @import { Child } from "./dom.js" */
/** @import { Listing } from "./types.js" */

/** @typedef {(path: string) => HTMLElement} ShowName */

/**
 * A path with its folders dimmed. Both parts run left to right, so one name cannot be made to look like
 * another.
 * @param {string} path
 */
export function fileName(path, revealer = new HiddenCharacterRevealer({ oneLine: true })) {
  const nameStart = path.slice(0, -1).lastIndexOf("/") + 1;
  return el(
    "bdi",
    { class: "file-name", dir: "ltr", translate: "no" },
    nameStart > 0 && el("bdi", { class: "folders", dir: "ltr" }, revealer.reveal(path.slice(0, nameStart))),
    revealer.reveal(path.slice(nameStart)),
  );
}

/**
 * A box with a row for each item.
 * @template T
 * @param {string} caption
 * @param {T[]} items
 * @param {(item: T, name: ShowName) => Child[]} cells
 * @param {number} [total] How many there are, if the node sent only some.
 */
export function fileList(caption, items, cells, total = items.length) {
  const revealer = new HiddenCharacterRevealer({ oneLine: true });
  const rows = items.map((item) => el("li", {}, ...cells(item, (path) => fileName(path, revealer))));
  const list = el("ul", { class: "files" }, ...rows);
  const figure = scrollBox(caption, list, plural(items.length, "name"), revealer.hiddenCount);
  if (total > items.length)
    figure.append(
      footnote(`Only ${items.length.toLocaleString("en")} of ${plural(total, "name")} are listed.`),
    );
  return figure;
}

/**
 * The result of listing or searching shared folders.
 * @param {string} caption
 * @param {Listing} listing
 * @param {(path: string, name: HTMLElement) => Child} [control] Builds a control for the end of each row.
 */
export function listingBlock(caption, { entries, more, found }, control) {
  if (entries.length === 0) {
    const outcome = found ? "Nothing was found." : "There is no such folder.";
    return el("figure", {}, el("figcaption", {}, caption), el("p", {}, outcome));
  }
  const figure = fileList(caption, entries, ({ path, size, modified }, showName) => {
    const name = showName(size === null ? `${path}/` : path);
    const amount = size === null ? "Folder" : describeSize(size);
    return [name, detail(exactTime(modified), amount), control?.(path, name) ?? null];
  });
  if (more) figure.append(footnote(`The list was cut off after ${plural(entries.length, "name")}.`));
  return figure;
}

/**
 * The details at the end of a file's row, such as its date and size.
 * @param {...Child} facts
 */
export function detail(...facts) {
  return el("span", { class: "file-detail" }, ...facts.map((fact) => fact && el("span", {}, fact)));
}

/** @param {string} text */
function footnote(text) {
  return el("p", { class: "hint" }, text);
}
