// The card for an action that the guard holds. The agent is waiting, and does exactly this on approval.

import { cardFrame } from "../inbox/card.js";
import { el, fact } from "../shared/dom.js";
import { fileName } from "../shared/file-list.js";
/** @import { Card, HeldAction } from "../shared/types.js" */
import { describeDuration } from "../shared/format.js";
import { inlineText } from "../shared/hidden-characters.js";
import { contextBlock, textBlock, wholeText } from "../shared/text.js";
import { excerptMarks, findingList, reasoningBlock } from "./findings.js";
import { timelineAddress } from "./timeline.js";

/**
 * @param {Card} card
 * @param {HeldAction} held
 */
export function actionCard(card, held) {
  const { tool, action, cwd, findings = [], reasoning, client, woken, conversation } = held;
  const title = woken
    ? `The guard stopped your agent, at work for ${card.peer}`
    : "The guard stopped an agent on this computer";
  const frame = cardFrame(card, "Held action", title);
  const caption = el("span", {}, "The exact action (", inlineText(tool), ")");
  const exact = wholeText(caption, action, excerptMarks(action, findings));
  exact.classList.add("exact");
  const patience = describeDuration((card.expires - card.created) / 1000);
  return frame.complete(
    exact,
    contentBlock(held),
    el(
      "dl",
      { class: "facts" },
      ...fact("Folder", fileName(cwd)),
      ...fact(
        "Agent",
        inlineText(client),
        woken ? ", woken by Drawbridge · " : ", not woken by Drawbridge · ",
        el("a", { href: timelineAddress(conversation) }, "What it did before"),
      ),
    ),
    findingList(findings, action),
    contextBlock(`What ${card.peer}’s agent asked for`, woken ? card.question : null),
    reasoningBlock(reasoning),
    ...frame.approval(
      `Your touch releases this one action, once. Left alone, the card expires after ${patience}, which denies it.`,
    ),
  );
}

/** @param {HeldAction} held */
function contentBlock({ detail, findings = [] }) {
  if (!detail) return null;
  const block = textBlock("What it would write", detail, excerptMarks(detail, findings));
  block.classList.add("exact");
  return block;
}
