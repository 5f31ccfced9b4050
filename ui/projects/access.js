// Who may use a project, and for what.

/** @import { Project, ProjectAccess } from "../shared/types.js" */

/** @type {Record<ProjectAccess, string>} */
export const ACCESS_LABELS = { read: "Read", read_and_tasks: "Read and tasks", tasks_only: "Tasks only" };

/**
 * @param {Project} project
 * @param {string} peerKey
 */
export function isReadableBy({ peers }, peerKey) {
  return peers[peerKey] === "read" || peers[peerKey] === "read_and_tasks";
}

/**
 * @param {Project} project
 * @param {string} peerKey
 */
export function takesTasksFrom({ peers }, peerKey) {
  return peers[peerKey] === "read_and_tasks" || peers[peerKey] === "tasks_only";
}
