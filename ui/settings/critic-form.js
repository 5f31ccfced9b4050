// The critic's part of Settings → Code gate: the model, if any, that reviews what a woken run writes.

import { actionRunner } from "../shared/action-runner.js";
import { el, field, form, idOf, renderOnChange } from "../shared/dom.js";
import { modelPicker } from "./model-picker.js";
import { settingEditor } from "./setting-editor.js";

/** @import { Component, CriticSettings, StateReply } from "../shared/types.js" */

const DEFAULT_SECONDS = 30;
const INTRO =
  "A model can review the edits that look risky, and the source code in every task’s patch. That code is " +
  "sent to the model, with recognised secrets removed. The critic can add a finding, but never remove one. " +
  "Its accuracy has not been measured.";

/** @returns {Component<StateReply>} */
export function criticForm() {
  const { problem, run } = actionRunner();
  const heading = el("h3", {}, "Critic");
  const status = el("span");
  const first = modelPicker("Who reviews", "The engines alone decide");
  const second = modelPicker("Who must agree with a finding", "One opinion is enough");
  const seconds = el("input", { type: "number", required: true, min: "1", max: "50" });
  const options = el(
    "fieldset",
    { class: "stack", "aria-label": "The critic’s options" },
    second.element,
    field(
      "Seconds to wait",
      seconds,
      "After that, an edit goes on without the critic. A patch gets six times as long.",
    ),
  );
  const editor = settingEditor({ read: (state) => state.gate.critic ?? null, readForm, fillForm, refresh });
  const element = el(
    "section",
    { class: "stack subsection", "aria-labelledby": idOf(heading) },
    el("header", {}, heading, status),
    el("p", {}, INTRO),
    form(
      () => run(() => editor.save({ type: "set_critic", critic: readForm() })),
      first.element,
      options,
      el("div", { class: "actions" }, el("button", { class: "primary" }, "Save critic"), editor.unsaved),
    ),
    problem,
  );
  element.addEventListener("input", editor.showEdits);

  /** @returns {CriticSettings | null} */
  function readForm() {
    const model = first.read();
    return model && { model, second_model: second.read(), seconds: seconds.valueAsNumber };
  }

  /** @param {CriticSettings | null} critic */
  function fillForm(critic) {
    first.fill(critic?.model ?? null);
    second.fill(critic?.second_model ?? null);
    seconds.valueAsNumber = critic?.seconds ?? DEFAULT_SECONDS;
  }

  function refresh() {
    first.refresh();
    second.refresh();
    options.hidden = options.disabled = first.read() === null;
  }

  const showStatus = renderOnChange(status, (/** @type {boolean} */ on) => [
    el("span", { class: on ? "tag good" : "tag" }, on ? "On" : "Off"),
  ]);

  /** @param {StateReply} state */
  function update(state) {
    showStatus(!!state.gate.critic);
    editor.update(state);
  }

  return { element, update };
}
