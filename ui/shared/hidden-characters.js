// Makes visible the characters that an agent would read but a person would not see.

import { el } from "./dom.js";

/**
 * After this many marks in one text, the rest are written as plain text, which is much cheaper than elements.
 */
const MAX_MARK_ELEMENTS = 2000;

// Tag characters mirror ASCII at this offset, so a run of them can spell out a whole hidden message.
const TAG_OFFSET = 0xe0000;
const TAG_RUN = String.raw`[\u{e0020}-\u{e007e}]+`;
// Besides Unicode's own classes: the typographic spaces, the blank Braille cell and the object placeholder.
const INVISIBLE = String.raw`[\p{Cc}\p{Cf}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}\u2000-\u200a\u2800\ufffc]`;
const HIDDEN_RUN = new RegExp(String.raw`${TAG_RUN}|(?![\n\t])(${INVISIBLE})\1*`, "gu");
const HIDDEN_RUN_IN_LINE = new RegExp(String.raw`${TAG_RUN}|(${INVISIBLE})\1*`, "gu");

/** @type {Record<string, string>} */
const NAMES = {
  "U+0000": "null",
  "U+0008": "backspace",
  "U+0009": "tab",
  "U+000A": "line break",
  "U+000D": "carriage return",
  "U+001B": "escape",
  "U+00AD": "soft hyphen",
  "U+061C": "Arabic letter mark",
  "U+200B": "zero-width space",
  "U+200C": "zero-width non-joiner",
  "U+200D": "zero-width joiner",
  "U+200E": "left-to-right mark",
  "U+200F": "right-to-left mark",
  "U+2028": "line separator",
  "U+2029": "paragraph separator",
  "U+202A": "left-to-right embedding",
  "U+202B": "right-to-left embedding",
  "U+202C": "end of direction change",
  "U+202D": "left-to-right override",
  "U+202E": "right-to-left override",
  "U+2060": "word joiner",
  "U+2066": "left-to-right isolate",
  "U+2067": "right-to-left isolate",
  "U+2068": "direction isolate",
  "U+2069": "end of isolate",
  "U+FE0E": "text style selector",
  "U+FE0F": "emoji style selector",
  "U+FEFF": "zero-width no-break space",
};

/** Replaces hidden characters with marks, across all the pieces of one text. */
export class HiddenCharacterRevealer {
  /** How many hidden characters have been found so far. */
  hiddenCount = 0;
  #elementsLeft = MAX_MARK_ELEMENTS;
  #hiddenRun;

  /** With `oneLine`, tabs and line breaks are marked too, so that one name cannot look like two. */
  constructor({ oneLine = false } = {}) {
    this.#hiddenRun = oneLine ? HIDDEN_RUN_IN_LINE : HIDDEN_RUN;
  }

  /** @param {string} text */
  reveal(text) {
    const fragment = document.createDocumentFragment();
    let plain = "";
    let position = 0;
    for (const { 0: run, 1: repeated, index } of text.matchAll(this.#hiddenRun)) {
      plain += text.slice(position, index);
      position = index + run.length;
      const { label, name, count } = repeated ? describeRepeat(repeated, run) : describeTags(run);
      this.hiddenCount += count;
      if (this.#elementsLeft === 0) {
        plain += `[${label}]`;
        continue;
      }
      this.#elementsLeft -= 1;
      fragment.append(plain, el("mark", { title: name }, label));
      plain = "";
    }
    fragment.append(plain + text.slice(position));
    return fragment;
  }
}

/**
 * A short text from outside the page, isolated so that it cannot reorder the words around it.
 * @param {string} text
 */
export function inlineText(text) {
  return el("bdi", {}, new HiddenCharacterRevealer().reveal(text));
}

/**
 * @param {string} character
 * @param {string} run
 */
function describeRepeat(character, run) {
  const code = `U+${codePoint(character).toString(16).toUpperCase().padStart(4, "0")}`;
  const count = run.length / character.length;
  return { label: count > 1 ? `${code} ×${count}` : code, name: NAMES[code] ?? "invisible character", count };
}

/** @param {string} run */
function describeTags(run) {
  const letters = Array.from(run, (tag) => String.fromCodePoint(codePoint(tag) - TAG_OFFSET));
  return { label: `hidden: ${letters.join("")}`, name: "invisible tag characters", count: letters.length };
}

/** @param {string} character */
function codePoint(character) {
  return character.codePointAt(0) ?? 0;
}
