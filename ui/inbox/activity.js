// What the woken agent is doing now: one line for all second checks, and one for each run.

import { actionRunner } from "../shared/action-runner.js";
import { deny } from "../shared/api.js";
import { button, el, idOf, renderOnChange, setText } from "../shared/dom.js";
import { formatList, plural } from "../shared/format.js";
import { liveList } from "../shared/live-list.js";
import { relativeTime } from "../shared/time.js";

/** @import { ActiveRunView, Component, StateReply } from "../shared/types.js" */

/** @returns {Component<StateReply>} */
export function activityList() {
  const checking = el("p", { class: "checking", "aria-live": "polite" });
  const runs = liveList(el("div", { class: "stack" }), {
    key: ({ id }) => id,
    create: runLine,
    appendOnly: true,
  });

  /** @param {StateReply} state */
  function update(state) {
    runs.update(state.runs);
    setText(checking, describeChecks(state.checking));
  }

  // Checks start and end within seconds. Their line is below the buttons, so that it does not move them.
  return { element: el("div", { class: "activity" }, runs.element, checking), update };
}

/** @param {StateReply["checking"]} checks */
function describeChecks(checks) {
  if (checks.length === 0) return "";
  const peers = formatList([...new Set(checks.map(({ peer }) => peer))]);
  return `Checking ${plural(checks.length, "request")} from ${peers}…`;
}

/**
 * @param {ActiveRunView} first
 * @returns {Component<ActiveRunView>}
 */
function runLine({ id, kind }) {
  const { problem, run } = actionRunner();
  const text = el("p");
  const watch = el("a", { href: `#/history/${id}`, "aria-describedby": idOf(text) }, "Watch");
  const stop = button("Stop", () => run(() => deny(id)));
  stop.setAttribute("aria-describedby", idOf(text));
  const element = el(
    "div",
    { class: "panel active-run" },
    el("div", { class: "action-row" }, text, el("div", { class: "actions" }, watch, stop)),
    problem,
  );
  const noun = kind === "file" ? "file request" : kind;
  const doing = kind === "task" ? "working on" : "answering";
  const show = renderOnChange(
    text,
    (/** @type {Pick<ActiveRunView, "peer" | "started">} */ { peer, started }) =>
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
