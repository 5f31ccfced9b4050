// A card: who wants what, what is risky and what approving does, then the exact text, and then the buttons.

import { otherComputerOf } from "../other-computers/card-ids.js";
import { actionRunner } from "../shared/action-runner.js";
import { deny } from "../shared/api.js";
import { button, el, fact, idOf, setChildren } from "../shared/dom.js";
import { dropDraft, keepDraft } from "../shared/drafts.js";
import { inlineText } from "../shared/hidden-characters.js";
import { command } from "../shared/inline-code.js";
import { markdownBlock } from "../shared/markdown.js";
import { touch } from "../shared/passkey.js";
import { checkedSourceList } from "../shared/source-checks.js";
import { announce, inPlaceOf, revise, watchStatus } from "../shared/status.js";
import { testResult } from "../shared/test-result.js";
import { contextBlock, flagList, sourceList, textBlock } from "../shared/text.js";
import { relativeTime } from "../shared/time.js";
import { cardBody } from "./card-body.js";
import { cardOptions } from "./card-options.js";
import { followRequest } from "./card-result.js";
import { requestChoices } from "./request-choices.js";
import { attachmentBlock, threadBlock } from "./request-context.js";
import { beyondDefaults } from "./run-plan.js";
import { TASK_WORDING } from "./task-wording.js";
import { undoDiscardButton } from "./undo-discard.js";

/** @import { Child } from "../shared/dom.js" */
/** @import { StatusOptions } from "../shared/status.js" */
/** @import { Action, CardChoices, CardView, Component, Mark, MessageKind, StateReply } from "../shared/types.js" */

/** @typedef {{label: string, title: string, caption: string, effect: string}} Wording */
/** @typedef {ReturnType<typeof cardFrame>} CardFrame */

const REMOVAL_HINT =
  "If you remove the secret, each marked part is replaced with “[secret removed]”. Check the rest of " +
  "the text first.";

