// Lets the person choose the agent to wake, and shows each agent client's version and any problem with it.

import { coalescedLoader } from "../shared/action-runner.js";
import { get } from "../shared/api.js";
import { CLIENTS } from "../shared/clients.js";
import { button, choice, el, field, renderOnChange, setText } from "../shared/dom.js";
import { withInlineCode } from "../shared/inline-code.js";

/** @import { ClientStatus, ClientsReply, WakeSettings } from "../shared/types.js" */

/** @typedef {WakeSettings["agent"]} Agent */
/** @typedef {{effect: string, cause: string}} AgentProblem */

const CHOICES = CLIENTS.filter(({ commands }) => commands !== null).map(({ id, name }) => ({
  client: id,
  label: id === "custom" ? "Another program" : name,
}));

const CHECKING = "Checking…";
const PRESET_HINT =
  "Leave empty to use the installed program. You can add --model. Drawbridge sets the other options.";
const CUSTOM_HINT =
  "Use shell quoting. The program must read the prompt from standard input and print the answer.";

export function agentPicker() {
  const inputAttributes = { class: "monospace", autocomplete: "off", spellcheck: "false" };
  const tiles = CHOICES.map(({ client, label }) => {
    const radio = el("input", { type: "radio", name: "client" });
    const element = choice(label, radio, CHECKING, "tile");
    // Each tile remembers its own command, so switching between tiles loses nothing.
    return { client, radio, element, hint: element.lastElementChild ?? element, command: "" };
  });
  const command = el("input", { type: "text", ...inputAttributes });
  const commandField = field("Command", command, PRESET_HINT);
  const needs = el("textarea", { rows: "2", placeholder: "~/.config/my-agent", ...inputAttributes });
  const variables = el("textarea", { rows: "2", placeholder: "MY_AGENT_API_KEY", ...inputAttributes });
  const findings = el("div", { class: "stack", "aria-live": "polite" });
  const caveats = el("div", { class: "stack" });
  const problem = el("p", { class: "problem", role: "alert" });
  const element = el(
    "div",
    { class: "stack" },
    el("fieldset", { class: "tiles" }, el("legend", {}, "Agent"), ...tiles.map((tile) => tile.element)),
    problem,
    commandField,
    findings,
  );
  const extras = el(
    "details",
    { class: "collapsible" },
    el("summary", {}, "Paths and variables that the agent needs"),
    el(
      "div",
      { class: "stack" },
      field(
        "Extra readable paths",
        needs,
        "One path per line, such as the agent’s script or configuration. Every run can read these " +
          "paths, no matter which peer asked.",
      ),
      field(
        "Environment variables",
        variables,
        "One name per line. A run gets the values that these variables had when Drawbridge started.",
      ),
    ),
  );

  /** @type {ClientsReply | null} */
  let statuses = null;
  /** @type {Agent | null} */
  let saved = null;

  const picked = () => tiles.find(({ radio }) => radio.checked);
  const checkAgain = coalescedLoader(problem, async () => {
    statuses = await get("/api/wake");
    refresh();
  });

  function retry() {
    picked()?.radio.focus();
    inspect(saved);
  }

  const showProblem = renderOnChange(findings, (/** @type {AgentProblem | null} */ agentProblem) => [
    agentProblem !== null &&
      el(
        "div",
        { class: "risk-warning action-row" },
        el("p", {}, el("strong", {}, `${agentProblem.effect} `), ...withInlineCode(agentProblem.cause)),
        button("Check again", retry, "quiet"),
      ),
  ]);
  const showCaveats = renderOnChange(caveats, (/** @type {string[]} */ sentences) => [
    sentences.length > 0 &&
      el(
        "figure",
        { class: "caveats" },
        el("figcaption", {}, "Limits of the sandbox"),
        el("ul", {}, ...sentences.map((sentence) => el("li", {}, ...withInlineCode(sentence)))),
      ),
  ]);

  /**
   * @param {{client: string, command: string}} choice
   * @returns {ClientStatus | null}
   */
  function statusOf({ client, command }) {
    if (client === saved?.client && command === saved.command) return statuses?.current ?? null;
    const installed = statuses?.clients.find((entry) => entry.client === client);
    if (!installed || client === "custom" || command === "" || command === installed.command)
      return installed ?? null;
    // The node inspects a different command only after it is saved.
    return { ...installed, command, version: null, problem: null, commands_problem: null };
  }

  function refresh() {
    for (const tile of tiles) setText(tile.hint, summarise(tile.client, statusOf(tile)));
    const tile = picked();
    commandField.hidden = !tile;
    const status = tile && statusOf(tile);
    showProblem(status ? problemOf(status) : null);
    showCaveats(status?.caveats ?? []);
    if (!tile) return;
    command.required = tile.client === "custom";
    command.placeholder = statuses?.clients.find(({ client }) => client === tile.client)?.command ?? "";
    setText(commandField.lastElementChild ?? commandField, command.required ? CUSTOM_HINT : PRESET_HINT);
  }

  element.addEventListener("input", ({ target }) => {
    const tile = picked();
    if (!tile) return;
    if (target === command) tile.command = command.value;
    else command.value = tile.command;
    refresh();
  });

  /** @param {Agent | null} agent The one that is saved. */
  function inspect(agent) {
    saved = agent;
    statuses = null;
    refresh();
    checkAgain();
  }

  return {
    element,
    caveats,
    extras,
    inspect,
    checkAgain,
    focus: () => tiles[0]?.radio.focus(),

    /** @returns {Agent | null} */
    readForm() {
      const tile = picked();
      if (!tile) return null;
      return {
        client: tile.client,
        command: tile.command.trim(),
        needs: linesOf(needs),
        variables: linesOf(variables),
      };
    },

    /** @param {Agent | null} agent */
    show(agent) {
      for (const tile of tiles) {
        tile.radio.checked = tile.client === agent?.client;
        tile.command = tile.client === agent?.client ? agent.command : "";
      }
      command.value = agent?.command ?? "";
      needs.value = agent?.needs.join("\n") ?? "";
      variables.value = agent?.variables.join("\n") ?? "";
      refresh();
    },
  };
}

/**
 * @param {ClientStatus} status
 * @returns {AgentProblem | null}
 */
function problemOf({ problem, commands_problem }) {
  if (problem !== null) return { effect: "This agent cannot be woken.", cause: problem };
  if (commands_problem)
    return { effect: "Tasks that may run commands cannot start.", cause: commands_problem };
  return null;
}

/**
 * @param {string} client
 * @param {ClientStatus | null} status
 */
function summarise(client, status) {
  if (client === "custom") return "Any command";
  if (status === null) return CHECKING;
  const { command, version, problem } = status;
  if (command === null) return "Not installed";
  if (problem !== null) return version === null ? "Not usable" : `${version}, not usable`;
  if (status.commands_problem) return `${version}, cannot run commands`;
  return version === null ? "Checked after you save" : `Version ${version}`;
}

/** @param {HTMLTextAreaElement} area */
function linesOf(area) {
  return area.value
    .split("\n")
    .map((line) => line.trim())
    .filter(Boolean);
}
