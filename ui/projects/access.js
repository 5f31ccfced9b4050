// Who may use a project, and for what.

/** @import { Project, ProjectAccess } from "../shared/types.js" */

/** @type {Record<ProjectAccess, string>} */
export const ACCESS_LABELS = {
  not_shared: "Not shared",
  read: "Read",
  read_and_tasks: "Read and tasks",
  tasks_only: "Tasks only",
};

/**
 * What is set for the computer, or else what it gets through its teams.
 * @param {Project} project
 * @param {string} peerKey
 * @returns {ProjectAccess}
 */
export function accessOf({ peers, through_teams }, peerKey) {
  return peers[peerKey] ?? through_teams?.[peerKey] ?? "not_shared";
}

/**
 * @param {Project} project
 * @param {string} peerKey
 */
export function isReadableBy(project, peerKey) {
  return ["read", "read_and_tasks"].includes(accessOf(project, peerKey));
}

/**
 * @param {Project} project
 * @param {string} peerKey
 */
export function takesTasksFrom(project, peerKey) {
  return ["read_and_tasks", "tasks_only"].includes(accessOf(project, peerKey));
}
