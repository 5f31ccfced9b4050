// The agent clients that the node knows. The list is fixed for each version, so it is loaded once.

/**
 * @typedef {object} KnownClient
 * @property {string} id
 * @property {string} name
 * @property {"switchable" | "always_confined" | "uncontrolled" | null} commands How far Drawbridge
 *   controls its commands when it is woken. Null if it cannot be woken.
 * @property {string | null} guard_name What `drawbridge guard init` calls it, if it can be guarded.
 */

/** @type {KnownClient[]} */
export const CLIENTS = await (await fetch("/ui/clients.json")).json();

/** @param {string} id */
export function findClient(id) {
  return CLIENTS.find((client) => client.id === id);
}

/** @param {string} id */
export function clientName(id) {
  return id === "custom" ? "your command" : (findClient(id)?.name ?? id);
}
