// Colours code. The node says only where the tokens are, so the text is always the page's own.

import { post } from "./api.js";
import { el, setChildren } from "./dom.js";

/** @import { HighlightReply } from "./types.js" */

/** @typedef {{text: string, element: HTMLElement | null}} Line One with no element only gives context. */

/** More than this at once stays uncoloured. */
const MAX_CHARACTERS = 150_000;

/**
 * @param {string} language Its name, or a file extension.
 * @param {Line[][]} fragments The lines of each follow one another in the source.
 */
export async function highlight(language, fragments) {
  const texts = fragments.map((lines) => lines.map(({ text }) => `${text}\n`).join(""));
  const length = texts.reduce((sum, text) => sum + text.length, 0);
  if (length === 0 || length > MAX_CHARACTERS) return;
  /** @type {HighlightReply | null} */
  const reply = await post("/api/highlight", { language, fragments: texts }).catch(() => null);
  for (const [index, tokens] of (reply?.tokens ?? []).entries()) paint(fragments[index] ?? [], tokens);
}

/**
 * @param {Line[]} lines
 * @param {HighlightReply["tokens"][number]} tokens
 */
function paint(lines, tokens) {
  let offset = 0;
  let next = 0;
  for (const { text, element } of lines) {
    const parts = [];
    let position = 0;
    for (let token = tokens[next]; token && token.start <= offset + text.length; token = tokens[++next]) {
      const start = Math.max(token.start - offset, position);
      const coloured = text.slice(start, token.end - offset);
      parts.push(text.slice(position, start), el("span", { class: `token-${token.kind}` }, coloured));
      position = start + coloured.length;
      // It goes on in the next line.
      if (token.end > offset + text.length + 1) break;
    }
    // A line that shows markers for invisible characters keeps them, and stays uncoloured.
    if (element?.textContent === text) setChildren(element, ...parts, text.slice(position));
    offset += text.length + 1;
  }
}
