// A message's text, sources and flags, as cards and History both show them.

import { button, el, idOf, setText } from "./dom.js";
import { plural } from "./format.js";
import { HiddenCharacterRevealer, inlineText } from "./hidden-characters.js";

/** @import { Flag, Mark } from "./types.js" */

/** Long text is cut into blocks of about this length, so the browser lays out only those on screen. */
const BLOCK_LENGTH = 4000;
const SHORT_LENGTH = 200;

/** @type {Record<Flag["kind"], string>} */
const FLAG_TITLES = {
  secret: "May involve a secret",
  change: "Asks for a change",
  takeover: "May try to steer your agent",
  caution: "Flagged as a precaution",
};

/**
 * @param {string | Node} caption
 * @param {string} text
 * @param {Mark[]} [marks]
 */
export function textBlock(caption, text, marks = []) {
  const { content, size, hiddenCount } = renderText(text, marks);
  const figure = scrollBox(caption, content, size, hiddenCount);
  figure.classList.toggle("short", isShort(text));
  return figure;
}

/**
 * Like `textBlock`, but at full height, so the person must scroll past the whole text to reach what follows.
 * @param {string | Node} caption
 * @param {string} text
 * @param {Mark[]} marks
 */
export function fullTextBlock(caption, text, marks) {
  const { content, size, hiddenCount } = renderText(text, marks);
  return el(
    "figure",
    { class: "text" },
    el("figcaption", {}, caption, !isShort(text) && `: ${size}`),
    el("div", { class: "text-frame" }, el("div", { class: "text-box expanded" }, content)),
    hiddenCharactersNote(hiddenCount),
  );
}

/**
 * Shows an earlier text that gives context, such as the question that an answer replies to.
 * @param {string} caption
 * @param {string | null} text
 */
export function contextBlock(caption, text) {
  if (text === null) return null;
  const block = textBlock(caption, text);
  block.classList.add("context");
  return block;
}

/**
 * Whether it is one line that can be taken in at a glance.
 * @param {string} text
 */
export function isShort(text) {
  return text.length <= SHORT_LENGTH && !text.includes("\n");
}

/**
 * @param {string} text
 * @param {Mark[]} marks
 */
function renderText(text, marks) {
  const revealer = new HiddenCharacterRevealer();
  let offset = 0;
  const blocks = splitIntoBlocks(text).map((block) => {
    const parts = withMarks(revealer, block, marks, offset);
    offset += block.length;
    return el("div", {}, ...parts);
  });
  return {
    content: el("div", { class: "prose" }, ...blocks),
    size: `${plural(text.split("\n").length, "line")}, ${plural([...text].length, "character")}`,
    hiddenCount: revealer.hiddenCount,
  };
}

/**
 * @param {string[]} sources
 * @param {Mark[][]} [marks]
 * @param {[caption: string, noun: string]} [names] Another caption and noun, for a list that is not of
 *   sources.
 * @param {(HTMLElement | null)[]} [tags] For each line, what to show after it.
 */
export function sourceList(sources, marks = [], [caption, noun] = ["Sources", "source"], tags = []) {
  if (sources.length === 0) return null;
  const revealer = new HiddenCharacterRevealer();
  // Sources are never links, because following one would tell its author that it was read.
  const list = el(
    "ul",
    { class: "sources" },
    ...sources.map((source, index) =>
      el(
        "li",
        {},
        el("span", { class: "source-text" }, ...withMarks(revealer, source, marks[index] ?? [], 0)),
        tags[index] ?? null,
      ),
    ),
  );
  return scrollBox(caption, list, plural(sources.length, noun), revealer.hiddenCount);
}

const RULE_TITLES = new Map([
  ["patch.configuration", "Changes configuration"],
  ["patch.code", "Possibly unsafe code"],
]);

/** @param {Flag[]} flags */
export function flagList(flags) {
  if (flags.length === 0) return null;
  /** @type {Map<string, HTMLElement>} Flags with the same title share a line. */
  const lines = new Map();
  for (const { kind, rule, reason } of flags) {
    const title = RULE_TITLES.get(rule) ?? FLAG_TITLES[kind];
    const line = lines.get(title) ?? el("li", {}, el("strong", {}, `${title}.`));
    line.append(" ", inlineText(reason), " ", el("code", { class: "rule" }, rule));
    lines.set(title, line);
  }
  return el("ul", { class: "flags" }, ...lines.values());
}

