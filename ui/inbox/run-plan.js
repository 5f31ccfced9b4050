// Describes the run that approving a question, a file request or a task would start with the current
// settings.

import { isReadableBy } from "../projects/access.js";
import { get } from "../shared/api.js";
import { clientName, findClient } from "../shared/clients.js";
import { el, fact, renderOnChange, setText } from "../shared/dom.js";
import { fileName } from "../shared/file-list.js";
import { command, withInlineCode } from "../shared/inline-code.js";

/** @import { Child } from "../shared/dom.js" */
/** @import { Access, CardView, Project, StateReply, WakeSettings } from "../shared/types.js" */

/**
 * @typedef {object} RunContext
 * @property {WakeSettings | null} wake
 * @property {Access} access
 * @property {string[]} shared The ids of the projects that the peer can read.
 * @property {Project | null} project
 * @property {boolean} isPlainFolder Whether the project is known to be outside any git repository.
 */

/** Drawbridge cannot tell a custom command's own programs and calls from a task's. */
const NOT_ENFORCED = "Off, but not enforced for a custom command";
const OWN_AGENT =
  "Your own agent picks this task up when it checks its inbox. It works with the permissions that you " +
  "gave it, outside Drawbridge’s sandbox.";

/**
 * The element is empty if approving the card starts no run.
 * @param {CardView} card
 */
export function runPlan(card) {
  const element = el("div", { class: "stack" });
  const show = renderOnChange(element, (/** @type {RunContext} */ context) => {
    if (card.kind === "task") return [taskPlan(card, context), loginWarning(context)];
    if (card.kind === "file_request") return [readingPlan(card, "look for it", context)];
    return card.kind === "question" ? [readingPlan(card, "answer", context), loginWarning(context)] : [];
  });

  /**
   * @param {StateReply} state
   * @param {Project | null} [project] The one that a task would work in.
   */
  function update({ wake, peers, projects }, project = null, isPlainFolder = false) {
    const asker = peers.find(({ name }) => name === card.peer);
    if (!asker) return;
    const shared = projects.filter((each) => isReadableBy(each, asker.key)).map(({ id }) => id);
    show({ wake, access: asker.access, shared, project, isPlainFolder });
  }

  return { element, update };
}

/**
 * Stays hidden unless the node finds that the agent could not use its provider.
 * @param {RunContext} context
 */
function loginWarning({ wake }) {
  if (!wake?.wakes || wake.agent.client === "custom") return null;
  const warning = el("p", { class: "problem" });
  warning.hidden = true;
  get("/api/wake/login")
    .then((/** @type {string | null} */ cause) => {
      if (cause === null) return;
      warning.append("Your agent cannot be woken now. ", ...withInlineCode(cause));
      warning.hidden = false;
    })
    // The page already says when the node does not answer.
    .catch(() => {});
  return warning;
}

/**
 * @param {CardView} card
 * @param {string} purpose
 * @param {RunContext} context
 */
function readingPlan({ peer, about_task, attachments }, purpose, { wake, access, shared }) {
  if (!wake?.wakes) return null;
  const hasMaterial = shared.length > 0 || about_task !== null || attachments.length > 0;
  if (!hasMaterial && access.reach !== "whole_computer" && access.tools !== "all") {
    const share = el("a", { href: "#/projects" }, "share a project");
    return el(
      "p",
      {},
      "No agent is woken until you ",
      share,
      ` with ${peer}, so this goes to your own agent.`,
    );
  }
  const projects =
    shared.length > 0 ? `the projects shared with ${peer}` : `no project, since ${peer} has none`;
  return el(
    "p",
    {},
    `Once approved, this wakes ${clientName(wake.agent.client)} to ${purpose}. ` +
      "It cannot write files, and can read ",
    about_task !== null && "that task’s conversation and folder, and ",
    attachments.length > 0 && "what is attached, and ",
    access.reach === "whole_computer" ? beyondDefault("the whole computer") : projects,
    ...(access.tools === "all" ? [". It has ", beyondDefault("all its tools"), "."] : ["."]),
  );
}

/**
 * @param {CardView} card
 * @param {RunContext} context
 */
