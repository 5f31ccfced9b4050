// Describes the run that approving a question, a file request or a task would start with the current
// settings.

import { clientName, findClient } from "../shared/clients.js";
import { el, fact, renderOnChange } from "../shared/dom.js";
import { fileName } from "../shared/file-list.js";

/** @import { Child } from "../shared/dom.js" */
/** @import { Access, CardView, Component, StateReply, WakeSettings } from "../shared/types.js" */

/** @typedef {{wake: WakeSettings | null, access: Access, sharesFolders: boolean}} RunContext */

/** Drawbridge cannot tell a custom command's own programs and calls from a task's. */
const NOT_ENFORCED = "Off, but not enforced for a custom command";
const OPEN_AGENT =
  "No agent is woken. Your own agent picks this task up when it checks its inbox. It works with the " +
  "permissions that you gave it, outside Drawbridge’s sandbox.";

/**
 * The element is empty if approving the card starts no run.
 * @param {CardView} card
 * @returns {Component<StateReply>}
 */
export function runPlan({ kind, peer, about_task }) {
  const element = el("div", { class: "stack" });
  const show = renderOnChange(element, (/** @type {RunContext} */ context) => {
    if (kind === "task") return [taskPlan(peer, context)];
    if (kind === "file_request") return [readingPlan(peer, "look for it", false, context)];
    return kind === "question" ? [readingPlan(peer, "answer", about_task !== null, context)] : [];
  });

  /** @param {StateReply} state */
  function update({ wake, peers }) {
    const asker = peers.find(({ name }) => name === peer);
    if (asker) show({ wake, access: asker.access, sharesFolders: asker.folders.length > 0 });
  }

  return { element, update };
}

/**
 * @param {string} peer
 * @param {string} purpose
 * @param {boolean} aboutTask
 * @param {RunContext} context
 */
function readingPlan(peer, purpose, aboutTask, { wake, access, sharesFolders }) {
  if (!wake?.wakes) return null;
  const shared = sharesFolders
    ? `the folders shared with ${peer}`
    : `no shared folder, since ${peer} has none`;
  return el(
    "p",
    {},
    `Once approved, this wakes ${clientName(wake.agent.client)} to ${purpose}. ` +
      "It cannot write files, and can read ",
    aboutTask && "that task’s conversation and folder, and ",
    access.reach === "whole_computer" ? beyondDefault("the whole computer") : shared,
    ...(access.tools === "all" ? [". It has ", beyondDefault("all its tools"), "."] : ["."]),
  );
}

/**
 * @param {string} peer
 * @param {RunContext} context
 */
function taskPlan(peer, { wake, access, sharesFolders }) {
  if (!wake?.wakes || wake.folder === null) return planBox(el("p", {}, OPEN_AGENT));
  const folder = fileName(wake.folder);
  const readable = sharesFolders ? `All of that folder, and those shared with ${peer}` : "All of that folder";
  return planBox(
    el(
      "dl",
      { class: "facts" },
      ...fact("Agent", `Wakes ${clientName(wake.agent.client)} in a sandbox`),
      ...(wake.own_copy
        ? fact("Writes", "In its own copy of ", folder, ", for you to review")
        : fact("Writes", beyondDefault("Directly"), " in ", folder, ", with no patch to review")),
      ...fact("Reads", access.reach === "whole_computer" ? beyondDefault("The whole computer") : readable),
      ...fact("Tools", access.tools === "all" ? beyondDefault("All its tools") : "Files only"),
      ...fact("Commands", commands(wake)),
      ...fact("Internet", internet(wake, access)),
    ),
  );
}

/** @param {WakeSettings} wake */
function commands({ agent, commands }) {
  if (commands) return beyondDefault("Allowed");
  const control = findClient(agent.client)?.commands;
  if (control === "switchable") return "Not allowed";
  return control === "always_confined"
    ? beyondDefault(`Off, but ${clientName(agent.client)} can always run commands in the sandbox`)
    : beyondDefault(NOT_ENFORCED);
}

/**
 * @param {WakeSettings} wake
 * @param {Access} access
 */
function internet({ agent, internet }, { tools }) {
  if (internet) return beyondDefault("Allowed");
  if (findClient(agent.client)?.commands === "uncontrolled") return beyondDefault(NOT_ENFORCED);
  return tools === "all" ? beyondDefault("Only through your MCP servers") : "Not allowed";
}

/** @param {Child} content */
function planBox(content) {
  return el("figure", { class: "plan" }, el("figcaption", {}, "How it will run"), content);
}

/**
 * Highlights a permission that goes beyond the defaults.
 * @param {string} text
 */
function beyondDefault(text) {
  return el("strong", { class: "beyond-default" }, text);
}
