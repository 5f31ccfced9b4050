// What waits for the person's own agent: requests in its inbox, tasks' questions, and unread outcomes.

import { previewOf, titleOf } from "../history/history-row.js";
import { requestDetails } from "../history/request-details.js";
import { actionRunner } from "../shared/action-runner.js";
import { post } from "../shared/api.js";
import { button, el, renderOnChange } from "../shared/dom.js";
import { hasDraft, keepDraft } from "../shared/drafts.js";
import { inlineText } from "../shared/hidden-characters.js";
import { liveList } from "../shared/live-list.js";
import { relativeTime } from "../shared/time.js";
import { replyForm } from "./reply-form.js";

/** @import { AgentItemView, Component, RequestState } from "../shared/types.js" */

const PREVIEW_LENGTH = 160;
/** @type {Partial<Record<RequestState, string>>} */
const OUTCOMES = {
  done: "Done",
  denied: "Denied",
  expired: "Expired",
  cancelled: "Cancelled",
  failed: "Failed",
};

/** @returns {Component<AgentItemView[]>} */
export function agentItemList() {
  const { problem, run } = actionRunner();
  const rows = liveList(el("ul", { class: "history" }), {
    key: ({ id, direction, peer }) => `${direction} ${id} ${peer}`,
    create: itemRow,
    appendOnly: true,
  });
  /** @type {string[]} */
  let outcomes = [];
  const markAll = button(
    "Mark all as seen",
    () =>
      run(async () => {
        for (const id of outcomes) await markSeen(id);
      }),
    "quiet",
  );
  const element = el(
    "section",
    { class: "stack agent-items", hidden: true },
    el("h2", {}, "Waiting for your agent"),
    el(
      "div",
      { class: "action-row" },
      el("p", { class: "hint" }, "Tell your agent to check Drawbridge, or open an item yourself."),
      markAll,
    ),
    rows.element,
    problem,
  );

  /** @param {AgentItemView[]} items */
  function update(items) {
    rows.update(items);
    outcomes = items.filter(({ state }) => state in OUTCOMES).map(({ id }) => id);
    markAll.hidden = outcomes.length < 2;
    element.hidden = items.length === 0;
  }

  return { element, update };
}

/**
 * @param {AgentItemView} first
 * @returns {Component<AgentItemView>}
 */
function itemRow(first) {
  const { problem, run } = actionRunner();
  const summary = el("summary");
  const requestView = requestDetails(first);
  const message = el("p");
  const seen = el(
    "div",
    { class: "actions" },
    button("Mark as seen", () => run(() => markSeen(first.id))),
  );
  const replySlot = el("div", { class: "stack" });
  const body = el("div", { class: "history-body" });
  const details = el("details", { "data-request": first.id }, summary, body);
  details.addEventListener("toggle", () => details.open && requestView.load());
  body.append(requestView.element, el("div", { class: "action-row" }, message, seen), replySlot, problem);

  const showSummary = renderOnChange(summary, (/** @type {AgentItemView} */ item) => {
    if (details.open) requestView.load();
    const preview = item.text?.trim().slice(0, PREVIEW_LENGTH) ?? null;
    return [
      el("span", { class: "history-title" }, inlineText(titleOf(item))),
      el("span", { class: "history-tags" }, el("span", { class: "tag waiting" }, labelOf(item))),
      el("span", { class: "history-preview" }, inlineText(previewOf({ ...item, preview }))),
      relativeTime(item.updated),
    ];
  });
  const showMessage = renderOnChange(message, (/** @type {string} */ text) => [inlineText(text)]);
  const showReplyForm = renderOnChange(replySlot, (/** @type {boolean} */ canReply) => [
    canReply && replyForm(first, run),
  ]);

  const draftKey = `reply ${first.id}`;
  showReplyForm(first.can_reply);
  keepDraft(draftKey, body, "textarea");
  details.open = hasDraft(draftKey);

  /** @param {AgentItemView} item */
  function update(item) {
    showSummary(item);
    showMessage(item.message);
    showReplyForm(item.can_reply);
    seen.hidden = !(item.state in OUTCOMES);
  }

  return { element: el("li", {}, details), update };
}

/** @param {AgentItemView} item */
function labelOf({ state, direction }) {
  if (state in OUTCOMES) return `${OUTCOMES[state]}, unread`;
  if (direction === "incoming") return "Unanswered";
  return state === "needs_input" ? "Needs a reply" : "Unread";
}

/** @param {string} id */
async function markSeen(id) {
  await post("/api/seen", { id });
}
