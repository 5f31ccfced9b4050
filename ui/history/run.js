// One run of the woken agent in History: how it stands, and what it printed, live and afterwards.

import { timelineAddress } from "../guard/timeline.js";
import { CLIENT_NAMES } from "../inbox/run-plan.js";
import { el, filler, setText } from "../shared/dom.js";
/** @import { Line, Part, Run } from "../shared/types.js" */
import { describeDuration, plural } from "../shared/format.js";
import { inlineText, Revealer } from "../shared/hidden-characters.js";
import { liveList } from "../shared/live-list.js";
import { boxed } from "../shared/text.js";
import { exactTime } from "../shared/time.js";

/** A reader this close to the end of the box is following it. */
const FOLLOWING_PIXELS = 8;

/** @type {Record<Line["kind"], string>} */
const LINE_LABELS = { said: "Said", thought: "Thought", action: "Did", result: "Got", warning: "Warning" };

/**
 * @param {Run} first
 * @returns {Part<Run>}
 */
export function runSection({ client, started, conversation }) {
  const standing = el("p", { class: "hint" });
  const failureNote = el("p", { class: "exposure" });
  const leftOut = el("p", { class: "hint" });
  const silence = el("p", { class: "hint" });
  const revealer = new Revealer();
  const lines = liveList(el("ol", { class: "printed" }), {
    key: (/** @type {Line & {number: number}} */ { number }) => String(number),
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
  const printed = boxed(
    "What it printed",
    content,
    () => plural(lines.element.childElementCount, "entry", "entries"),
    0,
  );
  const box = content.parentElement ?? content;
  const element = el(
    "section",
    { class: "stack part run" },
    el("header", {}, el("h2", {}, `Run of ${CLIENT_NAMES[client]}`), standing),
    failureNote,
    printed,
    silence,
    !!conversation &&
      el("p", {}, el("a", { href: timelineAddress(conversation) }, "See its actions in Guard")),
  );

  const showStanding = filler(
    standing,
    (/** @type {Pick<Run, "ended" | "failure" | "suspended">} */ { ended, failure, suspended }) => {
      const interrupted = failure?.fault === "interrupted";
      const [label, tone] = interrupted
        ? ["Interrupted", "bad"]
        : failure
          ? ["Failed", "bad"]
          : ended === null
            ? ["Running", "waiting"]
            : [suspended ? "Suspended" : "Ended", "neutral"];
      // Nobody saw when an interrupted run ended.
      const took = ended === null || interrupted ? "" : ` · ${describeDuration((ended - started) / 1000)}`;
      return [`${exactTime(started)}${took} `, el("span", { class: `tag ${tone}` }, label)];
    },
  );
  const showFailure = filler(failureNote, (/** @type {string} */ detail) => [inlineText(detail)]);

  let wasRunning = false;

  /** @param {Run} run */
  function update(run) {
    const { ended, failure, suspended, lines_left_out } = run;
    const running = ended === null && failure === null;
    showStanding({ ended, failure, suspended });
    failureNote.hidden = failure === null;
    showFailure(failure?.detail ?? "");
    printed.hidden = run.lines.length === 0;
    const remark = describeGap(run, running);
    silence.hidden = remark === "";
    setText(silence, remark);
    leftOut.hidden = lines_left_out === 0;
    setText(leftOut, `Not kept: ${plural(lines_left_out, "earlier entry", "earlier entries")}.`);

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
 * The node stores what a run prints only now and then, and drops the oldest runs' output.
 * @param {Run} run
 * @param {boolean} running
 */
function describeGap({ failure, lines }, running) {
  if (failure?.fault === "interrupted") return "What it printed last may be lost.";
  if (lines.length > 0) return "";
  return running ? "It has printed nothing yet." : "There is no output to show.";
}
