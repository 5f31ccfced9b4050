// The checklist's last step: a question that the person sends from the page, and its answer.

import { actionRunner } from "../shared/action-runner.js";
import { get, post } from "../shared/api.js";
import { el, field, form, renderOnChange } from "../shared/dom.js";
import { markdownBlock } from "../shared/markdown.js";
import { signChallenge } from "../shared/passkey.js";
import { checkedSourceList } from "../shared/source-checks.js";
import { step, TITLES } from "./steps.js";

/** @import { HistoryDetail, HistoryRow, StateReply } from "../shared/types.js" */

/** @typedef {{peer: string, project: string | null}} Recipient */

const SENT_KEY = "drawbridge-test-question";
const QUESTION = "What is your project for? Answer in two sentences.";

/** @param {() => void} onSent */
export function testQuestionStep(onSent) {
  const { problem, run } = actionRunner();
  const recipient = el("select");
  const text = el("input", { type: "text", value: QUESTION, required: true, autocomplete: "off" });
  const questionForm = form(
    () => run(send),
    el("div", { class: "test-question" }, field("Who to ask", recipient), field("What to ask", text)),
    el("div", { class: "actions" }, el("button", { class: "primary" }, "Send the test question")),
    problem,
  );
  const answer = el("div", { class: "stack", "aria-live": "polite" });
  const row = step(TITLES.question, questionForm);
  row.element.append(answer);
  /** @type {HistoryRow[]} */
  let history = [];
  /** @type {HistoryDetail | null} */
  let answered = null;

  const sent = () => history.find(({ id }) => id === localStorage.getItem(SENT_KEY));

  const showRecipients = renderOnChange(recipient, (/** @type {Recipient[]} */ recipients) =>
    recipients.map((each) => {
      const value = JSON.stringify(each);
      const label = each.project === null ? each.peer : `${each.peer}, about ${each.project}`;
      return el("option", { value, selected: value === recipient.value }, label);
    }),
  );
  const showAnswer = renderOnChange(answer, (/** @type {HistoryDetail | null} */ details) =>
    details?.answer
      ? [
          markdownBlock(`Answer from ${details.peer}`, details.answer),
          checkedSourceList(details.sources, details.source_checks, `${details.peer}’s computer`),
        ]
      : [],
  );

  async function send() {
    /** @type {{id: string, challenge: Parameters<typeof signChallenge>[0] | null}} */
    const { id, challenge } = await post("/api/question/start", {
      ...JSON.parse(recipient.value),
      text: text.value,
    });
    localStorage.setItem(SENT_KEY, id);
    if (challenge) await signChallenge(challenge);
    onSent();
  }

  return {
    element: row.element,
    wasSent: () => sent() !== undefined,
    isAnswered: () => answered !== null,

    /** @param {HistoryRow[]} items The newest page of History. */
    async follow(items) {
      history = items;
      const question = sent();
      if (question?.state !== "done" || answered) return;
      answered = await get(`/api/history/${question.id}`);
      // The person asked, so the answer is no news for their agent.
      await post("/api/seen", { id: question.id });
    },

    /** @param {StateReply} state */
    update({ peers }) {
      showRecipients(
        peers.flatMap(({ name: peer, projects }) =>
          (projects.length > 0 ? projects.map(({ name }) => name) : [null]).map((project) => ({
            peer,
            project,
          })),
        ),
      );
      showAnswer(answered);
      const question = sent();
      const isPaired = peers.length > 0;
      const before = isPaired
        ? "Ask from here, to see that it all works."
        : "Once you are paired, you can ask from here.";
      row.update({
        isDone: answered !== null,
        text: answered
          ? "It works. Restart your own agent, and from now on tell it what to ask."
          : (question?.message ?? before),
        showsControls: isPaired && !answered && !question?.open,
      });
    },
  };
}
