// One conversation's actions, oldest first, and then those that wait on a card.

import { get } from "../shared/api.js";
import { button, el, setText } from "../shared/dom.js";
import { fileName } from "../shared/file-list.js";
import { plural } from "../shared/format.js";
import { HiddenCharacterRevealer, inlineText } from "../shared/hidden-characters.js";
import { liveList } from "../shared/live-list.js";
import { textBlock } from "../shared/text.js";
import { clockTime, dayOf } from "../shared/time.js";
import { reviewBlock } from "./code-review.js";
import { excerptMarks, findingList, reasoningBlock } from "./findings.js";

/** @import { CardView, Conversation, HeldAction } from "../shared/types.js" */
/** @import { HoldOutcome, LedgerEntry, LedgerReply, Verdict } from "../shared/types.js" */

/** @typedef {{key: string, entry: LedgerEntry}} Step */
/** @typedef {CardView & {action: HeldAction}} HoldCard */

/** How many more actions "Show earlier actions" asks for. */
const LOAD_MORE_COUNT = 200;
/** More than a closed row has room for. */
const PREVIEW_LENGTH = 200;

/** @type {Record<Verdict, [label: string, tone: string]>} */
const VERDICTS = {
  allow: ["Allowed", "good"],
  warn: ["Warned", ""],
  hold: ["Held", "waiting"],
  deny: ["Denied", "bad"],
};

/** @type {Record<HoldOutcome, string>} */
const OUTCOMES = {
  asked: "Passed to the agent client’s own permission prompt",
  released: "You approved it",
  refused: "You denied it",
  expired: "Denied, because the card expired",
  withdrawn: "The agent stopped waiting",
  no_card: "Denied, because no card could be created",
};

/** @param {string} conversation */
export function timelineUrl(conversation) {
  return `#/guard/${encodeURIComponent(conversation)}`;
}

/**
 * @param {string} id
 * @param {() => void} reload Must call `load`.
 */
export function timeline(id, reload) {
  const onlyNotable = el("input", { type: "checkbox" });
  const count = el("p", { class: "hint" });
  const earlier = button("Show earlier actions", () => {
    wantsEarlier = true;
    reload();
  });
  const rows = liveList(el("ol", { class: "steps", "aria-label": "Actions" }), {
    key: (/** @type {Step & {day: string}} */ { key }) => key,
    create({ entry }) {
      const date = el("p", { class: "day" });
      return { element: el("li", {}, date, entryRow(entry, woken)), update: ({ day }) => setText(date, day) };
    },
  });
  const waiting = liveList(el("ol", { class: "steps", "aria-label": "Waiting" }), {
    key: (/** @type {HoldCard} */ card) => card.id,
    create: (card) => ({ element: el("li", {}, waitingRow(card)) }),
  });
  const element = el(
    "div",
    { class: "stack timeline" },
    el(
      "div",
      { class: "timeline-bar" },
      el(
        "label",
        { class: "checkbox-label" },
        onlyNotable,
        "Hide actions that were allowed with no findings",
      ),
      count,
    ),
    earlier,
    el("div", {}, rows.element, waiting.element),
  );
  earlier.hidden = true;
  onlyNotable.addEventListener("change", show);

  /** @type {Step[]} */
  let steps = [];
  let loadedStamp = "";
  let wantsEarlier = false;
  let woken = false;

  /** @type {(offset: number) => Promise<LedgerReply>} */
  const fetchPage = (offset) => get(`/api/guard/${encodeURIComponent(id)}?offset=${offset}`);

  /**
   * Each new action shifts the pages, so they are read from the newest back to the oldest action that is
   * shown.
   * @param {Conversation} conversation Entries are reloaded only when this summary changes, because the
   *   ledger can be long.
   */
  async function load(conversation) {
    const stamp = JSON.stringify(conversation);
    ({ woken } = conversation);
    const further = wantsEarlier ? LOAD_MORE_COUNT : 0;
    if (stamp === loadedStamp && further === 0) return;

    let page = await fetchPage(0);
    const entries = [...page.entries];
    const oldest = steps[0] && JSON.stringify(steps[0].entry);
    let wanted = oldest ? Infinity : entries.length;
    for (;;) {
      const index = page.entries.findLastIndex((entry) => JSON.stringify(entry) === oldest);
      if (index >= 0) wanted = entries.length - page.entries.length + index + 1 + further;
      if (entries.length >= wanted || page.next_offset === null) break;
      page = await fetchPage(page.next_offset);
      entries.push(...page.entries);
    }

    loadedStamp = stamp;
    if (further > 0) wantsEarlier = false;
    steps = withKeys(entries.slice(0, wanted).reverse());
    const complete = page.next_offset === null && entries.length <= wanted;
    if (complete && document.activeElement === earlier) onlyNotable.focus({ preventScroll: true });
    earlier.hidden = complete;
    show();
  }

  function show() {
    const shown = onlyNotable.checked ? steps.filter(({ entry }) => isNotable(entry)) : steps;
    const days = shown.map(({ entry }) => dayOf(entry.at));
    rows.update(
      shown.map((step, at) => ({ ...step, day: days[at] === days[at - 1] ? "" : (days[at] ?? "") })),
    );
    const loaded = `${earlier.hidden ? "" : "the latest "}${plural(steps.length, "action")}`;
    const part = onlyNotable.checked ? `${shown.length.toLocaleString("en")} of ` : "";
    setText(count, steps.length === 0 ? "" : `Showing ${part}${loaded}`);
  }

  return { element, load, showWaiting: waiting.update };
}

