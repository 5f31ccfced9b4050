// The cards about files: requests, listings, and a file or folder on its way out or in.

import { otherComputerOf } from "../other-computers/card-ids.js";
import { post } from "../shared/api.js";
import { button, el } from "../shared/dom.js";
import { fileName, listingBlock } from "../shared/file-list.js";
import { fileOrFolder, overviewBlocks } from "../shared/file-overview.js";
import { fileRequestBlocks, noteBlock } from "../shared/file-request.js";
import { plural } from "../shared/format.js";
import { inlineText } from "../shared/hidden-characters.js";
import { touch } from "../shared/passkey.js";
import { cardFrame } from "./card.js";
import { filePicker } from "./file-picker.js";
import { runPlan } from "./run-plan.js";

/** @import { Controls } from "../shared/file-overview.js" */
/** @import { CardFrame } from "./card.js" */
/** @import { CardView, Component, FileKind, FolderChoices, StateReply } from "../shared/types.js" */

/**
 * @typedef {object} Wording
 * @property {boolean} outgoing Whether approving sends something, rather than lets something in.
 * @property {"mine" | "theirs"} asker Whose agent made the request, if there was one.
 * @property {string} title
 * @property {string} effect
 */

/** @type {Record<FileKind, (card: CardView) => Wording>} */
const WORDING = {
  send_file_request: ({ peer }) => ({
    outgoing: true,
    asker: "mine",
    title: `Your agent wants to ask ${peer} for a file`,
    effect: `Approving sends this request to ${peer}, and accepts the file or folder sent in reply.`,
  }),
  send_list_request: ({ peer, asked }) => ({
    outgoing: true,
    asker: "mine",
    title: `Your agent wants to ${asked?.pattern ? "search" : "list"} ${peer}’s shared folders`,
    effect: `Approving sends this request to ${peer}.`,
  }),
  file_request: ({ peer }) => ({
    outgoing: false,
    asker: "theirs",
    title: `${peer}’s agent asks for something that is not in your shared folders`,
    effect: "Approving lets your agent read this request and offer a file in answer.",
  }),
  send_listing: ({ peer, asked }) => ({
    outgoing: true,
    asker: "theirs",
    title: `${peer}’s agent asks to ${asked?.pattern ? "search" : "list"} your shared folders`,
    effect: `Approving sends these names, sizes and dates to ${peer}. It sends no file contents.`,
  }),
  listing: ({ peer }) => ({
    outgoing: false,
    asker: "mine",
    title: `${peer} sent the list of files that your agent asked for`,
    effect: "Approving lets your agent read these names.",
  }),
  send_files: ({ peer, asked, files }) => ({
    outgoing: true,
    asker: "theirs",
    title: asked
      ? `Send ${peer} this ${fileOrFolder(files)}, in answer to their request?`
      : `Your agent wants to send ${peer} a ${fileOrFolder(files)}`,
    effect:
      files?.is_folder && files.flagged_count > 0
        ? `Approving sends this folder to ${peer}, including ${plural(files.flagged_count, "flagged file")}.`
        : `Approving sends this ${fileOrFolder(files)} to ${peer}.`,
  }),
  send_fault: ({ peer }) => ({
    outgoing: true,
    asker: "theirs",
    title: `${peer}’s agent asks for something that cannot be sent`,
    effect:
      `Approving tells ${peer} the reason, which reveals that the path exists. ` +
      "Denying tells them only that it was denied.",
  }),
  files: ({ peer, asked, files }) => ({
    outgoing: false,
    asker: "mine",
    title: asked
      ? `${peer} answered your agent’s request with a ${fileOrFolder(files)}`
      : `${peer} offers a ${fileOrFolder(files)} that you did not ask for`,
    effect: `Approving stores it in received/${peer}/ and lets your agent see it. Nothing has been downloaded yet.`,
  }),
};

/**
 * @param {CardView["kind"]} kind
 * @returns {kind is FileKind}
 */
export function isFileKind(kind) {
  return kind in WORDING;
}

/**
 * @param {CardView} card
 * @param {FileKind} kind
 * @returns {Component<StateReply>} Updates when the wake settings change.
 */
