// A card: who asks for what, the exact text, and what approving it does.

import { otherComputerOf } from "../other-computers/card-ids.js";
import { actionRunner } from "../shared/action-runner.js";
import { deny } from "../shared/api.js";
import { button, el, fact, idOf } from "../shared/dom.js";
import { inlineText } from "../shared/hidden-characters.js";
import { command } from "../shared/inline-code.js";
import { touch } from "../shared/passkey.js";
import { checkedSourceList } from "../shared/source-checks.js";
import { announce } from "../shared/status-bar.js";
import { testResult } from "../shared/test-result.js";
import { contextBlock, flagList, sourceList, textBlock } from "../shared/text.js";
import { relativeTime } from "../shared/time.js";
import { cardOptions } from "./card-options.js";
import { requestChoices } from "./request-choices.js";
import { attachmentBlock, threadBlock } from "./request-context.js";
import { TASK_WORDING } from "./task-wording.js";

/** @import { Child } from "../shared/dom.js" */
/** @import { Action, CardChoices, CardView, Component, Mark, MessageKind, StateReply } from "../shared/types.js" */

/** @typedef {{label: string, title: string, caption: string, effect: string}} Wording */
/** @typedef {ReturnType<typeof cardFrame>} CardFrame */

const REMOVAL_HINT =
  "If you remove the secret, each marked part is replaced with “[secret removed]”. Check the rest of " +
  "the text first.";

/** @type {Record<MessageKind, (peer: string) => Wording>} */
const WORDING = {
  ...TASK_WORDING,
  question: (peer) => ({
    label: "Coming in",
    title: `${peer}’s agent has a question for yours`,
    caption: `Question, written by ${peer}’s agent`,
    effect: "Approving lets your agent read this question.",
  }),
  answer: (peer) => ({
    label: "Coming in",
    title: `${peer}’s agent answered your question`,
    caption: `Answer, written by ${peer}’s agent`,
    effect: "Approving lets your agent read this answer.",
  }),
  send_question: (peer) => ({
    label: "Going out",
    title: `Your agent wants to ask ${peer}`,
    caption: "Question, written by your agent",
    effect: `Approving sends this question to ${peer}.`,
  }),
  send_answer: (peer) => ({
    label: "Going out",
    title: `Your agent wants to answer ${peer}`,
    caption: "Answer, written by your agent",
    effect: `Approving sends this answer to ${peer}. Denying tells them only that it was denied.`,
  }),
};

/**
 * @param {CardView} card
 * @param {MessageKind} kind
 * @returns {Component<StateReply>} Updates when the projects or the wake settings change.
 */
export function messageCard(card, kind) {
  const { label, title, caption, effect } = WORDING[kind](card.peer);
  const frame = cardFrame(card, label, title);
  const [textMarks, ...sourceMarks] = card.marks;
  const isIncomingRequest = kind === "question" || kind === "task";
  const choices = isIncomingRequest ? requestChoices(card, frame.setUnchanged) : null;
  const sender = kind.startsWith("send_") ? "this computer" : `${card.peer}’s computer`;
  const attached = card.attachments.length > 0 ? " Attachments are included." : "";
  const element = frame.complete(
    threadBlock(card),
    contextBlock("About the task", card.about_task),
    kind !== "task" &&
      kind !== "send_task" &&
      contextBlock(kind in TASK_WORDING ? "Within the task" : "In reply to", card.question),
    card.text !== null && textBlock(caption, card.text, textMarks),
    kind.endsWith("task_result")
      ? flaggedWork(card.sources, sourceMarks)
      : checkedSourceList(card.sources, card.source_checks, sender, sourceMarks),
    card.tests && testResult(card.tests, `Drawbridge on ${sender}`),
    ...card.attachments.map(({ files, flags }) => files && attachmentBlock(files, flags, card.peer)),
    choices ? choices.element : askedFacts(card),
    ...frame.approval(effect + attached, choices?.readForm),
  );
  return { element, update: (state) => choices?.update(state) };
}

/**
 * What this computer's own question or task names.
 * @param {CardView} card
 */
function askedFacts({ asked_project, base }) {
  const facts = [
    ...(asked_project === null ? [] : fact("Project", inlineText(asked_project))),
    ...(base === null ? [] : fact("Base", command(base))),
  ];
  return facts.length > 0 && el("dl", { class: "facts" }, ...facts);
}

