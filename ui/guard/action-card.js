// The card for an action that the guard holds. The agent is waiting, and runs exactly this action if it is
// approved.

import { cardFrame } from "../inbox/card.js";
import { NO_CHOICES } from "../inbox/card-choices.js";
import { button, el, fact } from "../shared/dom.js";
import { fileName } from "../shared/file-list.js";
import { inlineText } from "../shared/hidden-characters.js";
import { contextBlock, fullTextBlock, isShort, textBlock } from "../shared/text.js";
import { excerptMarks, findingList, reasoningBlock } from "./findings.js";
import { timelineUrl } from "./timeline.js";

/** @import { Action, CardView, HeldAction } from "../shared/types.js" */

/**
 * @param {CardView} card
 * @param {HeldAction} held
 */
export function actionCard(card, held) {
  const { tool, action, cwd, findings = [], reasoning, client, woken, conversation } = held;
  const title = woken
    ? `The guard stopped your agent while it was working for ${card.peer}`
    : "The guard stopped an agent on this computer";
  const frame = cardFrame(card, "Held action", title);
  const caption = el("span", {}, "The exact action (", inlineText(tool), ")");
  const exact = fullTextBlock(caption, action, excerptMarks(action, findings));
  exact.classList.add("exact-action");
  const element = frame.complete(
    exact,
    findingList(findings, action),
    contentBlock(held),
    el(
      "dl",
      { class: "facts" },
      ...fact("Folder", fileName(cwd)),
      ...fact(
        "Agent",
        inlineText(client),
        woken ? ", woken by Drawbridge · " : ", not woken by Drawbridge · ",
        el("a", { href: timelineUrl(conversation) }, "What it did before"),
      ),
    ),
    contextBlock(`What ${card.peer}’s agent asked for`, woken ? card.question : null),
    reasoningBlock(reasoning),
    ...frame.approval("Approving allows this action to run once. If the card expires first, it is denied."),
    alwaysAllowRow(card, held, frame.approve),
  );
  // Every word of the action must pass through the window before its buttons do.
  element.classList.toggle("full-height", !isShort(action));
  return element;
}

/**
 * @param {CardView} card
 * @param {HeldAction} held
 * @param {(action: Action) => void} approve
 */
function alwaysAllowRow({ id, digest }, { exceptions = [] }, approve) {
  if (exceptions.length === 0) return null;
  const rules = exceptions.flatMap(({ rule, program, project }, index) => [
    index > 0 && ", and ",
    inlineText(`${rule} by ${program ?? "any program"} in `),
    fileName(project),
  ]);
  const always = () =>
    approve({ type: "approve_with_choices", id, digest, choices: { ...NO_CHOICES, always_allow: true } });
  return el(
    "div",
    { class: "action-row" },
    el("p", { class: "hint" }, "You can also stop the guard from holding ", ...rules, "."),
    el("div", { class: "actions" }, button("Always allow this here", always, "quiet")),
  );
}

/** @param {HeldAction} held */
function contentBlock({ detail, findings = [] }) {
  if (!detail) return null;
  const block = textBlock("What it would write", detail, excerptMarks(detail, findings));
  block.classList.add("exact-action");
  return block;
}
