// The "Auditor" section of Settings: the model, if any, that reads each action of a woken run.

/** @import { Auditor, Part, State } from "./types.js" */
import { get } from "./api.js";
import { attempts } from "./attempt.js";
import { choice, el, field, filler, form, idOf, setText } from "./dom.js";
import { touch } from "./passkey.js";

const INTRO = "In a woken run, a model can take a second look at each action that the guard’s rules allow.";
const TERMS = [
  "It can only turn an allowed action into a held one. It never releases anything.",
  "If an audit fails, the action is held.",
  "It makes each action slower.",
  "The task, the action and the agent’s reasoning go to that model, with recognised secrets removed.",
];
const REMOTE_HTTP = /^http:\/\/(?!(localhost|127\.0\.0\.1|\[::1\])(:\d*)?(\/|$))./i;

/** @returns {Part<State>} */
export function auditorPanel() {
  const { problem, run } = attempts();
  const heading = el("h2", {}, "Auditor");
  const status = el("span");
  const radio = () => el("input", { type: "radio", name: "auditor" });
  const [none, agent, endpoint] = [radio(), radio(), radio()];
  const literal = { type: "text", class: "literal", autocomplete: "off", spellcheck: "false" };
  const url = el("input", { ...literal, required: true, placeholder: "http://localhost:11434/v1" });
  const model = el("input", { ...literal, required: true });
  const keyVariable = el("input", { ...literal, placeholder: "OPENAI_API_KEY" });
  const unencrypted = el(
    "p",
    { class: "caution" },
    "With http, the key and all that the model reads cross the network unencrypted.",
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
      "The name of the environment variable that holds the key when you run “drawbridge start”, not the key " +
        "itself. Empty if the endpoint needs none.",
    ),
  );
  const idle = el(
    "p",
    { class: "caution" },
    "Nothing wakes your agent at present, so there is no run to audit.",
  );
  const unsaved = el("span", { class: "unsaved" });
  const element = el(
    "section",
    { class: "panel auditor", "aria-labelledby": idOf(heading) },
    el("header", {}, heading, status),
    el("p", {}, INTRO),
    el("ul", { class: "terms" }, ...TERMS.map((term) => el("li", {}, term))),
    form(
      save,
      el(
        "fieldset",
        { class: "presets" },
        el("legend", {}, "Who audits"),
        choice("Nobody", none, "The rules alone decide", "preset"),
        choice("The woken agent", agent, "With no tools, on your quota", "preset"),
        choice("An endpoint", endpoint, "OpenAI-compatible", "preset"),
      ),
      endpointFields,
      idle,
      el("div", { class: "actions" }, el("button", { class: "primary" }, "Save auditor"), unsaved),
    ),
    problem,
  );
  element.addEventListener("input", showEdits);

  /** What the node last reported, and what the form held when it last matched that. */
  let saved = "";
  let unedited = JSON.stringify(null);
  let wakes = false;

  /** @returns {Auditor | null} */
  function chosen() {
    if (!endpoint.checked) return agent.checked ? { type: "agent" } : null;
    const key_variable = keyVariable.value.trim() || null;
    return { type: "endpoint", url: url.value.trim(), model: model.value.trim(), key_variable };
  }

  const isEdited = () => JSON.stringify(chosen()) !== unedited;

  function showEdits() {
    // Disabled as well, or its empty fields would keep the form from being sent.
    endpointFields.hidden = endpointFields.disabled = !endpoint.checked;
    unencrypted.hidden = !REMOTE_HTTP.test(url.value.trim());
    idle.hidden = wakes || chosen() === null;
    setText(unsaved, isEdited() ? "Not saved yet" : "");
  }

  /** @param {Auditor | null} auditor */
  function show(auditor) {
    (auditor ? { agent, endpoint }[auditor.type] : none).checked = true;
    if (auditor?.type === "endpoint") {
      url.value = auditor.url;
      model.value = auditor.model;
      keyVariable.value = auditor.key_variable ?? "";
    }
    unedited = JSON.stringify(chosen());
    showEdits();
  }

  function save() {
    return run(async () => {
      const auditor = chosen();
      const message = await touch({ type: "set_auditor", auditor });
      // The node tidies what was typed, and may end up with what it had, which no new state would tell.
      /** @type {State} */
      const state = await get("/api/state");
      if (JSON.stringify(chosen()) === JSON.stringify(auditor)) show(state.auditor);
      return message;
    });
  }

  const showStatus = filler(status, (/** @type {boolean} */ on) => [
    el("span", { class: on ? "tag good" : "tag" }, on ? "On" : "Off"),
  ]);

  /** @param {State} state */
  function update({ auditor, wake }) {
    wakes = wake?.wakes ?? false;
    showStatus(!!auditor);
    if (JSON.stringify(auditor) !== saved && !isEdited()) show(auditor);
    saved = JSON.stringify(auditor);
    showEdits();
  }

  return { element, update };
}
