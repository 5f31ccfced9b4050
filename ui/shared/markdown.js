// An agent's answer, formatted. The node parses the Markdown, and drops nothing but its punctuation.

import { post } from "./api.js";
import { button, el, setText } from "./dom.js";
import { HiddenCharacterRevealer } from "./hidden-characters.js";
import { highlight } from "./highlight.js";
import { preventMisclicks } from "./live-list.js";
import { textBlock } from "./text.js";

/** @import { Mark, MarkdownElement, MarkdownPart, MarkdownReply } from "./types.js" */

/** A longer text is shown as it is. */
const MAX_CHARACTERS = 64_000;
const MAX_HIGHLIGHTED_BLOCKS = 30;

/**
 * There is no element for a link, an image or a real heading, so an answer cannot pass for part of the page.
 * @type {Record<MarkdownElement, keyof HTMLElementTagNameMap>}
 */
const TAGS = {
  paragraph: "p",
  heading: "p",
  quote: "blockquote",
  code: "code",
  code_block: "pre",
  list: "ul",
  numbered_list: "ol",
  item: "li",
  label: "span",
  table: "table",
  header_row: "tr",
  row: "tr",
  cell: "td",
  emphasis: "em",
  strong: "strong",
  rule: "hr",
};

/**
 * Like `textBlock`, with a button that switches between the formatted and the exact text.
 * @param {string} caption
 * @param {string} text
 * @param {Mark[]} [marks] A text with flagged parts is only shown exactly.
 */
export function markdownBlock(caption, text, marks = []) {
  const figure = textBlock(caption, text, marks);
  if (marks.length === 0 && text.length <= MAX_CHARACTERS) format(figure, text);
  return figure;
}

/**
 * @param {HTMLElement} figure
 * @param {string} text
 */
async function format(figure, text) {
  /** @type {MarkdownReply | null} */
  const reply = await post("/api/markdown", { text }).catch(() => null);
  const content = figure.querySelector(".prose");
  if (!reply?.parts || !content) return;
  const exact = [...content.childNodes];
  const formatted = build(reply.parts);
  const toggle = button("", () => show(!formatted.isConnected), "quiet");
  toggle.classList.add("text-switch");

  /** @param {boolean} isFormatted */
  function show(isFormatted) {
    preventMisclicks(() => content?.replaceChildren(...(isFormatted ? [formatted] : exact)));
    setText(toggle, isFormatted ? "Show exact text" : "Show formatted");
  }
  figure.querySelector("figcaption")?.after(toggle);
  show(true);
}

/** @param {MarkdownPart[]} parts */
function build(parts) {
  const revealer = new HiddenCharacterRevealer();
  const root = el("div", { class: "markdown" });
  /** @type {HTMLElement} */
  let parent = root;
  /** @type {Map<HTMLElement, string>} */
  const codeBlocks = new Map();
  for (const part of parts) {
    if (part === "close") {
      parent = parent.parentElement ?? root;
    } else if ("open" in part) {
      const tag = part.open === "cell" && parent.matches(".md-header_row") ? "th" : TAGS[part.open];
      parent = parent.appendChild(el(tag, { class: `md-${part.open}` }));
    } else if (parent.matches("pre")) {
      codeBlocks.set(
        parent.appendChild(el("code", { translate: "no" }, revealer.reveal(part.text))),
        part.text,
      );
    } else {
      parent.append(revealer.reveal(part.text));
    }
  }
  for (const [element, text] of [...codeBlocks].slice(0, MAX_HIGHLIGHTED_BLOCKS)) {
    const [language] = element.previousElementSibling?.textContent?.match(/^\w+/) ?? [];
    if (language) highlight(language, [[{ text, element }]]);
  }
  return root;
}
