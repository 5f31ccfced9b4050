// What an agent asked for: a path, a search pattern and a reason, any of which may be missing.

/** @import { Asked, Marked } from "./types.js" */
import { textBlock } from "./text.js";

/**
 * @param {Asked | null} asked
 * @param {string} author Such as "your agent".
 */
export function askedBlocks(asked, author) {
  if (asked === null) return [];
  return [
    markedBlock(`Path, asked for by ${author}`, asked.path, "literal"),
    markedBlock(`Search pattern, written by ${author}`, asked.pattern, "literal"),
    markedBlock(`Reason, written by ${author}`, asked.reason),
  ].filter((block) => block !== null);
}

/**
 * @param {Marked | null} note
 * @param {string} author
 */
export function noteBlock(note, author) {
  return markedBlock(`Note, written by ${author}`, note);
}

/**
 * @param {string} caption
 * @param {Marked | null} marked
 * @param {"literal"} [look]
 */
function markedBlock(caption, marked, look) {
  if (!marked?.text) return null;
  const block = textBlock(caption, marked.text, marked.marks);
  if (look) block.classList.add(look);
  return block;
}