/**
 * Gives each entry a unique key. Entries have no ids, and parallel tool calls can produce identical ones.
 * @param {LedgerEntry[]} entries
 * @returns {Step[]}
 */
function withKeys(entries) {
  /** @type {Map<string, number>} */
  const repeats = new Map();
  return entries.map((entry) => {
    const text = JSON.stringify(entry);
    const repeat = repeats.get(text) ?? 0;
    repeats.set(text, repeat + 1);
    return { key: `${repeat} ${text}`, entry };
  });
}

/**
 * An action that was allowed because of its proofs or an exception has findings, so it counts as notable.
 * @param {LedgerEntry} entry
 */
function isNotable(entry) {
  return entry.verdict !== "allow" || rulesOf(entry).length > 0 || !!entry.removed?.length;
}

/**
 * The code gate's rule only sums up the findings of its review, which are shown instead.
 * @param {Pick<LedgerEntry, "findings" | "code">} judged
 */
function rulesOf({ findings = [], code }) {
  return code?.findings.length ? findings.filter(({ rule }) => rule !== "code.gate") : findings;
}

/**
 * @param {LedgerEntry} entry
 * @param {boolean} woken
 */
function entryRow(entry, woken) {
  if (!isNotable(entry)) return collapsedRow(entry, woken);
  const [label, tone] = labelOf(entry);
  return stepFrame(
    entry.at,
    entry.verdict,
    el(
      "div",
      { class: "stack" },
      el(
        "p",
        { class: "verdict" },
        el("span", { class: `tag ${tone}` }, label),
        !!entry.outcome && el("strong", {}, OUTCOMES[entry.outcome]),
        !!entry.written && el("strong", {}, "Checked after the write, so the file is on disk"),
      ),
      ...actionDetails(entry, woken),
      ...(entry.removed ?? []).map((file) =>
        el("p", { class: "hint" }, "Only a snapshot can bring back ", fileName(file), "."),
      ),
    ),
  );
}

/**
 * A hold is labelled by how it ended, unless only the agent client knows that.
 * @param {LedgerEntry} entry
 * @returns {[label: string, tone: string]}
 */
function labelOf({ verdict, outcome }) {
  if (!outcome || outcome === "asked") return VERDICTS[verdict];
  return outcome === "released" ? ["Held, then approved", "good"] : ["Held, then denied", "bad"];
}

/**
 * A one-line row. Its details are built only when it is opened.
 * @param {LedgerEntry} entry
 * @param {boolean} woken
 */
function collapsedRow(entry, woken) {
  const preview = new HiddenCharacterRevealer({ oneLine: true }).reveal(
    entry.action.slice(0, PREVIEW_LENGTH),
  );
  const details = el(
    "details",
    {},
    el("summary", {}, el("span", { class: "tool" }, inlineText(entry.tool)), " ", el("code", {}, preview)),
  );
  const open = () => details.append(el("div", { class: "stack" }, ...actionDetails(entry, woken)));
  details.addEventListener("toggle", open, { once: true });
  return stepFrame(entry.at, "quiet", details);
}

/** @param {HoldCard} card */
function waitingRow({ created, action }) {
  return stepFrame(
    created,
    "hold",
    el(
      "div",
      { class: "stack" },
      el(
        "p",
        { class: "verdict" },
        el("span", { class: "tag waiting" }, "Waiting for you"),
        el("a", { href: "#/inbox" }, "Decide in the Inbox"),
      ),
      ...actionDetails(action, action.woken),
    ),
  );
}

/**
 * @param {Omit<LedgerEntry, "at" | "verdict">} judged
 * @param {boolean} woken
 */
function actionDetails(judged, woken) {
  const { tool, action, cwd, code, reasoning } = judged;
  const findings = rulesOf(judged);
  const caption = el("span", {}, inlineText(tool), !!cwd && " in ", !!cwd && fileName(cwd));
  const block = textBlock(caption, action, excerptMarks(action, findings));
  block.classList.add("exact-action");
  return [
    block,
    findingList(findings, action),
    code ? reviewBlock(code, { woken }) : null,
    reasoningBlock(reasoning),
  ];
}

/**
 * @param {number} at
 * @param {Verdict | "quiet"} variant
 * @param {HTMLElement} body
 */
function stepFrame(at, variant, body) {
  return el(
    "div",
    { class: "step", "data-variant": variant },
    el("span", { class: "clock" }, clockTime(at)),
    body,
  );
}