function taskPlan(card, { wake, access, shared, project, isPlainFolder }) {
  const askedBase = card.base === null ? [] : fact("Base", command(card.base));
  if (!wake?.wakes || project === null) {
    const cause = wake?.wakes ? "No agent is woken, because the task has no project." : "No agent is woken.";
    const facts = askedBase.length > 0 && el("dl", { class: "facts" }, ...askedBase);
    return planBox(
      el("div", { class: "stack" }, el("p", { class: "own-agent" }, `${cause} ${OWN_AGENT}`), facts),
    );
  }
  const folder = fileName(project.folder);
  return planBox(
    el(
      "dl",
      { class: "facts" },
      ...fact(
        "Agent",
        `Wakes ${clientName(wake.agent.client)} in a sandbox`,
        ...(access.tools === "all" ? [", with ", beyondDefault("all its tools")] : []),
      ),
      ...(project.own_copy
        ? fact("Writes", "In its own copy of ", folder, ", for you to review")
        : fact("Writes", beyondDefault("Directly"), " in ", folder, ", with no patch to review")),
      ...fact("Base", base(card, project.own_copy && !isPlainFolder)),
      ...fact("Reads", ...readable(card.peer, access, shared, project)),
      ...fact("Commands", commands(wake, project)),
      ...fact("Internet", internet(wake, project, access)),
      ...(project.test_command === null
        ? []
        : fact(
            "Tests",
            "Afterwards, Drawbridge runs ",
            command(project.test_command),
            " on the task’s code",
          )),
    ),
  );
}

/**
 * @param {CardView} card
 * @param {boolean} startsFromCommit
 */
function base({ base, continues_copy }, startsFromCommit) {
  if (continues_copy) return "Where the earlier task left off";
  if (base !== null) return command(base);
  return startsFromCommit ? "Your current commit" : "The files as they are";
}

/**
 * @param {string} peer
 * @param {Access} access
 * @param {string[]} shared
 * @param {Project} project
 */
function readable(peer, { reach }, shared, { id, reads_repository }) {
  if (reach === "whole_computer") return [beyondDefault("The whole computer")];
  return [
    reads_repository ? beyondDefault("Its whole repository") : "All of that folder",
    shared.some((other) => other !== id) && `, and the other projects shared with ${peer}`,
  ];
}

/**
 * @param {WakeSettings} wake
 * @param {Project} project
 */
function commands({ agent }, { commands }) {
  if (commands) return beyondDefault("Allowed");
  const control = findClient(agent.client)?.commands;
  if (control === "switchable") return "Not allowed";
  return control === "always_confined"
    ? beyondDefault(`Off, but ${clientName(agent.client)} can always run commands in the sandbox`)
    : beyondDefault(NOT_ENFORCED);
}

/**
 * @param {WakeSettings} wake
 * @param {Project} project
 * @param {Access} access
 */
function internet({ agent }, { internet }, { tools }) {
  if (internet === "all") return beyondDefault("Allowed");
  const isEnforced = findClient(agent.client)?.commands !== "uncontrolled";
  if (internet !== "off") {
    if (!isEnforced) return beyondDefault("Only named hosts, but not enforced for a custom command");
    return beyondDefault(
      `Only ${internet.hosts.join(", ")}${tools === "all" ? ", and your MCP servers" : ""}`,
    );
  }
  if (!isEnforced) return beyondDefault(NOT_ENFORCED);
  return tools === "all" ? beyondDefault("Only through your MCP servers") : "Not allowed";
}

/**
 * A line for a card's lead, which names whatever the plan below it highlights.
 * @param {HTMLElement} plan Or an element around it.
 */
export function beyondDefaults(plan) {
  const line = el("p", { class: "caution", hidden: true });
  function update() {
    const names = [...plan.querySelectorAll(".beyond-default")].map((part) =>
      (part.closest("dd")?.previousElementSibling ?? part).textContent?.toLowerCase(),
    );
    const beyond = names.length > 0 ? `This run gets more than the defaults: ${names.join(", ")}.` : "";
    setText(
      line,
      plan.querySelector(".own-agent") ? "Your own agent would do this, with no sandbox." : beyond,
    );
    line.hidden = !line.hasChildNodes();
  }
  new MutationObserver(update).observe(plan, { childList: true, subtree: true });
  return line;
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