/**
 * Lists only the flagged entries, because a receipt can have hundreds of paths and commands.
 * @param {string[]} entries
 * @param {Mark[][]} marks
 */
function flaggedWork(entries, marks) {
  const flagged = entries.filter((_, index) => marks[index]?.length);
  const theirMarks = marks.filter((own) => own.length > 0);
  return sourceList(flagged, theirMarks, ["Flagged in the receipt’s paths and commands", "line"]);
}

/**
 * What all cards share: the heading, the flags, Deny, and the handling of a decision.
 * @param {CardView} card
 * @param {string} label
 * @param {string} title
 */
export function cardFrame(card, label, title, denyLabel = "Deny") {
  const { problem, run } = actionRunner();
  const flagged = [card, ...card.attachments].some(
    ({ flags, files }) => flags.length > 0 || (files?.flagged_count ?? 0) > 0,
  );
  const computer = otherComputerOf(card.id)?.name;
  const heading = el("h2", {}, computer ? `On ${computer}: ` : null, inlineText(title));
  const element = el(
    "article",
    {
      class: flagged ? "panel card flagged" : "panel card",
      "aria-labelledby": idOf(heading),
      "data-request": card.id,
    },
    el(
      "header",
      {},
      el(
        "p",
        { class: "card-meta" },
        flagged && el("span", { class: "tag bad" }, "Flagged"),
        el("span", { class: "tag", "data-label": label }, label),
        el("span", { class: "when" }, relativeTime(card.created), " · expires ", relativeTime(card.expires)),
      ),
      heading,
    ),
    // A held action shows findings instead, which give the same information with evidence.
    card.kind !== "action" && flagList(card.flags),
  );

  /**
   * Records why the card is about to be removed, and then runs `work`. The new state can arrive before the
   * response, and the Inbox needs the reason by then.
   * @param {"decided" | "replaced"} reason
   * @param {() => Promise<string | void>} work
   */
  function runAndRemove(reason, work) {
    element.dataset.leaving = reason;
    return work().catch((error) => {
      delete element.dataset.leaving;
      throw error;
    });
  }

  /** @param {() => Promise<string>} work */
  const decideBy = (work) =>
    run(() => runAndRemove("decided", async () => announce(await work(), card.kind)));
  /** @param {Action} action */
  const approve = (action) => decideBy(() => touch(action));
  const options = cardOptions(card, flagged, approve, decideBy);

  /**
   * @param {string} effect
   * @param {...(HTMLButtonElement | false)} approveButtons
   */
  function actionRow(effect, ...approveButtons) {
    const denyButton = button(denyLabel, () => run(() => runAndRemove("decided", () => deny(card.id))));
    const actions = el("div", { class: "actions" }, ...approveButtons, denyButton);
    return el("div", { class: "action-row" }, el("p", {}, inlineText(effect)), actions);
  }

  return {
    run,
    approve,
    actionRow,
    setUnchanged: options.setUnchanged,

    /**
     * Runs a call after which another card takes this one's place.
     * @param {() => Promise<void>} call
     */
    whileReplacing: (call) => runAndRemove("replaced", call),

    /**
     * The usual decision: Approve or Deny.
     * @param {string} effect
     * @param {() => CardChoices} [readChoices] If the person can choose anything on the card.
     */
    approval(effect, readChoices) {
      const { id, digest, can_remove_secrets } = card;
      const withoutSecrets = () => approve({ type: "approve_without_secrets", id, digest });
      const asShown = () =>
        approve(
          readChoices
            ? { type: "approve_with_choices", id, digest, choices: readChoices() }
            : { type: "approve", id, digest },
        );
      // On a flagged card, approving is not the suggested choice.
      const variant = flagged ? "danger" : "primary";
      return [
        can_remove_secrets && el("p", { class: "hint" }, REMOVAL_HINT),
        actionRow(
          effect,
          can_remove_secrets && button("Send with the secret removed", withoutSecrets, "primary"),
          button("Approve", asShown, variant),
        ),
      ];
    },

    /** @param {...Child} body */
    complete(...body) {
      const parts = body.filter((part) => part !== null && part !== false);
      element.append(...parts, ...options.elements, problem);
      return element;
    },
  };
}
