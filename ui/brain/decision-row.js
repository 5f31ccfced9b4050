// One decision in the Brain view: who has it, and what the person can do with it.

import { actionRunner } from "../shared/action-runner.js";
import { postForMessage } from "../shared/api.js";
import { button, el, idOf, setChildren, setText } from "../shared/dom.js";
import { hasDraft } from "../shared/drafts.js";
import { formatList } from "../shared/format.js";
import { preventMisclicks } from "../shared/live-list.js";
import { touch } from "../shared/passkey.js";
import { hiddenCharactersNote } from "../shared/text.js";
import { decisionParts } from "./decision.js";
import { decisionEditor, draftKeyOf } from "./decision-editor.js";

/** @import { Component, DecisionView } from "../shared/types.js" */

/**
 * @param {DecisionView} first
 * @param {(isEditing: boolean) => void} onEditing
 * @returns {Component<{decision: DecisionView, peersWithCopy: string[]}>}
 */
export function decisionRow(first, onEditing) {
  const { id } = first;
  const { problem, run } = actionRunner();
  let shown = first;
  /** @type {ReturnType<typeof decisionEditor> | null} */
  let editor = null;

  const heading = el("h2", { class: "user-text" });
  const tag = el("span");
  const body = el("div");
  const sharingNote = el("p", { class: "hint" });
  const share = button("Share", () => run(() => touch({ type: "share_decision", id, digest: shown.digest })));
  const unshare = button("Unshare", () => run(() => postForMessage("/api/brain/unshare", { id })));
  const edit = button("Edit", startEditing);
  const remove = button("Delete", () => setConfirming(true));
  const actions = el("div", { class: "actions" }, share, unshare, edit, remove);
  const editorSlot = el("div", { class: "stack" });

  const warning = el("p", {}, "This deletes the decision here and from every copy. It cannot be undone.");
  const keep = button("Keep it", () => setConfirming(false));
  keep.setAttribute("aria-describedby", idOf(warning));
  const confirm = () => run(() => postForMessage("/api/brain/delete", { id }));
  const confirmation = el(
    "div",
    { class: "confirmation", hidden: true },
    warning,
    el("div", { class: "actions" }, button("Delete permanently", confirm, "danger"), keep),
  );

  const element = el(
    "article",
    { class: "panel own-decision", "aria-labelledby": idOf(heading) },
    el("header", {}, heading, tag),
    body,
    el("div", { class: "action-row" }, sharingNote, actions),
    editorSlot,
    confirmation,
    problem,
  );

  /** @param {boolean} confirming */
  function setConfirming(confirming) {
    preventMisclicks(() => {
      confirmation.hidden = !confirming;
      actions.hidden = confirming;
    });
    (confirming ? keep : remove).focus();
  }

  function startEditing() {
    setEditor(decisionEditor(shown, () => setEditor(null)));
  }

  /** @param {typeof editor} next */
  function setEditor(next) {
    editor = next;
    setChildren(problem);
    setChildren(editorSlot, editor?.element ?? null);
    actions.hidden = body.hidden = editor !== null;
    (editor ?? edit).focus();
    onEditing(editor !== null);
  }

  /** @param {{decision: DecisionView, peersWithCopy: string[]}} value */
  function update({ decision, peersWithCopy }) {
    if (decision.digest !== shown.digest || !body.hasChildNodes()) {
      const parts = decisionParts(decision);
      setChildren(heading, ...parts.heading);
      setChildren(body, parts.facts, hiddenCharactersNote(parts.hiddenCount));
    }
    shown = decision;
    const { label, tone, text } = describeSharing(decision, peersWithCopy);
    tag.className = `tag ${tone}`;
    setText(tag, label);
    setText(sharingNote, text);

    const isPrivate = decision.sharing === "private";
    const focused = document.activeElement;
    share.hidden = decision.holds_secret || !(isPrivate || decision.waits_for.length > 0);
    unshare.hidden = isPrivate;
    // Do not focus the opposite button, because a second Enter there would undo the first.
    if ([share, unshare].some((control) => control === focused && control.hidden))
      edit.focus({ preventScroll: true });
    if (editor?.trackSaved(decision)) body.hidden = false;
  }

  if (hasDraft(draftKeyOf(shown))) startEditing();

  return { element, update };
}

/**
 * @param {DecisionView} decision
 * @param {string[]} peersWithCopy
 */
function describeSharing(decision, peersWithCopy) {
  const { sharing, holds_secret, was_shared, copied_to, on_its_way_to, not_withdrawn_from, waits_for } =
    decision;
  /** @param {...(string | false)} parts */
  const sentences = (...parts) => parts.filter(Boolean).join(" ");
  const pendingDeletion =
    not_withdrawn_from.length > 0 &&
    `A copy may still be on ${formatList(not_withdrawn_from)}. Its deletion is not confirmed yet.`;
  if (holds_secret) {
    const text =
      "This decision seems to contain a secret. It will not leave this computer until you remove the secret.";
    return { label: "Contains a secret", tone: "bad", text: sentences(text, pendingDeletion) };
  }
  if (sharing === "private") {
    const text = sentences(
      pendingDeletion || "No other computer can find it.",
      was_shared && "A computer that found it while it was shared still has that search result.",
      peersWithCopy.length > 0 && `Sharing copies it to ${formatList(peersWithCopy)}.`,
    );
    return { label: "Private", tone: pendingDeletion ? "waiting" : "neutral", text };
  }
  const hasNoCopy = copied_to.length + on_its_way_to.length === 0 && !pendingDeletion;
  const copies = sentences(
    copied_to.length > 0 && `Copied to ${formatList(copied_to)}.`,
    on_its_way_to.length > 0 && `Not yet confirmed by ${formatList(on_its_way_to)}.`,
    pendingDeletion,
    hasNoCopy && "No computer keeps a copy.",
  );
  if (waits_for.length > 0) {
    const text = `${copies} It reaches ${formatList(waits_for)} once you share it.`;
    return { label: "Waiting for you", tone: "waiting", text };
  }
  const label = sharing === "by_agent" ? "Shared by your agent" : "Shared";
  const text = sentences(
    copies,
    hasNoCopy && "The Brain rule for each computer decides whether that computer can search for it.",
  );
  return { label, tone: "good", text };
}
