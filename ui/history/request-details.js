// What an open row of History shows. It is fetched only then: it can be hundreds of kilobytes.

import { decisionBlocks } from "../brain/decision.js";
import { patchSection } from "../inbox/patch.js";
import { oneAtATime } from "../shared/action-runner.js";
/** @import { Child } from "../shared/dom.js" */
/** @import { Exchange, HistoryItem, Run, ThreadEntry } from "../shared/types.js" */
import { get } from "../shared/api.js";
import { el, filler } from "../shared/dom.js";
import { listingBlock } from "../shared/file-list.js";
import { overviewBlocks } from "../shared/file-overview.js";
import { askedBlocks, noteBlock } from "../shared/file-request.js";
import { inlineText } from "../shared/hidden-characters.js";
import { liveList, steadily } from "../shared/live-list.js";
import { flagList, sourceList, textBlock } from "../shared/text.js";
import { exactTime } from "../shared/time.js";
import { receiptSection } from "./receipt.js";
import { landedBlocks } from "./received-files.js";
import { runSection } from "./run.js";

/** @typedef {{element: HTMLElement, update: (exchange: Exchange) => void}} Section */

/** @type {Partial<Record<HistoryItem["kind"], string>>} */
const OPENINGS = { relay: "Relay asked for", task: "Task", patch: "Task", brain: "Search" };

/** @type {Record<ThreadEntry["kind"], string>} */
const ENTRIES = { note: "Note", question: "Question", reply: "Reply", summary: "Summary" };

/** @param {HistoryItem} item */
export function exchangeView({ id, kind, direction, peer }) {
  const incoming = direction === "incoming";
  const [asker, answerer] = incoming ? [`${peer}’s agent`, "your agent"] : ["your agent", `${peer}’s agent`];
  const problem = el("p", { class: "problem", role: "alert" });
  const thread = liveList(el("div", { class: "stack" }), {
    key: (/** @type {ThreadEntry & {repeat: number}} */ entry) => JSON.stringify(entry),
    create: ({ at, kind, text }) => ({
      element: textBlock(
        `${ENTRIES[kind]}, written by ${kind === "reply" ? asker : answerer} · ${exactTime(at)}`,
        text,
      ),
    }),
  });
  const runs = liveList(el("div", { class: "stack" }), {
    key: (/** @type {Run} */ { started }) => String(started),
    create: runSection,
  });

  // Rebuilding equal text would lose the reader's place in it, so each section follows its own fields.
  /** @type {Section[]} */
  const sections = [
    section(["flags", "warning"], ({ flags, warning }) => [
      flagList(flags),
      warning !== null && el("p", { class: "caution" }, inlineText(warning)),
    ]),
    section(["about_task", "question", "asked"], ({ about_task, question, asked }) => [
      about_task !== null &&
        el("p", {}, "About ", el("a", { href: `#/history/${about_task}` }, "an earlier task"), "."),
      question !== null && textBlock(OPENINGS[kind] ?? "Question", question),
      ...askedBlocks(asked, asker),
    ]),
    { element: thread.element, update: (exchange) => thread.update(numberRepeats(exchange.thread)) },
    section(["answer", "sources"], ({ answer, sources }) => [
      answer !== null && textBlock("Answer", answer),
      sourceList(sources),
    ]),
    section(["decisions"], ({ decisions }) =>
      decisions ? decisionBlocks(decisions, incoming ? "from your brain" : `from ${peer}’s brain`) : [],
    ),
    section(["note", "files", "listing", "landed"], ({ note, files, listing, landed }) => [
      noteBlock(note, kind === "offer" ? asker : answerer),
      ...(files ? overviewBlocks(files, peer) : []),
      listing && listingBlock("Names", listing),
      ...(landed ? landedBlocks(landed) : []),
    ]),
    { element: runs.element, update: (exchange) => runs.update(exchange.runs) },
    section(["patch"], ({ patch }) => [patch && patchSection(id, patch, peer)]),
    section(["receipt"], ({ receipt }) => [receipt && receiptSection(receipt, incoming ? null : peer)]),
    section(["denial_note"], ({ denial_note }) => [
      denial_note !== null &&
        textBlock(incoming ? `Your note to ${peer}` : "Note with the denial", denial_note),
    ]),
  ];

  const load = oneAtATime(problem, async () => {
    /** @type {Exchange} */
    const exchange = await get(`/api/history/${encodeURIComponent(id)}`);
    steadily(() => {
      for (const { update } of sections) update(exchange);
    });
  });

  return { element: el("div", { class: "stack" }, ...sections.map(({ element }) => element), problem), load };
}

/**
 * @template {keyof Exchange} Field
 * @param {Field[]} fields
 * @param {(values: Pick<Exchange, Field>) => Child[]} build
 * @returns {Section}
 */
function section(fields, build) {
  const element = el("div", { class: "stack" });
  const show = filler(element, build);
  const pick = (/** @type {Exchange} */ exchange) =>
    /** @type {Pick<Exchange, Field>} */ (Object.fromEntries(fields.map((name) => [name, exchange[name]])));
  return { element, update: (exchange) => show(pick(exchange)) };
}

/**
 * Entries have no ids, and the same note can come twice at once.
 * @param {ThreadEntry[]} thread
 */
function numberRepeats(thread) {
  return thread.map((entry, index) => ({
    ...entry,
    repeat: thread.slice(0, index).filter(({ at }) => at === entry.at).length,
  }));
}
