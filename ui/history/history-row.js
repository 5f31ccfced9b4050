// One line of History, which opens to the full exchange.

import { attempts } from "../shared/action-runner.js";
/** @import { HistoryItem, Part, RequestState } from "../shared/types.js" */
import { deny } from "../shared/api.js";
import { button, el, filler, setText } from "../shared/dom.js";
import { inlineText } from "../shared/hidden-characters.js";
import { requestSentence } from "../shared/inline-code.js";
import { splitAddress } from "../shared/relay.js";
import { exactTime, relativeTime } from "../shared/time.js";
import { exchangeView } from "./request-details.js";

/** @type {Record<RequestState, {label: string, tone: "good" | "waiting" | "bad" | "neutral"}>} */
const STATES = {
  queued: { label: "Queued", tone: "waiting" },
  waiting_for_you: { label: "Waiting for you", tone: "waiting" },
  waiting_for_them: { label: "Waiting for them", tone: "waiting" },
  delivered: { label: "Delivered", tone: "waiting" },
  working: { label: "In progress", tone: "waiting" },
  needs_input: { label: "Needs a reply", tone: "waiting" },
  done: { label: "Done", tone: "good" },
  denied: { label: "Denied", tone: "neutral" },
  expired: { label: "Expired", tone: "neutral" },
  cancelled: { label: "Cancelled", tone: "neutral" },
  failed: { label: "Failed", tone: "bad" },
};

/** @type {Partial<Record<RequestState, string>>} */
const PATCH_STATES = { done: "Applied", denied: "Discarded" };

/** @type {HistoryItem["kind"][]} */
const WAKING_KINDS = ["question", "task", "file"];

const NOUNS = {
  question: "Question",
  task: "Task",
  file: "File request",
  offer: "File offer",
  listing: "Listing request",
};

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
  const exchange = exchangeView(first);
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
  const details = el("details", { "data-request": first.id }, summary, body);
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
      el(
        "span",
        { class: `tag ${STATES[state].tone}` },
        (first.kind === "patch" && PATCH_STATES[state]) || STATES[state].label,
      ),
    ],
  );

  /** @param {HistoryItem} item */
  function update(item) {
    const snapshot = JSON.stringify(item);
    // A run prints, and a task's patch comes and goes, with no change to the row.
    if (details.open && (WAKING_KINDS.includes(item.kind) || snapshot !== shown)) exchange.load();
    if (snapshot === shown) return;
    shown = snapshot;
    showTitle(titleOf(item));
    showTags({ flagged: item.flagged, state: item.state });
    showPreview(previewOf(item));
    showSentence({ state: item.state, message: item.message });
    setText(lastUpdate, `Last update ${exactTime(item.updated)}`);
    setText(stop, stopLabel(item));
    actions.hidden = !item.open;
  }

  return { element: el("li", {}, details), update };
}

/** @param {HistoryItem} item */
function stopLabel({ kind, direction, state }) {
  if (kind === "patch") return "Discard";
  if (direction === "outgoing" || state === "needs_input") return "Cancel";
  if (state !== "working") return "Decline";
  return kind === "question" || kind === "task" ? "Stop" : "Cancel";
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
  if (kind === "patch") return `Patch from ${peer}’s task`;
  if (kind === "relay") return "Change of relay";
  if (kind === "brain") return incoming ? `Search of your brain by ${peer}` : `Search of ${peer}’s brain`;
  return `${NOUNS[kind]} ${incoming ? "from" : "to"} ${peer}`;
}
