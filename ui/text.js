// A message's text, sources and flags, as cards and History both show them.

/** @import { Flag } from "./types.js" */
import { button, el, idOf } from "./dom.js";
import { inlineText, Revealer } from "./reveal.js";

/** Long text is cut into blocks of about this length, so the browser lays out only those on screen. */
const BLOCK_LENGTH = 4000;

/** @type {Record<Flag["kind"], string>} */
const FLAG_TITLES = {
  secret: "May involve a secret",
  change: "Asks for a change",
  takeover: "May try to steer your agent",
};

/**
 * @param {string} caption
 * @param {string} text
 */
export function textBlock(caption, text) {
  const revealer = new Revealer();
  const blocks = splitIntoBlocks(text).map((block) => el("div", {}, revealer.reveal(block)));
  const size = `${plural(text.split("\n").length, "line")}, ${plural([...text].length, "character")}`;
  return frame(caption, el("div", { class: "prose" }, ...blocks), size, revealer.hiddenCount);
}

/** @param {string[]} sources */
export function sourceList(sources) {
  if (sources.length === 0) return null;
  const revealer = new Revealer();
  // Sources are never links: following one would tell whoever wrote it that it was read.
  const list = el(
    "ul",
    { class: "sources" },
    ...sources.map((source) => el("li", {}, revealer.reveal(source))),
  );
  return frame("Sources", list, plural(sources.length, "source"), revealer.hiddenCount);
}

/** @param {Flag[]} flags */
export function flagList(flags) {
  if (flags.length === 0) return null;
  const lines = flags.map(({ kind, reason }) =>
    el("li", {}, el("strong", {}, `${FLAG_TITLES[kind]}. `), inlineText(reason)),
  );
  return el("ul", { class: "flags" }, ...lines);
}

/**
 * A box of limited height that says so when it holds more, since scroll bars are often hidden.
 * @param {string} caption
 * @param {HTMLElement} content
 * @param {string} size
 * @param {number} hiddenCount
 */
function frame(caption, content, size, hiddenCount) {
  const box = el("div", { class: "text-box" }, content);
  const summary = el("span");
  const toggle = button("", () => setExpanded(!box.classList.contains("expanded")), "quiet");
  const more = el("div", { class: "text-more", hidden: true }, summary, toggle);
  toggle.setAttribute("aria-controls", idOf(box));

  /** @param {boolean} expanded */
  function setExpanded(expanded) {
    box.classList.toggle("expanded", expanded);
    summary.textContent = expanded ? `Showing all ${size}.` : `More than fits: ${size}.`;
    toggle.textContent = expanded ? "Show less" : "Show all";
    toggle.setAttribute("aria-expanded", String(expanded));
    if (!expanded && toggle.isConnected) toggle.scrollIntoView({ block: "nearest" });
  }
  setExpanded(false);

  new ResizeObserver(() => {
    const overflows = box.scrollHeight > box.clientHeight;
    more.hidden = !overflows && !box.classList.contains("expanded");
    // The keyboard can scroll only what it can focus.
    box.tabIndex = overflows ? 0 : -1;
  }).observe(content);

  return el(
    "figure",
    { class: "text" },
    el("figcaption", {}, caption),
    el("div", { class: "text-frame" }, box, more),
    hiddenCount > 0 &&
      el(
        "p",
        { class: "hint" },
        `Contains ${plural(hiddenCount, "invisible character")}, marked in the text.`,
      ),
  );
}

/**
 * Cuts after a line where it can, else after a word, and never inside a character.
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

/**
 * @param {number} count
 * @param {string} noun
 */
function plural(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}
