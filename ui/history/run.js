// One run of the woken agent in History: its status and its output, live and afterwards.

import { timelineUrl } from "../guard/timeline.js";
import { clientName } from "../shared/clients.js";
import { el, renderOnChange, setText } from "../shared/dom.js";
import { describeDuration, plural } from "../shared/format.js";
import { HiddenCharacterRevealer, inlineText } from "../shared/hidden-characters.js";
import { liveList } from "../shared/live-list.js";
import { scrollBox } from "../shared/text.js";
import { exactTime } from "../shared/time.js";

/** @import { Component, RunView, TranscriptLine } from "../shared/types.js" */

/** If the box is scrolled this close to its end, it keeps scrolling as output arrives. */
const FOLLOWING_PIXELS = 8;

/** @type {Record<TranscriptLine["kind"], string>} */
const LINE_LABELS = { said: "Said", thought: "Thought", action: "Did", result: "Got", warning: "Warning" };

/**
 * @param {RunView} first
 * @returns {Component<RunView>}
 */
export function runSection({ client, started, conversation }) {
  const statusLine = el("p", { class: "hint" });
  const failureNote = el("p", { class: "risk-warning" });
  const leftOut = el("p", { class: "hint" });
  const missingOutputNote = el("p", { class: "hint" });
  const revealer = new HiddenCharacterRevealer();
  const lines = liveList(el("ol", { class: "run-output" }), {
    key: (/** @type {TranscriptLine & {number: number}} */ { number }) => String(number),
    create: ({ kind, text }) => ({
      element: el(
        "li",
        { class: kind },
        el("span", {}, LINE_LABELS[kind]),
        el("div", {}, revealer.reveal(text)),
      ),
    }),
  });
  const content = el("div", {}, leftOut, lines.element);
  const output = scrollBox(
    "Agent output",
    content,
    () => plural(lines.element.childElementCount, "entry", "entries"),
    0,
  );
  const box = content.parentElement ?? content;
  const element = el(
    "section",
    { class: "stack subsection run" },
    el("header", {}, el("h2", {}, `Run of ${clientName(client)}`), statusLine),
    failureNote,
    output,
    missingOutputNote,
    !!conversation && el("p", {}, el("a", { href: timelineUrl(conversation) }, "See its actions in Guard")),
  );

  const showStatus = renderOnChange(
    statusLine,
    (/** @type {Pick<RunView, "ended" | "failure" | "suspended">} */ { ended, failure, suspended }) => {
      const interrupted = failure?.fault === "interrupted";
      const [label, tone] = interrupted
        ? ["Interrupted", "bad"]
        : failure
          ? ["Failed", "bad"]
          : ended === null
            ? ["Running", "waiting"]
            : [suspended ? "Suspended" : "Ended", "neutral"];
      // The end time of an interrupted run is unknown.
      const took = ended === null || interrupted ? "" : ` · ${describeDuration((ended - started) / 1000)}`;
      return [`${exactTime(started)}${took} `, el("span", { class: `tag ${tone}` }, label)];
    },
  );
  const showFailure = renderOnChange(failureNote, (/** @type {string} */ detail) => [inlineText(detail)]);

  let wasRunning = false;

  /** @param {RunView} run */
  function update(run) {
    const { ended, failure, suspended, lines_left_out } = run;
    const running = ended === null && failure === null;
    showStatus({ ended, failure, suspended });
    failureNote.hidden = failure === null;
    showFailure(failure?.detail ?? "");
    output.hidden = run.lines.length === 0;
    const note = describeMissingOutput(run, running);
    missingOutputNote.hidden = note === "";
    setText(missingOutputNote, note);
    leftOut.hidden = lines_left_out === 0;
    setText(leftOut, `${plural(lines_left_out, "earlier entry was", "earlier entries were")} not kept.`);

    const selection = getSelection();
    const selecting = selection?.isCollapsed === false && box.contains(selection.anchorNode);
    const atEnd = box.scrollHeight - box.scrollTop - box.clientHeight < FOLLOWING_PIXELS;
    lines.update(run.lines.map((line, index) => ({ ...line, number: lines_left_out + index })));
    if ((running || wasRunning) && atEnd && !selecting) box.scrollTop = box.scrollHeight;
    wasRunning = running;
  }

  return { element, update };
}

/**
 * Explains missing output. The node saves output only periodically, and deletes that of the oldest runs.
 * @param {RunView} run
 * @param {boolean} running
 */
function describeMissingOutput({ failure, lines }, running) {
  if (failure?.fault === "interrupted") return "The last part of the output may be lost.";
  if (lines.length > 0) return "";
  return running ? "There is no output yet." : "There is no output to show.";
}
