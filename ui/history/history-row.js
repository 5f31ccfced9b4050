// One line of History, which opens to the full exchange.

import { UNDO_MS, undoDiscardButton } from "../inbox/undo-discard.js";
import { actionRunner } from "../shared/action-runner.js";
import { deny } from "../shared/api.js";
import { button, el, renderOnChange, setText } from "../shared/dom.js";
import { inlineText } from "../shared/hidden-characters.js";
import { requestMessage } from "../shared/inline-code.js";
import { splitAddress } from "../shared/relay.js";
import { exactTime, relativeTime } from "../shared/time.js";
import { requestDetails } from "./request-details.js";

/** @import { Component, HistoryRow, RequestState } from "../shared/types.js" */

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

/** @type {HistoryRow["kind"][]} */
const WAKING_KINDS = ["question", "task", "file"];

const NOUNS = {
  question: "Question",
  task: "Task",
  file: "File request",
  offer: "File offer",
  listing: "Listing request",
};

/**
 * @param {HistoryRow} first
 * @returns {Component<HistoryRow>}
 */
export function historyRow(first) {
  const { problem, run } = actionRunner();
  const tags = el("span", { class: "history-tags" });
  const preview = el("span", { class: "history-preview" });
  const title = el("span", { class: "history-title" });
  const summary = el("summary", {}, title, tags, preview, relativeTime(first.created));
  const sentence = el("span");
  const lastUpdate = el("span", { class: "hint" });
  const message = el("p", {}, sentence, lastUpdate);
  const requestView = requestDetails(first);
  const stop = button("", () =>
    run(() => {
      // Move the focus first, because the button is hidden once the request is closed.
      summary.focus();
      return deny(first.id);
    }),
  );
  const undo = first.kind === "patch" && undoDiscardButton(first.id);
  const actions = el("div", { class: "actions" }, stop, undo);
  const body = el(
    "div",
    { class: "history-body" },
    requestView.element,
    el("div", { class: "action-row" }, message, actions),
    problem,
  );
  const details = el("details", { "data-request": first.id }, summary, body);
  details.addEventListener("toggle", () => details.open && requestView.load());
  let shown = "";

  // Each part is rebuilt only when its own value changes, so a transfer's progress does not clear selected
  // text.
  const asText = (/** @type {string} */ text) => [inlineText(text)];
  const showTitle = renderOnChange(title, asText);
  const showPreview = renderOnChange(preview, asText);
  const showSentence = renderOnChange(sentence, requestMessage);
  const showTags = renderOnChange(
    tags,
    (/** @type {Pick<HistoryRow, "flagged" | "state">} */ { flagged, state }) => [
      first.is_follow_up && el("span", { class: "tag" }, "Follow-up"),
      flagged && el("span", { class: "tag bad" }, "Flagged"),
      el(
        "span",
        { class: `tag ${STATES[state].tone}` },
        (first.kind === "patch" && PATCH_STATES[state]) || STATES[state].label,
      ),
    ],
  );

  /** @param {HistoryRow} item */
  function update(item) {
    const snapshot = JSON.stringify(item);
    // A run's output and a task's patch can change while the row's own data stays the same.
    if (details.open && (WAKING_KINDS.includes(item.kind) || snapshot !== shown)) requestView.load();
    if (snapshot === shown) return;
    shown = snapshot;
    showTitle(titleOf(item));
    showTags({ flagged: item.flagged, state: item.state });
    showPreview(previewOf(item));
    showSentence({ state: item.state, message: item.message });
    setText(lastUpdate, `Last update ${exactTime(item.updated)}`);
    setText(stop, stopLabel(item));
    const canUndo = !!undo && item.state === "denied" && Date.now() < item.updated + UNDO_MS;
    if (undo) undo.hidden = !canUndo;
    stop.hidden = !item.open;
    actions.hidden = !item.open && !canUndo;
  }

  return { element: el("li", {}, details), update };
}

/** @param {HistoryRow} item */
function stopLabel({ kind, direction, state }) {
  if (kind === "patch") return "Discard";
  if (direction === "outgoing" || state === "needs_input") return "Cancel";
  if (state !== "working") return "Deny";
  return kind === "question" || kind === "task" ? "Stop" : "Cancel";
}

/** @param {Pick<HistoryRow, "kind" | "preview" | "message">} item */
export function previewOf({ kind, preview, message }) {
  if (preview === null) return message;
  // A relay's key would fill the line.
  return kind === "relay" ? splitAddress(preview).host : preview;
}

/** @param {Pick<HistoryRow, "kind" | "direction" | "peer">} item */
export function titleOf({ kind, direction, peer }) {
  const incoming = direction === "incoming";
  if (kind === "unpairing") return incoming ? `${peer} unpaired from you` : `You unpaired ${peer}`;
  if (kind === "pairing") return `Pairing with ${peer}`;
  if (kind === "patch") return `Patch from ${peer}’s task`;
  if (kind === "relay") return "Change of relay";
  if (kind === "brain") return incoming ? `Search of your brain by ${peer}` : `Search of ${peer}’s brain`;
  return `${NOUNS[kind]} ${incoming ? "from" : "to"} ${peer}`;
}