/** The labels of the cards whose request goes on after it is approved. */
const ONGOING = ["Coming in", "Going out", "Patch"];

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
  const isResult = kind.endsWith("answer") || kind.endsWith("task_result");
  const attached = card.attachments.length > 0 ? " Attachments are included." : "";
  const element = frame.complete(
    choices && beyondDefaults(choices.element),
    threadBlock(card),
    contextBlock("About the task", card.about_task),
    kind !== "task" &&
      kind !== "send_task" &&
      contextBlock(kind in TASK_WORDING ? "Within the task" : "In reply to", card.question),
    card.text !== null && (isResult ? markdownBlock : textBlock)(caption, card.text, textMarks),
    kind.endsWith("task_result")
      ? flaggedWork(card.sources, sourceMarks)
      : checkedSourceList(card.sources, card.source_checks, sender, sourceMarks),
    card.tests && testResult(card.tests, `Drawbridge on ${sender}`),
    ...card.attachments.map(({ files, flags }) => files && attachmentBlock(files, flags, card.peer)),
    choices ? choices.element : askedFacts(card),
    ...frame.approval(effect + attached, { readChoices: choices?.readForm }),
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
 * Tells a card's result from the cards around it, which may have the same heading.
 * @param {CardView} card
 * @param {HTMLElement} heading
 */
function shortTitle({ kind, files, question, text }, heading) {
  const subject = files?.name ?? (kind.endsWith("answer") ? question : null) ?? text ?? "";
  const [, start, more] = /^\s*(.{0,60})(.?)/u.exec(subject) ?? [];
  return `${heading.textContent}${start ? ` · ${start}` : ""}${more ? "…" : ""}`;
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
  const effectLine = el("p", { class: "card-effect" });
  const lead = el(
    "header",
    { class: "card-lead" },
    el(
      "div",
      { class: "card-title" },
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
    effectLine,
  );
  const element = el(
    "article",
    {
      class: flagged ? "panel card flagged" : "panel card",
      "aria-labelledby": idOf(heading),
      "data-request": card.id,
    },
    lead,
  );
  const draftKey = `card ${card.id} ${card.kind}`;
  const actions = el("div", { class: "actions" });
  const ruleIds = button("Show rule ids", toggleRuleIds, "quiet");
  ruleIds.classList.add("rule-id-switch");
  const buttonRow = el("div", { class: "action-row card-buttons" }, actions, ruleIds);
  let isResultShown = () => false;

  function toggleRuleIds() {
    ruleIds.textContent = element.classList.toggle("shows-rule-ids") ? "Hide rule ids" : "Show rule ids";
  }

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

  /**
   * Leaves the result in the card's place.
   * @param {() => Promise<string>} work
   * @param {StatusOptions} extras
   */
  async function decide(work, extras) {
    const place = inPlaceOf(element);
    const result = await work();
    dropDraft(draftKey);
    announce(result, { ...extras, title: shortTitle(card, heading), place });
    isResultShown = watchStatus();
  }

  /** @param {() => Promise<string>} work */
  const decideBy = (work) =>
    run(async () => {
      await runAndRemove("decided", () => decide(work, { topic: card.kind }));
      if (ONGOING.includes(label)) followRequest(card.id, isResultShown);
    });
  /** @param {Action} action */
  const approve = (action) => decideBy(() => touch(action));
  const options = cardOptions(card, flagged, approve, decideBy);

  function denyCard() {
    const undo = card.kind === "patch" && !computer ? undoDiscardButton(card.id) : null;
    return run(() => runAndRemove("decided", () => decide(() => deny(card.id), { control: undo })));
  }

  /** @param {string} effect What approving does. */
  const setEffect = (effect) => setChildren(effectLine, inlineText(effect));

  /**
   * @param {string} effect
   * @param {...(HTMLButtonElement | false)} approveButtons
   */
  function actionRow(effect, ...approveButtons) {
    setEffect(effect);
    setChildren(actions, ...approveButtons, button(denyLabel, denyCard));
    return buttonRow;
  }

  /**
   * Splits a card's parts at its buttons, which a form may hold. Warnings move up into the lead, and what has
   * the class `above-buttons` stays beside them, so that neither can scroll out of view.
   * @param {(Node | string)[]} parts
   * @returns {(Node | string)[]}
   */
  function layOut(parts) {
    const index = parts.findIndex((part) => part instanceof Node && part.contains(buttonRow));
    const [above, holder, below] = [parts.slice(0, index), parts[index], parts.slice(index + 1)];
    if (holder instanceof HTMLFormElement) {
      holder.replaceChildren(...layOut([...above, ...holder.childNodes]));
      return [holder, ...below];
    }
    const elements = above.filter((part) => part instanceof HTMLElement);
    const pinned = elements.filter((part) => part.matches(".above-buttons"));
    const risks = elements.filter((part) => part.matches(":is(.risk-warning, .caution):not(.above-buttons)"));
    effectLine.before(...risks);
    const rest = above.filter((part) => ![...risks, ...pinned].some((placed) => placed === part));
    return [cardBody([lead, ...pinned], rest), ...pinned, ...parts.slice(index)];
  }

  return {
    run,
    approve,
    actionRow,
    setEffect,
    /** @param {string} text Replaces the result of the decision, if that is still shown. */
    reviseResult: (text) => isResultShown() && revise(text),
    setUnchanged: options.setUnchanged,

    /**
     * Runs a call after which another card takes this one's place.
     * @param {() => Promise<string | void>} call It may return a message.
     */
    async whileReplacing(call) {
      const place = inPlaceOf(element);
      const result = await runAndRemove("replaced", call);
      if (typeof result === "string") announce(result, { place });
    },

    /**
     * The usual decision: Approve or Deny.
     * @param {string} effect
     * @param {object} [more]
     * @param {() => CardChoices} [more.readChoices] If the person can choose anything on the card.
     * @param {HTMLButtonElement | false} [more.safer] A choice to suggest instead of approving.
     */
    approval(effect, { readChoices, safer = false } = {}) {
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
          safer,
          button("Approve", asShown, variant),
        ),
      ];
    },

    /** @param {...Child} body */
    complete(...body) {
      const parts = body.filter((part) => part !== null && part !== false);
      const [openers, ...optionPanels] = options.elements;
      if (openers) buttonRow.append(openers);
      element.append(...layOut(parts), ...optionPanels, problem);
      keepDraft(draftKey, element, "textarea");
      return element;
    },
  };
}
