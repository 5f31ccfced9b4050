// What a person does about a team on the page.

/** @import { Computer } from "./harness.js" */
import { until } from "./until.js";

/**
 * @param {Computer} computer
 * @param {string} name
 */
export async function createTeam({ person }, name) {
  await person.goTo("Computers");
  await person.fill(person.page, { "Team name": name });
  await person.press("Create team");
}

/**
 * @param {Computer} computer
 * @param {string} name
 */
export async function teamPanel({ person }, name) {
  await person.goTo("Computers");
  return person.page.getByRole("region", { name: `Team ${name}` });
}

/**
 * Approves the card of newcomers, once it lists `count` of them.
 * @param {Computer} computer
 * @param {number} count
 */
export async function approveNewcomers({ name, person }, count) {
  await person.goTo("Inbox");
  const listed = person.card("in the team").locator(".members li");
  await until(`${name}'s card to list ${count} newcomers`, async () => (await listed.count()) === count);
  return person.decide("Approve", "in the team");
}

/**
 * @param {Computer} computer
 * @param {number} count
 */
export function hasPeersOnline({ name, agent }, count) {
  return until(`${name} to have ${count} peers, all online`, async () => {
    const { peers } = await agent.call("whoami");
    return peers.length === count && peers.every((peer) => peer.online);
  });
}
