// One saved project: who has it, what its tasks may do, and Edit and Remove.

import { actionRunner } from "../shared/action-runner.js";
import { button, el, fact, idOf, renderOnChange } from "../shared/dom.js";
import { fileName } from "../shared/file-list.js";
import { formatList, plural } from "../shared/format.js";
import { inlineText } from "../shared/hidden-characters.js";
import { command } from "../shared/inline-code.js";
import { touch } from "../shared/passkey.js";
import { ACCESS_LABELS, takesTasksFrom } from "./access.js";

/** @import { Component, Project } from "../shared/types.js" */

/**
 * @typedef {object} ProjectRow
 * @property {Project} project
 * @property {{key: string, name: string}[]} peers
 * @property {{key: string, name: string}[]} teams
 * @property {boolean} wakes Whether waking is on.
 * @property {boolean} isMissing
 */

/**
 * @param {ProjectRow} first
 * @param {(project: Project) => void} edit
 * @returns {Component<ProjectRow>}
 */
export function projectPanel(first, edit) {
  let { project } = first;
  const { problem, run } = actionRunner();
  const heading = el("h2");
  const body = el("div", { class: "stack" });
  const showName = renderOnChange(heading, (/** @type {string} */ name) => [inlineText(name)]);
  const showBody = renderOnChange(body, describe);
  const buttons = [
    button("Edit", () => edit(project)),
    button("Remove", () => run(() => touch({ type: "remove_project", id: project.id })), "quiet"),
  ];
  for (const control of buttons) control.setAttribute("aria-describedby", idOf(heading));
  const element = el(
    "article",
    { class: "panel project", "aria-labelledby": idOf(heading) },
    el("header", {}, heading, el("div", { class: "actions" }, ...buttons)),
    body,
    problem,
  );

  /** @param {ProjectRow} row */
  function update(row) {
    ({ project } = row);
    showName(project.name);
    showBody(row);
  }

  return { element, update };
}

/** @param {ProjectRow} row */
function describe({ project, peers, teams, wakes, isMissing }) {
  const chosen = [
    ...teams.map(({ key, name }) => ({ name: `the team ${name}`, access: project.teams?.[key] })),
    ...peers.map(({ key, name }) => ({ name, access: project.peers[key] })),
  ];
  const shares = chosen.flatMap(({ name, access }) =>
    access ? `${name} (${ACCESS_LABELS[access].toLowerCase()})` : [],
  );
  const takesTasks = peers.some(({ key }) => takesTasksFrom(project, key));
  return [
    project.description !== "" && el("p", {}, inlineText(project.description)),
    isMissing &&
      el(
        "p",
        { class: "risk-warning" },
        el("strong", {}, "Its folder is missing. "),
        "If you moved it, choose Edit and give its new place.",
      ),
    el(
      "dl",
      { class: "facts" },
      ...fact("Folder", fileName(project.folder)),
      ...fact("Shared with", shares.length > 0 ? formatList(shares) : "Nobody"),
      ...(takesTasks ? fact("Tasks", ...describeTasks(project, wakes)) : []),
      ...(project.test_command === null ? [] : fact("Tests", command(project.test_command))),
    ),
  ];
}

/**
 * @param {Project} project
 * @param {boolean} wakes
 */
function describeTasks({ own_copy, commands, internet, reads_repository }, wakes) {
  if (!wakes) {
    const settings = el("a", { href: "#/settings/wake" }, "turn on waking");
    return ["Go to your own agent, with no sandbox or tests, until you ", settings];
  }
  const place = reads_repository ? "a copy of the whole repository" : "a copy";
  const hosts = typeof internet === "object" ? `internet to ${plural(internet.hosts.length, "host")}` : null;
  const parts = [
    own_copy ? `Work in ${place}` : "Work in place",
    commands ? "may run commands" : "no commands",
    hosts ?? (internet === "all" ? "all of the internet" : "no internet"),
  ];
  return [parts.join(", ")];
}
