// One line of History, which opens to the full exchange.

/** @import { Exchange, HistoryItem, Part, RequestState } from "./types.js" */
import { deny, get } from "./api.js";
import { askedBlocks, noteBlock } from "./asked.js";
import { attempts } from "./attempt.js";
import { requestSentence } from "./diagnosis.js";
import { button, el, filler, setText } from "./dom.js";
import { listingBlock } from "./file-list.js";
import { landedBlocks } from "./landed.js";
import { overviewBlocks } from "./overview.js";
import { splitAddress } from "./relay.js";
import { inlineText } from "./reveal.js";
import { flagList, sourceList, textBlock } from "./text.js";
import { exactTime, relativeTime } from "./time.js";

/** @type {Record<RequestState, {label: string, tone: "good" | "waiting" | "bad" | "neutral"}>} */
const STATES = {
  queued: { label: "Queued", tone: "waiting" },
  waiting_for_you: { label: "Waiting for you", tone: "waiting" },
  waiting_for_them: { label: "Waiting for them", tone: "waiting" },
  delivered: { label: "Delivered", tone: "waiting" },
  working: { label: "In progress", tone: "waiting" },
  done: { label: "Done", tone: "good" },
  denied: { label: "Denied", tone: "neutral" },
  expired: { label: "Expired", tone: "neutral" },
  cancelled: { label: "Cancelled", tone: "neutral" },
  failed: { label: "Failed", tone: "bad" },
};

const NOUNS = { question: "Question", file: "File request", offer: "File offer", listing: "Listing request" };

/**
 * @param {HistoryItem} first
 * @returns {Part<HistoryItem>}
 */
export function historyRow(first) {
  const { problem, run } = attempts();
  const tags = el("span", { class: "history-tags" });
  const preview = el("span", { class: "history-preview" });
  const title = el("span", { class: "history-title" });
  const summary = el("summary", {}, title, tags, preview, relativeTime(first.created));
  const sentence = el("span");
  const lastUpdate = el("span", { class: "hint" });
  const message = el("p", {}, sentence, lastUpdate);
  const exchange = exchangeView(first, problem);
  const stop = button("", () =>
    run(() => {
      // The button goes once the request is closed.
      summary.focus();
      return deny(first.id);
    }),
  );
  const actions = el("div", { class: "actions" }, stop);
  const body = el(
    "div",
    { class: "history-body" },
    exchange.element,
    el("div", { class: "decision" }, message, actions),
    problem,
  );
  const details = el("details", {}, summary, body);
  details.addEventListener("toggle", () => details.open && exchange.load());
  let shown = "";

  // Each part follows its own value, so that news of a transfer leaves a selection in the others alone.
  const asText = (/** @type {string} */ text) => [inlineText(text)];
  const showTitle = filler(title, asText);
  const showPreview = filler(preview, asText);
  const showSentence = filler(sentence, requestSentence);
  const showTags = filler(
    tags,
    (/** @type {Pick<HistoryItem, "flagged" | "state">} */ { flagged, state }) => [
      flagged && el("span", { class: "tag bad" }, "Flagged"),
      el("span", { class: `tag ${STATES[state].tone}` }, STATES[state].label),
    ],
  );

  /** @param {HistoryItem} item */
  function update(item) {
    const snapshot = JSON.stringify(item);
    if (snapshot === shown) return;
    shown = snapshot;
    showTitle(titleOf(item));
    showTags({ flagged: item.flagged, state: item.state });
    showPreview(previewOf(item));
    showSentence({ state: item.state, message: item.message });
    setText(lastUpdate, `Last update ${exactTime(item.updated)}`);
    setText(stop, item.direction === "incoming" && item.state !== "working" ? "Decline" : "Cancel");
    actions.hidden = !item.open;
    if (details.open) exchange.load();
  }

  return { element: el("li", {}, details), update };
}

/**
 * The full text, fetched only when the row is open: it can be hundreds of kilobytes.
 * @param {HistoryItem} item
 * @param {HTMLElement} problem
 */
function exchangeView({ id, kind, direction, peer }, problem) {
  const element = el("div", { class: "stack" });
  const [asker, answerer] =
    direction === "incoming" ? [`${peer}’s agent`, "your agent"] : ["your agent", `${peer}’s agent`];
  // Rebuilding equal text would lose the reader's place in it.
  const show = filler(element, (/** @type {Exchange} */ exchange) => [
    flagList(exchange.flags),
    exchange.question !== null &&
      textBlock(kind === "relay" ? "Relay asked for" : "Question", exchange.question),
    ...askedBlocks(exchange.asked, asker),
    exchange.answer !== null && textBlock("Answer", exchange.answer),
    sourceList(exchange.sources),
    noteBlock(exchange.note, kind === "offer" ? asker : answerer),
    ...(exchange.files ? overviewBlocks(exchange.files, peer) : []),
    exchange.listing && listingBlock("Names", exchange.listing),
    ...(exchange.landed ? landedBlocks(exchange.landed) : []),
  ]);
  let latestCall = 0;

  async function load() {
    const call = ++latestCall;
    try {
      /** @type {Exchange} */
      const { flags, question, answer, sources, asked, note, files, listing, landed } = await get(
        `/api/history/${encodeURIComponent(id)}`,
      );
      if (call === latestCall)
        show({ flags, question, answer, sources, asked, note, files, listing, landed });
    } catch (error) {
      setText(problem, error instanceof Error ? error.message : String(error));
    }
  }

  return { element, load };
}

/** @param {HistoryItem} item */
function previewOf({ kind, preview, message }) {
  if (preview === null) return message;
  // A relay's key would fill the line.
  return kind === "relay" ? splitAddress(preview).host : preview;
}

/** @param {HistoryItem} item */
function titleOf({ kind, direction, peer }) {
  const incoming = direction === "incoming";
  if (kind === "unpairing") return incoming ? `${peer} unpaired from you` : `You unpaired ${peer}`;
  if (kind === "pairing") return `Pairing with ${peer}`;
  if (kind === "relay") return "Change of relay";
  return `${NOUNS[kind]} ${incoming ? "from" : "to"} ${peer}`;
}
