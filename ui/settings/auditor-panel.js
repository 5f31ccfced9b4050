// The "Auditor" section of Settings: the model, if any, that reads each action of a woken run.

import { actionRunner } from "../shared/action-runner.js";
import { el, form, idOf, renderOnChange } from "../shared/dom.js";
import { modelPicker } from "./model-picker.js";
import { settingEditor } from "./setting-editor.js";

/** @import { Component, StateReply } from "../shared/types.js" */

const INTRO = "In a woken run, a model can take a second look at each action that the guard’s rules allow.";
const NOTES = [
  "The auditor can only hold an action that the rules allow. It can never allow one that they hold.",
  "If an audit fails, the action is held.",
  "Auditing makes each action slower.",
  "The task, the action and the agent’s reasoning go to that model, with recognised secrets removed.",
];

/** @returns {Component<StateReply>} */
export function auditorPanel() {
  const { problem, run } = actionRunner();
  const heading = el("h2", {}, "Auditor");
  const status = el("span");
  const picker = modelPicker("Who audits", "The rules alone decide");
  const wakingOffWarning = el("p", { class: "caution" }, "Waking is off, so there are no runs to audit.");
  const editor = settingEditor({
    read: (state) => state.auditor,
    readForm: picker.read,
    fillForm: picker.fill,
    refresh,
  });
  const element = el(
    "section",
    { class: "panel auditor", "aria-labelledby": idOf(heading) },
    el("header", {}, heading, status),
    el("p", {}, INTRO),
    el("ul", { class: "auditor-notes" }, ...NOTES.map((note) => el("li", {}, note))),
    form(
      () => run(() => editor.save({ type: "set_auditor", auditor: picker.read() })),
      picker.element,
      wakingOffWarning,
      el("div", { class: "actions" }, el("button", { class: "primary" }, "Save auditor"), editor.unsaved),
    ),
    problem,
  );
  element.addEventListener("input", editor.showEdits);

  let wakes = false;

  function refresh() {
    picker.refresh();
    wakingOffWarning.hidden = wakes || picker.read() === null;
  }

  const showStatus = renderOnChange(status, (/** @type {boolean} */ on) => [
    el("span", { class: on ? "tag good" : "tag" }, on ? "On" : "Off"),
  ]);

  /** @param {StateReply} state */
  function update(state) {
    wakes = state.wake?.wakes ?? false;
    showStatus(!!state.auditor);
    editor.update(state);
    refresh();
  }

  return { element, update };
}
