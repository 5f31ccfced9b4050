// One line of History, which opens to the full exchange.

/** @import { HistoryDetail, HistoryItem, Part, RequestState } from "./types.js" */
import { deny, get } from "./api.js";
import { attempts } from "./attempt.js";
import { button, el, fill, setText } from "./dom.js";
import { inlineText } from "./reveal.js";
import { flagList, sourceList, textBlock } from "./text.js";
import { exactTime, relativeTime } from "./time.js";

/** @type {Record<RequestState, {label: string, tone: "good" | "waiting" | "bad" | "neutral"}>} */
const STATES = {
  queued: { label: "Queued", tone: "waiting" },
  waiting_for_you: { label: "Waiting for you", tone: "waiting" },
  waiting_for_them: { label: "Waiting for them", tone: "waiting" },
  delivered: { label: "Delivered", tone: "waiting" },
  done: { label: "Done", tone: "good" },
  denied: { label: "Denied", tone: "neutral" },
  expired: { label: "Expired", tone: "neutral" },
  cancelled: { label: "Cancelled", tone: "neutral" },
  failed: { label: "Failed", tone: "bad" },
};

/**
 * @param {HistoryItem} first
 * @returns {Part<HistoryItem>}
 */
export function historyRow(first) {
  const { problem, run } = attempts();
  const summary = el("summary");
  const message = el("p");
  const exchange = exchangeView(first.id, problem);
  const stop = button(first.direction === "incoming" ? "Decline" : "Cancel", () =>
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

  /** @param {HistoryItem} item */
  function update(item) {
    const snapshot = JSON.stringify(item);
    if (snapshot === shown) return;
    shown = snapshot;
    const { label, tone } = STATES[item.state];
    fill(
      summary,
      el("span", { class: "history-title" }, inlineText(titleOf(item))),
      el(
        "span",
        { class: "history-tags" },
        item.flagged && el("span", { class: "tag bad" }, "Flagged"),
        el("span", { class: `tag ${tone}` }, label),
      ),
      el("span", { class: "history-preview" }, inlineText(item.preview ?? item.message)),
      relativeTime(item.created),
    );
    fill(
      message,
      inlineText(item.message),
      el("span", { class: "hint" }, `Last update ${exactTime(item.updated)}`),
    );
    actions.hidden = !item.open;
    if (details.open) exchange.load();
  }

  return { element: el("li", {}, details), update };
}

/**
 * The full text, fetched only when the row is open: it can be hundreds of kilobytes.
 * @param {string} id
 * @param {HTMLElement} problem
 */
function exchangeView(id, problem) {
  const element = el("div", { class: "stack" });
  let shown = "";
  let latestCall = 0;

  async function load() {
    const call = ++latestCall;
    try {
      /** @type {HistoryDetail} */
      const { flags, question, answer, sources } = await get(`/api/history/${encodeURIComponent(id)}`);
      // Rebuilding equal text would lose the reader's place in it.
      const snapshot = JSON.stringify([flags, question, answer, sources]);
      if (call !== latestCall || snapshot === shown) return;
      shown = snapshot;
      fill(
        element,
        flagList(flags),
        question !== null && textBlock("Question", question),
        answer !== null && textBlock("Answer", answer),
        sourceList(sources),
      );
    } catch (error) {
      setText(problem, error instanceof Error ? error.message : String(error));
    }
  }

  return { element, load };
}

/** @param {HistoryItem} item */
function titleOf({ kind, direction, peer }) {
  const incoming = direction === "incoming";
  if (kind === "question") return incoming ? `Question from ${peer}` : `Question to ${peer}`;
  if (kind === "unpairing") return incoming ? `${peer} unpaired from you` : `You unpaired ${peer}`;
  return `Pairing with ${peer}`;
}