export function fileCard(card, kind) {
  const { outgoing, asker, title, effect } = WORDING[kind](card);
  const frame = cardFrame(card, outgoing ? "Going out" : "Coming in", title);
  const agents = { mine: "your agent", theirs: `${card.peer}’s agent` };
  const plan = runPlan(card);
  const { leaveOutFlagged = false, ...revision } = revisionControls(card, frame);
  const controls = { ...revision, ...findingControls(card, frame), isFolded: true };
  const element = frame.complete(
    ...fileRequestBlocks(card.asked, agents[asker]),
    noteBlock(card.note, outgoing ? agents.mine : agents.theirs),
    ...(card.files ? overviewBlocks(card.files, card.peer, controls) : []),
    card.unsendable &&
      el("p", { class: "caution" }, fileName(card.unsendable.path), ": ", inlineText(card.unsendable.cause)),
    card.listing && listingBlock("Names", card.listing),
    card.can_pick && filePicker(card.id, card.peer, frame.whileReplacing),
    plan.element,
    ...frame.approval(effect, { safer: leaveOutFlagged }),
  );
  element.classList.add("file-card");
  return { element, update: plan.update };
}

/**
 * @param {CardView} card
 * @param {CardFrame} frame
 * @returns {Controls}
 */
function findingControls({ id, digest, files, harmless_for }, frame) {
  if (!harmless_for) return {};

  /**
   * @param {string} label
   * @param {string[]} findings
   * @param {"quiet"} [variant]
   */
  function markHarmless(label, findings, variant) {
    const call = () => touch({ type: "mark_harmless", id, digest, findings });
    return button(label, () => frame.run(() => frame.whileReplacing(call)), variant);
  }

  const listed = files?.flagged.flatMap((file) => file.findings ?? []) ?? [];
  const ids = listed.flatMap((finding) => finding.id ?? []);
  const hint = `What you mark as harmless is not flagged again in ${harmless_for}, unless it changes.`;
  return {
    forFinding: (finding) => finding.id !== null && markHarmless("Mark as harmless", [finding.id], "quiet"),
    flagged: el(
      "div",
      { class: "stack" },
      buttonRow(ids.length > 1 && markHarmless(`Mark all ${ids.length} as harmless`, ids)),
      ids.length > 0 && el("p", { class: "hint" }, inlineText(hint)),
    ),
  };
}

/**
 * Buttons that ask the node to prepare the folder again, including or leaving out some files.
 * @param {CardView} card
 * @param {CardFrame} frame
 * @returns {Controls & {leaveOutFlagged?: HTMLButtonElement | false}}
 */
function revisionControls({ id, files, choices }, frame) {
  if (!files?.is_folder || !choices) return {};

  /**
   * @param {string} label
   * @param {Partial<FolderChoices>} change
   * @param {"primary" | "quiet"} [variant]
   */
  function revise(label, change, variant) {
    const other = otherComputerOf(id);
    const path = other ? `${other.api}/revise/${other.id}` : "/api/files/revise";
    const call = () => post(path, { id, ...choices, ...change }).then(() => {});
    return button(label, () => frame.run(() => frame.whileReplacing(call)), variant);
  }

  const { leave_out_flagged, include_ignored, include_history, leave_out = [] } = choices;
  return {
    forFile: ({ path }) => revise("Leave out", { leave_out: [...leave_out, path] }, "quiet"),
    leaveOutFlagged:
      !leave_out_flagged &&
      files.flagged_count > 0 &&
      revise("Leave out flagged files", { leave_out_flagged: true }, "primary"),
    skipped: buttonRow(
      (leave_out_flagged || leave_out.length > 0) &&
        revise("Include flagged files", { leave_out_flagged: false, leave_out: [] }),
      include_ignored
        ? revise("Leave out ignored files", { include_ignored: false })
        : files.ignored_count > 0 && revise("Include ignored files", { include_ignored: true }),
      include_history
        ? revise("Leave out the history", { include_history: false })
        : !!files.skipped_why.history && revise("Include the history", { include_history: true }),
    ),
  };
}

/** @param {...(HTMLButtonElement | false)} buttons */
function buttonRow(...buttons) {
  return buttons.some(Boolean) && el("div", { class: "actions" }, ...buttons);
}
