// What approving a question, a file request or a task starts, as the present settings have it.

/** @import { Child } from "../shared/dom.js" */
/** @import { Access, Card, Client, Part, State, Waking } from "../shared/types.js" */
import { el, fact, filler } from "../shared/dom.js";
import { fileName } from "../shared/file-list.js";

/** @typedef {{wake: Waking | null, access: Access, sharesFolders: boolean}} Circumstances */

/** @type {Record<Client, string>} */
export const CLIENT_NAMES = { claude_code: "Claude Code", codex: "Codex", custom: "your command" };

/** Drawbridge cannot tell a custom command's own programs and calls from a task's. */
const NOT_ENFORCED = "Off, but not enforced for a custom command";
const OPEN_AGENT =
  "Nothing is woken. Your open agent picks this task up when it checks its inbox, and works with " +
  "whatever permissions you gave it: Drawbridge does not confine it.";

/**
 * Takes no room on a card that starts nothing.
 * @param {Card} card
 * @returns {Part<State>}
 */
export function runPlan({ kind, peer, about_task }) {
  const element = el("div", { class: "stack" });
  const show = filler(element, (/** @type {Circumstances} */ circumstances) => {
    if (kind === "task") return [taskPlan(peer, circumstances)];
    if (kind === "file_request") return [readingPlan(peer, "look for it", false, circumstances)];
    return kind === "question" ? [readingPlan(peer, "answer", about_task !== null, circumstances)] : [];
  });

  /** @param {State} state */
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
 * @param {Circumstances} circumstances
 */
function readingPlan(peer, purpose, aboutTask, { wake, access, sharesFolders }) {
  if (!wake?.wakes) return null;
  const shared = sharesFolders
    ? `the folders shared with ${peer}`
    : `no shared folder, since ${peer} has none`;
  return el(
    "p",
    {},
    `Once approved, this wakes ${CLIENT_NAMES[wake.agent.client]} to ${purpose}. It writes nothing, and can read `,
    aboutTask && "that task’s conversation and folder, and ",
    access.reach === "whole_computer" ? wide("the whole computer") : shared,
    ...(access.tools === "all" ? [". It has ", wide("all its tools"), "."] : ["."]),
  );
}

/**
 * @param {string} peer
 * @param {Circumstances} circumstances
 */
function taskPlan(peer, { wake, access, sharesFolders }) {
  if (!wake?.wakes || wake.folder === null) return planBox(el("p", {}, OPEN_AGENT));
  const folder = fileName(wake.folder);
  const readable = sharesFolders ? `All of that folder, and those shared with ${peer}` : "All of that folder";
  return planBox(
    el(
      "dl",
      { class: "facts" },
      ...fact("Agent", `Wakes ${CLIENT_NAMES[wake.agent.client]}, confined`),
      ...(wake.own_copy
        ? fact("Writes", "In its own copy of ", folder, ", for you to review")
        : fact("Writes", wide("Directly"), " in ", folder, ", with no patch to review")),
      ...fact("Reads", access.reach === "whole_computer" ? wide("The whole computer") : readable),
      ...fact("Tools", access.tools === "all" ? wide("All its tools") : "Files only"),
      ...fact("Commands", commands(wake)),
      ...fact("Internet", internet(wake, access)),
    ),
  );
}

/** @param {Waking} wake */
function commands({ agent, commands }) {
  if (commands) return wide("Allowed");
  if (agent.client === "custom") return wide(NOT_ENFORCED);
  return agent.client === "codex" ? wide("Off, but Codex always runs them, confined") : "Not allowed";
}

/**
 * @param {Waking} wake
 * @param {Access} access
 */
function internet({ agent, internet }, { tools }) {
  if (internet) return wide("Allowed");
  if (agent.client === "custom") return wide(NOT_ENFORCED);
  return tools === "all" ? wide("Only through your MCP servers") : "Not allowed";
}

/** @param {Child} content */
function planBox(content) {
  return el("figure", { class: "plan" }, el("figcaption", {}, "How it will run"), content);
}

/**
 * Points out whatever goes beyond the defaults.
 * @param {string} text
 */
function wide(text) {
  return el("strong", { class: "wide" }, text);
}
