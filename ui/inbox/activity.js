// What the woken agent is doing now: one line for all second checks, and one for each run.

import { attempts } from "../shared/action-runner.js";
import { deny } from "../shared/api.js";
import { button, el, filler, idOf, setText } from "../shared/dom.js";
/** @import { ActiveRun, Part, State } from "../shared/types.js" */
import { listOf, plural } from "../shared/format.js";
import { liveList } from "../shared/live-list.js";
import { relativeTime } from "../shared/time.js";

/** @returns {Part<State>} */
export function activityList() {
  const checking = el("p", { class: "checking", "aria-live": "polite" });
  const runs = liveList(el("div", { class: "stack" }), {
    key: ({ id }) => id,
    create: runLine,
    appendOnly: true,
  });

  /** @param {State} state */
  function update(state) {
    runs.update(state.runs);
    setText(checking, describeChecks(state.checking));
  }

  // Checks come and go within seconds, so their line is below the buttons that it would move.
  return { element: el("div", { class: "activity" }, runs.element, checking), update };
}

/** @param {State["checking"]} checks */
function describeChecks(checks) {
  if (checks.length === 0) return "";
  const peers = listOf([...new Set(checks.map(({ peer }) => peer))]);
  return `${plural(checks.length, "request")} from ${peers}: checking…`;
}

/**
 * @param {ActiveRun} first
 * @returns {Part<ActiveRun>}
 */
function runLine({ id, kind }) {
  const { problem, run } = attempts();
  const text = el("p");
  const watch = el("a", { href: `#/history/${id}`, "aria-describedby": idOf(text) }, "Watch");
  const stop = button("Stop", () => run(() => deny(id)));
  stop.setAttribute("aria-describedby", idOf(text));
  const element = el(
    "div",
    { class: "panel active-run" },
    el("div", { class: "decision" }, text, el("div", { class: "actions" }, watch, stop)),
    problem,
  );
  const noun = kind === "file" ? "file request" : kind;
  const doing = kind === "task" ? "working on" : "answering";
  const show = filler(text, (/** @type {Pick<ActiveRun, "peer" | "started">} */ { peer, started }) =>
    started === null
      ? [
          `${peer}’s ${noun} is queued for your agent`,
          el("span", { class: "hint" }, "It starts when another run ends"),
        ]
      : [
          `Your agent is ${doing} ${peer}’s ${noun}`,
          el("span", { class: "hint" }, "Started ", relativeTime(started)),
        ],
  );
  return { element, update: ({ peer, started }) => show({ peer, started }) };
}
