// What an agent asked for: a path, a search pattern and a reason, any of which may be missing.

import { textBlock } from "./text.js";

/** @import { AskedView, MarkedText } from "./types.js" */

/**
 * @param {AskedView | null} asked
 * @param {string} author Such as "your agent".
 */
export function fileRequestBlocks(asked, author) {
  if (asked === null) return [];
  return [
    markedBlock(`Path, asked for by ${author}`, asked.path, "monospace"),
    markedBlock(`Search pattern, written by ${author}`, asked.pattern, "monospace"),
    markedBlock(`Reason, written by ${author}`, asked.reason),
  ].filter((block) => block !== null);
}

/**
 * @param {MarkedText | null} note
 * @param {string} author
 */
export function noteBlock(note, author) {
  return markedBlock(`Note, written by ${author}`, note);
}

/**
 * @param {string} caption
 * @param {MarkedText | null} marked
 * @param {"monospace"} [variant]
 */
function markedBlock(caption, marked, variant) {
  if (!marked?.text) return null;
  const block = textBlock(caption, marked.text, marked.marks);
  if (variant) block.classList.add(variant);
  return block;
}
