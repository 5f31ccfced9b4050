// The "Auditor" section of Settings: the model, if any, that reads each action of a woken run.

import { actionRunner } from "../shared/action-runner.js";
import { choice, el, field, form, idOf, renderOnChange } from "../shared/dom.js";
import { settingEditor } from "./setting-editor.js";

/** @import { Auditor, Component, StateReply } from "../shared/types.js" */

const INTRO = "In a woken run, a model can take a second look at each action that the guard’s rules allow.";
const NOTES = [
  "The auditor can only hold an action that the rules allow. It can never allow one that they hold.",
  "If an audit fails, the action is held.",
  "Auditing makes each action slower.",
  "The task, the action and the agent’s reasoning go to that model, with recognised secrets removed.",
];
const REMOTE_HTTP = /^http:\/\/(?!(localhost|127\.0\.0\.1|\[::1\])(:\d*)?(\/|$))./i;

/** @returns {Component<StateReply>} */
export function auditorPanel() {
  const { problem, run } = actionRunner();
  const heading = el("h2", {}, "Auditor");
  const status = el("span");
  const radio = () => el("input", { type: "radio", name: "auditor" });
  const [none, agent, endpoint] = [radio(), radio(), radio()];
  const inputAttributes = { type: "text", class: "monospace", autocomplete: "off", spellcheck: "false" };
  const url = el("input", { ...inputAttributes, required: true, placeholder: "http://localhost:11434/v1" });
  const model = el("input", { ...inputAttributes, required: true });
  const keyVariable = el("input", { ...inputAttributes, placeholder: "OPENAI_API_KEY" });
  const unencrypted = el(
    "p",
    { class: "caution" },
    "With http, the API key and everything that the model reads are sent over the network unencrypted.",
  );
  const endpointFields = el(
    "fieldset",
    { class: "stack", "aria-label": "Endpoint" },
    field("Base URL", url),
    unencrypted,
    field("Model", model),
    field(
      "Key variable",
      keyVariable,
      "The name of the environment variable that contains the API key when you run “drawbridge start”. " +
        "Do not enter the key itself. Leave empty if the endpoint needs no key.",
    ),
  );
  const wakingOffWarning = el("p", { class: "caution" }, "Waking is off, so there are no runs to audit.");
  const editor = settingEditor({ read: (state) => state.auditor, readForm, fillForm, refresh });
  const element = el(
    "section",
    { class: "panel auditor", "aria-labelledby": idOf(heading) },
    el("header", {}, heading, status),
    el("p", {}, INTRO),
    el("ul", { class: "auditor-notes" }, ...NOTES.map((note) => el("li", {}, note))),
    form(
      () => run(() => editor.save({ type: "set_auditor", auditor: readForm() })),
      el(
        "fieldset",
        { class: "tiles" },
        el("legend", {}, "Who audits"),
        choice("Nobody", none, "The rules alone decide", "tile"),
        choice("The woken agent", agent, "Runs without tools and uses your quota", "tile"),
        choice("An endpoint", endpoint, "OpenAI-compatible", "tile"),
      ),
      endpointFields,
      wakingOffWarning,
      el("div", { class: "actions" }, el("button", { class: "primary" }, "Save auditor"), editor.unsaved),
    ),
    problem,
  );
  element.addEventListener("input", editor.showEdits);

  let wakes = false;

  /** @returns {Auditor | null} */
  function readForm() {
    if (!endpoint.checked) return agent.checked ? { type: "agent" } : null;
    const key_variable = keyVariable.value.trim() || null;
    return { type: "endpoint", url: url.value.trim(), model: model.value.trim(), key_variable };
  }

  function refresh() {
    // Also disable the fields, because empty required fields would block the form from being submitted.
    endpointFields.hidden = endpointFields.disabled = !endpoint.checked;
    unencrypted.hidden = !REMOTE_HTTP.test(url.value.trim());
    wakingOffWarning.hidden = wakes || readForm() === null;
  }

  /** @param {Auditor | null} auditor */
  function fillForm(auditor) {
    (auditor ? { agent, endpoint }[auditor.type] : none).checked = true;
    if (auditor?.type === "endpoint") {
      url.value = auditor.url;
      model.value = auditor.model;
      keyVariable.value = auditor.key_variable ?? "";
    }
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
