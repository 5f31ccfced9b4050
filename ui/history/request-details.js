// What an open row of History shows. It can be hundreds of kilobytes, so it is fetched only when the row
// opens.

import { decisionBlocks } from "../brain/decision.js";
import { patchSection } from "../inbox/patch.js";
import { attachmentBlock } from "../inbox/request-context.js";
import { coalescedLoader } from "../shared/action-runner.js";
import { get } from "../shared/api.js";
import { el, fact, renderOnChange } from "../shared/dom.js";
import { fileName, listingBlock } from "../shared/file-list.js";
import { overviewBlocks } from "../shared/file-overview.js";
import { fileRequestBlocks, noteBlock } from "../shared/file-request.js";
import { inlineText } from "../shared/hidden-characters.js";
import { command } from "../shared/inline-code.js";
import { liveList, preventMisclicks } from "../shared/live-list.js";
import { markdownBlock } from "../shared/markdown.js";
import { checkedSourceList } from "../shared/source-checks.js";
import { flagList, textBlock } from "../shared/text.js";
import { exactTime } from "../shared/time.js";
import { earlierTurn } from "./earlier-turns.js";
import { receiptSection } from "./receipt.js";
import { receivedFilesBlocks } from "./received-files.js";
import { runSection } from "./run.js";

/** @import { Child } from "../shared/dom.js" */
/** @import { HistoryDetail, HistoryRow, RemarkView, RunView } from "../shared/types.js" */

/** @typedef {{element: HTMLElement, update: (details: HistoryDetail) => void}} Section */

/** @type {Partial<Record<HistoryRow["kind"], string>>} */
const REQUEST_CAPTIONS = { relay: "Requested relay", task: "Task", patch: "Task", brain: "Search" };

/** @type {Record<RemarkView["kind"], string>} */
const ENTRY_LABELS = { note: "Note", question: "Question", reply: "Reply", summary: "Summary" };

/**
 * @param {Pick<HistoryRow, "id" | "kind" | "direction" | "peer">} item
 * @param {boolean} [withThread] Whether to start with the earlier requests of its thread.
 * @returns {{element: HTMLElement, load: () => Promise<void>}}
 */
export function requestDetails({ id, kind, direction, peer }, withThread = true) {
  const incoming = direction === "incoming";
  const [asker, answerer] = incoming ? [`${peer}’s agent`, "your agent"] : ["your agent", `${peer}’s agent`];
  const problem = el("p", { class: "problem", role: "alert" });
  const thread = liveList(el("div", { class: "stack" }), {
    key: (/** @type {RemarkView & {repeat: number}} */ entry) => JSON.stringify(entry),
    create: ({ at, kind, text }) => ({
      element: (kind === "summary" ? markdownBlock : textBlock)(
        `${ENTRY_LABELS[kind]}, written by ${kind === "reply" ? asker : answerer} · ${exactTime(at)}`,
        text,
      ),
    }),
  });
  const runs = liveList(el("div", { class: "stack" }), {
    key: (/** @type {RunView} */ { started }) => String(started),
    create: runSection,
  });

  // Each section is rebuilt only when its own fields change, so the reader keeps their place in the others.
  /** @type {Section[]} */
  const sections = [
    section(["flags", "warning"], ({ flags, warning }) => [
      flagList(flags),
      warning !== null && el("p", { class: "caution" }, inlineText(warning)),
    ]),
    section(["project", "base"], ({ project, base }) => {
      const facts = [
        ...(project === null ? [] : fact("Project", inlineText(project))),
        ...(base === null ? [] : fact("Base asked for", command(base))),
      ];
      return [facts.length > 0 && el("dl", { class: "facts" }, ...facts)];
    }),
    section(["earlier"], ({ earlier }) =>
      (withThread ? earlier : []).map((turn) =>
        earlierTurn(turn, [asker, answerer], () =>
          requestDetails({ id: turn.id, kind, direction, peer }, false),
        ),
      ),
    ),
    section(["about_task", "question", "asked"], ({ about_task, question, asked }) => [
      about_task !== null &&
        el("p", {}, "About ", el("a", { href: `#/history/${about_task}` }, "an earlier task"), "."),
      question !== null && textBlock(REQUEST_CAPTIONS[kind] ?? "Question", question),
      ...fileRequestBlocks(asked, asker),
    ]),
    section(["attachments"], ({ attachments }) =>
      attachments.map((files) => attachmentBlock(files, [], peer)),
    ),
    { element: thread.element, update: (details) => thread.update(numberRepeats(details.thread)) },
    section(["answer", "sources", "source_checks"], ({ answer, sources, source_checks }) => [
      answer !== null && markdownBlock("Answer", answer),
      checkedSourceList(sources, source_checks, incoming ? "this computer" : `${peer}’s computer`),
    ]),
    section(["decisions"], ({ decisions }) =>
      decisions ? decisionBlocks(decisions, incoming ? "from your brain" : `from ${peer}’s brain`) : [],
    ),
    section(["note", "files", "listing", "landed"], ({ note, files, listing, landed }) => [
      noteBlock(note, kind === "offer" ? asker : answerer),
      ...(files ? overviewBlocks(files, peer) : []),
      listing && listingBlock("Names", listing),
      ...(landed ? receivedFilesBlocks(landed) : []),
    ]),
    { element: runs.element, update: (details) => runs.update(details.runs) },
    section(["patch"], ({ patch }) => [patch && patchSection(id, patch, peer)]),
    section(["received_patch"], ({ received_patch }) => [
      received_patch !== null && receivedPatch(id, received_patch),
    ]),
    section(["receipt"], ({ receipt }) => [receipt && receiptSection(receipt, incoming ? null : peer)]),
    section(["denial_note"], ({ denial_note }) => [
      denial_note !== null &&
        textBlock(incoming ? `Your note to ${peer}` : "Note with the denial", denial_note),
    ]),
  ];

  const load = coalescedLoader(problem, async () => {
    /** @type {HistoryDetail} */
    const details = await get(`/api/history/${encodeURIComponent(id)}`);
    preventMisclicks(() => {
      for (const { update } of sections) update(details);
    });
  });

  return { element: el("div", { class: "stack" }, ...sections.map(({ element }) => element), problem), load };
}

/**
 * @param {string} id Of the task.
 * @param {string} path
 */
function receivedPatch(id, path) {
  return el(
    "section",
    { class: "stack subsection" },
    el("h2", {}, "Patch"),
    el(
      "dl",
      { class: "facts" },
      ...fact("Stored at", fileName(path)),
      ...fact("To apply it", "Run ", command(`drawbridge apply ${id}`), " in your clone of the project"),
    ),
  );
}

/**
 * @template {keyof HistoryDetail} Field
 * @param {Field[]} fields
 * @param {(values: Pick<HistoryDetail, Field>) => Child[]} build
 * @returns {Section}
 */
function section(fields, build) {
  const element = el("div", { class: "stack" });
  const show = renderOnChange(element, build);
  const pick = (/** @type {HistoryDetail} */ details) =>
    /** @type {Pick<HistoryDetail, Field>} */ (
      Object.fromEntries(fields.map((name) => [name, details[name]]))
    );
  return { element, update: (details) => show(pick(details)) };
}

/**
 * Numbers the entries that share a timestamp. Entries have no ids, and the same note can arrive twice at
 * once.
 * @param {RemarkView[]} thread
 */
function numberRepeats(thread) {
  return thread.map((entry, index) => ({
    ...entry,
    repeat: thread.slice(0, index).filter(({ at }) => at === entry.at).length,
  }));
}
