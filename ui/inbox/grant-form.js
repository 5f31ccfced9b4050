// The form on a question's card that creates a grant, and lists the waiting cards that it can take in.

import { choice, el, form, setChildren } from "../shared/dom.js";
import { plural } from "../shared/format.js";
import { grantTerms } from "../shared/grant-terms.js";
import { preventMisclicks } from "../shared/live-list.js";
import { readState } from "../shared/state.js";
import { contextBlock, sourceList, textBlock } from "../shared/text.js";

/** @import { Action, CardView } from "../shared/types.js" */

/** With the grant's own card, this is the node's limit for one touch. */
const MAX_TAKEN_IN = 99;

/**
 * @param {CardView} card
 * @param {(action: Action) => Promise<void> | void} decide
 */
export function grantForm(card, decide) {
  const { id, digest, peer, grant } = card;
  const terms = grantTerms();
  const effect =
    grant === "theirs"
      ? `${peer}’s questions reach your agent, and its answers go back, without a card.`
      : `Your agent’s questions go to ${peer} without a card.`;
  const takesIn = el("input", { type: "checkbox" });
  const list = el("div", { class: "stack waiting-cards" });
  /** @type {CardView[]} It changes only when `refresh` is called, so the touch covers what was read. */
  let listed = [];

  async function refresh() {
    // Without an answer nothing is listed, and so nothing is taken in.
    const state = await readState().catch(() => null);
    const waiting = (state?.cards ?? []).filter((other) => fitsGrant(other, card)).slice(0, MAX_TAKEN_IN);
    if (digestsOf(waiting) === digestsOf(listed)) return;
    listed = waiting;
    takesIn.checked = false;
    const label = `Also approve the ${listed.length === 1 ? "waiting card" : plural(listed.length, "waiting card")} below`;
    const option = choice(label, takesIn, "Each is approved as it came, and each question counts.");
    preventMisclicks(() => setChildren(list, ...(listed.length > 0 ? [option, ...listed.map(entry)] : [])));
  }

  async function submit() {
    const waiting = takesIn.checked ? listed.map(({ id, digest }) => ({ id, digest })) : [];
    await decide({ type: "grant", id, digest, ...terms.readForm(), waiting });
    // If the form is still there, the touch failed, perhaps because a listed card has gone.
    if (element.isConnected) await refresh();
  }

  const element = form(
    submit,
    el(
      "p",
      {},
      `${effect} This question counts as the first. You must still approve files, tasks and anything flagged.`,
    ),
    list,
    el(
      "div",
      { class: "grant-terms" },
      ...terms.fields,
      el("div", { class: "actions" }, el("button", { class: "primary" }, "Allow")),
    ),
    el("p", { class: "hint" }, "Creating this grant needs your passkey. You can revoke it under Computers."),
  );
  element.addEventListener("opened", refresh);
  return element;
}

/**
 * @param {CardView} other
 * @param {CardView} card The one that the grant is made from.
 */
function fitsGrant(other, { id, peer, grant }) {
  const isAnswer = other.kind === "send_answer" && other.flags.length === 0;
  return (
    other.id !== id && other.peer === peer && (other.grant === grant || (isAnswer && grant === "theirs"))
  );
}

/** @param {CardView[]} cards */
function digestsOf(cards) {
  return cards.map(({ digest }) => digest).join();
}

/** @param {CardView} card */
function entry({ kind, peer, text, question, sources }) {
  const what = kind === "send_answer" ? "Waiting answer" : "Waiting question";
  return el(
    "div",
    { class: "stack" },
    contextBlock("In reply to", question),
    textBlock(`${what} ${kind === "question" ? "from" : "for"} ${peer}`, text ?? ""),
    sourceList(sources),
  );
}
