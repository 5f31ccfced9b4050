// One decision in the Brain view: who has it, and what the person can do with it.

import { attempts } from "../shared/action-runner.js";
import { postForMessage } from "../shared/api.js";
import { button, el, fill, idOf, setText } from "../shared/dom.js";
/** @import { OwnDecision, Part } from "../shared/types.js" */
import { listOf } from "../shared/format.js";
import { steadily } from "../shared/live-list.js";
import { touch } from "../shared/passkey.js";
import { hiddenRemark } from "../shared/text.js";
import { decisionParts } from "./decision.js";
import { decisionEditor } from "./decision-editor.js";

/**
 * @param {OwnDecision} first
 * @param {(isEditing: boolean) => void} onEditing
 * @returns {Part<{decision: OwnDecision, keepers: string[]}>}
 */
export function brainRow(first, onEditing) {
  const { id } = first;
  const { problem, run } = attempts();
  let shown = first;
  /** @type {ReturnType<typeof decisionEditor> | null} */
  let editor = null;

  const heading = el("h2", { class: "written" });
  const tag = el("span");
  const body = el("div");
  const standing = el("p", { class: "hint" });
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
    el("div", { class: "actions" }, button("Delete for good", confirm, "danger"), keep),
  );

  const element = el(
    "article",
    { class: "panel own-decision", "aria-labelledby": idOf(heading) },
    el("header", {}, heading, tag),
    body,
    el("div", { class: "decision" }, standing, actions),
    editorSlot,
    confirmation,
    problem,
  );

  /** @param {boolean} confirming */
  function setConfirming(confirming) {
    steadily(() => {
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
    fill(problem);
    fill(editorSlot, editor?.element ?? null);
    actions.hidden = body.hidden = editor !== null;
    (editor ?? edit).focus();
    onEditing(editor !== null);
  }

  /** @param {{decision: OwnDecision, keepers: string[]}} value */
  function update({ decision, keepers }) {
    if (decision.digest !== shown.digest || !body.hasChildNodes()) {
      const parts = decisionParts(decision);
      fill(heading, ...parts.heading);
      fill(body, parts.facts, hiddenRemark(parts.hiddenCount));
    }
    shown = decision;
    const { label, tone, text } = standingOf(decision, keepers);
    tag.className = `tag ${tone}`;
    setText(tag, label);
    setText(standing, text);

    const isPrivate = decision.sharing === "private";
    const focused = document.activeElement;
    share.hidden = decision.holds_secret || !(isPrivate || decision.waits_for.length > 0);
    unshare.hidden = isPrivate;
    // Not to the opposite button, where a second Enter would undo the first.
    if ([share, unshare].some((it) => it === focused && it.hidden)) edit.focus({ preventScroll: true });
    if (editor?.follow(decision)) body.hidden = false;
  }

  return { element, update };
}

/**
 * @param {OwnDecision} decision
 * @param {string[]} keepers
 */
function standingOf(decision, keepers) {
  const { sharing, holds_secret, was_shared, copied_to, on_its_way_to, not_withdrawn_from, waits_for } =
    decision;
  /** @param {...(string | false)} parts */
  const sentences = (...parts) => parts.filter(Boolean).join(" ");
  const lingering =
    not_withdrawn_from.length > 0 &&
    `It may still be on ${listOf(not_withdrawn_from)}, which has not confirmed dropping it.`;
  if (holds_secret) {
    const text = "It seems to hold a secret, so it never leaves this computer until you edit that out.";
    return { label: "Holds a secret", tone: "bad", text: sentences(text, lingering) };
  }
  if (sharing === "private") {
    const text = sentences(
      lingering || "No other computer can find it.",
      was_shared && "One that found it while it was shared keeps that result.",
      keepers.length > 0 && `Sharing copies it to ${listOf(keepers)}.`,
    );
    return { label: "Private", tone: lingering ? "waiting" : "neutral", text };
  }
  const hasNoCopy = copied_to.length + on_its_way_to.length === 0 && !lingering;
  const copies = sentences(
    copied_to.length > 0 && `Copied to ${listOf(copied_to)}.`,
    on_its_way_to.length > 0 && `Not yet confirmed by ${listOf(on_its_way_to)}.`,
    lingering,
    hasNoCopy && "No computer keeps a copy.",
  );
  if (waits_for.length > 0) {
    const text = `${copies} It reaches ${listOf(waits_for)} once you share it.`;
    return { label: "Waiting for you", tone: "waiting", text };
  }
  const label = sharing === "by_agent" ? "Shared by your agent" : "Shared";
  const text = sentences(copies, hasNoCopy && "Each one’s Brain rule says if it may search.");
  return { label, tone: "good", text };
}
