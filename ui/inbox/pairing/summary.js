// Says in plain words what the choices on a pairing card allow.

import { clientName } from "../../shared/clients.js";
import { formatList } from "../../shared/format.js";

/** @import { Rule, Rules, WakeSettings } from "../../shared/types.js" */
/** @import { ChosenProject } from "./project-choices.js" */

/** @type {Record<keyof Rules, string>} */
const GOVERNED = {
  questions: "its questions",
  sending: "the messages and files that your agent sends it",
  files: "its requests for shared files",
  tasks: "its tasks",
  brain: "its searching and copying of your shared decisions",
};

/**
 * @param {string} peer
 * @param {Rules | null} rules Null if the team's apply.
 * @param {ChosenProject[]} projects
 * @param {WakeSettings | null} wake As it will be.
 */
export function describePairing(peer, rules, projects, wake) {
  const names = (/** @type {ChosenProject[]} */ list) =>
    formatList(list.map(({ project }) => project.name || project.folder));
  const forTasks = projects.filter(({ access }) => access === "read_and_tasks");
  const asks =
    projects.length > 0 ? `ask about and fetch from ${names(projects)}` : "send your agent requests";
  const tasks = forTasks.length > 0 ? `, and propose tasks in ${names(forTasks)}` : "";
  const woken =
    wake?.wakes && projects.length > 0 ? `, and ${clientName(wake.agent.client)} is woken to answer` : "";
  const idle = wake?.wakes && projects.length === 0 ? " Your agent is woken only for a shared project." : "";
  return `${peer} can then ${asks}${tasks}${woken}. ${describeRules(rules)}${idle}`;
}

/** @param {Rules | null} rules */
function describeRules(rules) {
  if (rules === null) return "The team’s rules apply.";
  const governedBy = (/** @type {Rule} */ value) =>
    Object.entries(GOVERNED).flatMap(([key, what]) =>
      rules[/** @type {keyof Rules} */ (key)] === value ? [what] : [],
    );
  const automatic = governedBy("automatic");
  const never = governedBy("never");
  if (automatic.length + never.length === 0) return "Each request, in or out, waits for your approval.";
  return [
    automatic.length > 0 ? `Automatic, unless flagged: ${automatic.join("; ")}. ` : "",
    never.length > 0 ? `Always denied: ${never.join("; ")}. ` : "",
    "The rest waits for your approval.",
  ].join("");
}
