// Choosing the agent to wake, with what the node finds out about each: its version, and what is in the way.

import { oneAtATime } from "../shared/action-runner.js";
/** @import { Client, Inspection, Inspections, Waking } from "../shared/types.js" */
import { get } from "../shared/api.js";
import { button, choice, el, field, filler, setText } from "../shared/dom.js";
import { withCommands } from "../shared/inline-code.js";

/** @typedef {Waking["agent"]} Agent */
/** @typedef {{effect: string, cause: string}} Obstacle */

/** @type {{client: Client, label: string}[]} */
const CLIENTS = [
  { client: "claude_code", label: "Claude Code" },
  { client: "codex", label: "Codex" },
  { client: "custom", label: "Another program" },
];

const LOOKING = "Looking for it…";
const PRESET_HINT = "Empty for the installed program. You can add --model; Drawbridge sets the rest.";
const CUSTOM_HINT = "Quoted as for a shell. It reads the prompt on standard input, and prints the answer.";

export function agentPicker() {
  const literal = { class: "literal", autocomplete: "off", spellcheck: "false" };
  const tiles = CLIENTS.map(({ client, label }) => {
    const radio = el("input", { type: "radio", name: "client" });
    const element = choice(label, radio, LOOKING, "preset");
    // Each keeps its own command, so that a look at another loses nothing.
    return { client, radio, element, hint: element.lastElementChild ?? element, command: "" };
  });
  const command = el("input", { type: "text", ...literal });
  const commandField = field("Command", command, PRESET_HINT);
  const needs = el("textarea", { rows: "2", placeholder: "~/.config/my-agent", ...literal });
  const variables = el("textarea", { rows: "2", placeholder: "MY_AGENT_API_KEY", ...literal });
  const findings = el("div", { class: "stack", "aria-live": "polite" });
  const caveats = el("div", { class: "stack" });
  const problem = el("p", { class: "problem", role: "alert" });
  const element = el(
    "div",
    { class: "stack" },
    el("fieldset", { class: "presets" }, el("legend", {}, "Agent"), ...tiles.map((tile) => tile.element)),
    problem,
    commandField,
    findings,
  );
  const extras = el(
    "details",
    { class: "tucked" },
    el("summary", {}, "More that the agent needs"),
    el(
      "div",
      { class: "stack" },
      field(
        "Extra readable paths",
        needs,
        "One a line, such as its script or configuration. Every run can read them, whoever asked.",
      ),
      field(
        "Environment variables",
        variables,
        "One name a line. Runs get the values that Drawbridge was started with.",
      ),
    ),
  );

  /** @type {Inspections | null} */
  let inspections = null;
  /** @type {Agent | null} */
  let saved = null;

  const picked = () => tiles.find(({ radio }) => radio.checked);
  const lookAgain = oneAtATime(problem, async () => {
    inspections = await get("/api/wake");
    refresh();
  });

  function retry() {
    picked()?.radio.focus();
    inspect(saved);
  }

  const showObstacle = filler(findings, (/** @type {Obstacle | null} */ obstacle) => [
    obstacle !== null &&
      el(
        "div",
        { class: "exposure decision" },
        el("p", {}, el("strong", {}, `${obstacle.effect} `), ...withCommands(obstacle.cause)),
        button("Look again", retry, "quiet"),
      ),
  ]);
  const showCaveats = filler(caveats, (/** @type {string[]} */ sentences) => [
    sentences.length > 0 &&
      el(
        "figure",
        { class: "caveats" },
        el("figcaption", {}, "Limits of the confinement"),
        el("ul", {}, ...sentences.map((sentence) => el("li", {}, ...withCommands(sentence)))),
      ),
  ]);

  /**
   * @param {{client: Client, command: string}} choice
   * @returns {Inspection | null}
   */
  function inspectionOf({ client, command }) {
    if (client === saved?.client && command === saved.command) return inspections?.current ?? null;
    const usual = inspections?.clients.find((entry) => entry.client === client);
    if (!usual || client === "custom" || command === "" || command === usual.command) return usual ?? null;
    // Another copy of the program is looked at once it is saved.
    return { command, version: null, problem: null, caveats: usual.caveats };
  }

  function refresh() {
    for (const tile of tiles) setText(tile.hint, summarise(tile.client, inspectionOf(tile)));
    const tile = picked();
    commandField.hidden = !tile;
    const inspection = tile && inspectionOf(tile);
    showObstacle(inspection ? obstacleIn(inspection) : null);
    showCaveats(inspection?.caveats ?? []);
    if (!tile) return;
    command.required = tile.client === "custom";
    command.placeholder = inspections?.clients.find(({ client }) => client === tile.client)?.command ?? "";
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
    inspections = null;
    refresh();
    lookAgain();
  }

  return {
    element,
    caveats,
    extras,
    inspect,
    lookAgain,
    focus: () => tiles[0]?.radio.focus(),

    /** @returns {Agent | null} */
    chosen() {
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
 * @param {Inspection} inspection
 * @returns {Obstacle | null}
 */
function obstacleIn({ problem, commands_problem }) {
  if (problem !== null) return { effect: "It cannot be woken.", cause: problem };
  if (commands_problem)
    return { effect: "No task that may run commands will start.", cause: commands_problem };
  return null;
}

/**
 * @param {Client} client
 * @param {Inspection | null} inspection
 */
function summarise(client, inspection) {
  if (client === "custom") return "Any command";
  if (inspection === null) return LOOKING;
  const { command, version, problem } = inspection;
  if (command === null) return "Not installed";
  if (problem !== null) return version === null ? "Not usable" : `${version}, not usable`;
  if (inspection.commands_problem) return `${version}, without commands`;
  return version === null ? "Checked once saved" : `Version ${version}`;
}

/** @param {HTMLTextAreaElement} area */
function linesOf(area) {
  return area.value
    .split("\n")
    .map((line) => line.trim())
    .filter(Boolean);
}
