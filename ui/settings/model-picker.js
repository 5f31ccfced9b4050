// The choice of a model, for the auditor and the critic: nobody, the woken agent or an endpoint.

import { choice, el, field } from "../shared/dom.js";

/** @import { Auditor } from "../shared/types.js" */

const REMOTE_HTTP = /^http:\/\/(?!(localhost|127\.0\.0\.1|\[::1\])(:\d*)?(\/|$))./i;

/**
 * @param {string} legend Must be unique on the page.
 * @param {string} withNobody What it means to choose nobody.
 */
export function modelPicker(legend, withNobody) {
  const radio = () => el("input", { type: "radio", name: legend });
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
  const element = el(
    "fieldset",
    { class: "stack" },
    el("legend", {}, legend),
    el(
      "div",
      { class: "tiles" },
      choice("Nobody", none, withNobody, "tile"),
      choice("The woken agent", agent, "Runs without tools and uses your quota", "tile"),
      choice("An endpoint", endpoint, "OpenAI-compatible", "tile"),
    ),
    endpointFields,
  );

  /** @returns {Auditor | null} */
  function read() {
    if (!endpoint.checked) return agent.checked ? { type: "agent" } : null;
    const key_variable = keyVariable.value.trim() || null;
    return { type: "endpoint", url: url.value.trim(), model: model.value.trim(), key_variable };
  }

  function refresh() {
    // Also disable the fields, because empty required fields would block the form from being submitted.
    endpointFields.hidden = endpointFields.disabled = !endpoint.checked;
    unencrypted.hidden = !REMOTE_HTTP.test(url.value.trim());
  }

  /** @param {Auditor | null} chosen */
  function fill(chosen) {
    (chosen ? { agent, endpoint }[chosen.type] : none).checked = true;
    if (chosen?.type === "endpoint") {
      url.value = chosen.url;
      model.value = chosen.model;
      keyVariable.value = chosen.key_variable ?? "";
    }
  }

  return { element, read, refresh, fill };
}
