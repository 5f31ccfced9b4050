// The "Auditor" section of Settings: the model, if any, that reads each action of a woken run.

/** @import { Auditor, Part, State } from "../shared/types.js" */
import { attempts } from "../shared/action-runner.js";
import { choice, el, field, filler, form, idOf } from "../shared/dom.js";
import { setting } from "./setting-editor.js";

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
  const edited = setting({ read: (state) => state.auditor, chosen, fill, refresh });
  const element = el(
    "section",
    { class: "panel auditor", "aria-labelledby": idOf(heading) },
    el("header", {}, heading, status),
    el("p", {}, INTRO),
    el("ul", { class: "terms" }, ...TERMS.map((term) => el("li", {}, term))),
    form(
      () => run(() => edited.save({ type: "set_auditor", auditor: chosen() })),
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
      el("div", { class: "actions" }, el("button", { class: "primary" }, "Save auditor"), edited.unsaved),
    ),
    problem,
  );
  element.addEventListener("input", edited.showEdits);

  let wakes = false;

  /** @returns {Auditor | null} */
  function chosen() {
    if (!endpoint.checked) return agent.checked ? { type: "agent" } : null;
    const key_variable = keyVariable.value.trim() || null;
    return { type: "endpoint", url: url.value.trim(), model: model.value.trim(), key_variable };
  }

  function refresh() {
    // Disabled as well, or its empty fields would keep the form from being sent.
    endpointFields.hidden = endpointFields.disabled = !endpoint.checked;
    unencrypted.hidden = !REMOTE_HTTP.test(url.value.trim());
    idle.hidden = wakes || chosen() === null;
  }

  /** @param {Auditor | null} auditor */
  function fill(auditor) {
    (auditor ? { agent, endpoint }[auditor.type] : none).checked = true;
    if (auditor?.type === "endpoint") {
      url.value = auditor.url;
      model.value = auditor.model;
      keyVariable.value = auditor.key_variable ?? "";
    }
  }

  const showStatus = filler(status, (/** @type {boolean} */ on) => [
    el("span", { class: on ? "tag good" : "tag" }, on ? "On" : "Off"),
  ]);

  /** @param {State} state */
  function update(state) {
    wakes = state.wake?.wakes ?? false;
    showStatus(!!state.auditor);
    edited.update(state);
    refresh();
  }

  return { element, update };
}