/**
 * A box of limited height. It says when some content is out of view, because scroll bars are often hidden.
 * @param {string | Node} caption
 * @param {HTMLElement} content
 * @param {string | (() => string)} size A function, if the content grows.
 * @param {number} hiddenCount
 */
export function scrollBox(caption, content, size, hiddenCount) {
  const box = el("div", { class: "text-box" }, content);
  const summary = el("span");
  const toggle = button("", () => setExpanded(!box.classList.contains("expanded")), "quiet");
  const more = el("div", { class: "text-more", hidden: true }, summary, nextMarkButton(content), toggle);
  toggle.setAttribute("aria-controls", idOf(box));

  function showSize() {
    const amount = typeof size === "string" ? size : size();
    setText(
      summary,
      box.classList.contains("expanded")
        ? `Showing all ${amount}.`
        : `Only part of this is visible (${amount} in total).`,
    );
  }

  /** @param {boolean} expanded */
  function setExpanded(expanded) {
    box.classList.toggle("expanded", expanded);
    showSize();
    toggle.textContent = expanded ? "Show less" : "Show all";
    toggle.setAttribute("aria-expanded", String(expanded));
    if (!expanded && toggle.isConnected) toggle.scrollIntoView({ block: "nearest" });
  }
  setExpanded(false);

  new ResizeObserver(() => {
    showSize();
    const overflow = box.scrollHeight - box.clientHeight;
    const hidesText = overflow > Number.parseFloat(getComputedStyle(box).paddingBottom);
    more.hidden = !hidesText && !box.classList.contains("expanded");
    // The keyboard can scroll only what it can focus.
    box.tabIndex = overflow > 0 ? 0 : -1;
  }).observe(content);

  return el(
    "figure",
    { class: "text" },
    el("figcaption", {}, caption),
    el("div", { class: "text-frame" }, box, more),
    hiddenCharactersNote(hiddenCount),
  );
}

/** @param {number} count */
export function hiddenCharactersNote(count) {
  if (count === 0) return null;
  return el("p", { class: "hint" }, `Contains ${plural(count, "invisible character")}, marked in the text.`);
}

/**
 * @param {HiddenCharacterRevealer} revealer
 * @param {string} part
 * @param {Mark[]} marks In order, and counted in the whole text.
 * @param {number} offset Where the part starts in that text.
 */
export function withMarks(revealer, part, marks, offset) {
  const nodes = [];
  let position = 0;
  for (const [from, to] of marks.filter(([start, end]) => start < offset + part.length && end > offset)) {
    const [start, end] = [Math.max(from - offset, 0), to - offset];
    nodes.push(revealer.reveal(part.slice(position, start)));
    nodes.push(el("mark", { class: "flagged-span" }, revealer.reveal(part.slice(start, end))));
    position = end;
  }
  return [...nodes, revealer.reveal(part.slice(position))];
}

/**
 * A button that scrolls to the next flagged part, which can be far out of view in a long text.
 * @param {HTMLElement} content
 */
function nextMarkButton(content) {
  const marks = content.querySelectorAll("mark.flagged-span");
  let next = 0;
  const show = () => marks[next++ % marks.length]?.scrollIntoView({ block: "center" });
  return (
    marks.length > 0 && button(marks.length > 1 ? "Next flagged part" : "Go to flagged part", show, "quiet")
  );
}

/**
 * Splits after a line if possible, otherwise after a word, and never inside a character.
 * @param {string} text
 */
function splitIntoBlocks(text) {
  const blocks = [];
  let rest = text;
  while (rest.length > BLOCK_LENGTH) {
    const head = rest.slice(0, BLOCK_LENGTH).replace(/[\ud800-\udbff]$/, "");
    const length = head.lastIndexOf("\n") + 1 || head.lastIndexOf(" ") + 1 || head.length;
    blocks.push(rest.slice(0, length));
    rest = rest.slice(length);
  }
  return [...blocks, rest];
}
