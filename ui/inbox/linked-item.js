// Opens the Inbox at the item that the address names, as in #/inbox/ID. Notifications use that address.

import { readState } from "../shared/state.js";

/** @import { StateReply } from "../shared/types.js" */

/**
 * Call it after each update of the Inbox.
 * @param {HTMLElement} inbox
 * @param {StateReply} state
 */
export async function showLinkedItem(inbox, state) {
  const address = location.hash;
  const [, id] = /^#\/inbox\/([0-9a-f]+)$/.exec(address) ?? [];
  if (!id) return;
  const item = inbox.querySelector(`:is(article, details)[data-request="${findItem(state, id)}"]`);
  if (item instanceof HTMLElement) {
    history.replaceState(null, "", "#/inbox");
    // Wait for the shell, which scrolls to the top whenever the address changes.
    queueMicrotask(() => reveal(item));
    return;
  }
  // A tab in the background may be behind. If so, its next update has the item.
  const current = await readState().catch(() => null);
  if (current && !findItem(current, id) && location.hash === address) location.replace(`#/history/${id}`);
}

/**
 * @param {StateReply} state
 * @param {string} id Of a card or a request. A task stands for its patch, and an attachment for its card.
 */
function findItem({ cards, for_agent }, id) {
  const item =
    [...cards, ...for_agent].find((item) => item.id === id) ??
    cards.find(({ patch, attachments }) => patch?.task === id || attachments.some((card) => card.id === id));
  return item?.id;
}

/** @param {HTMLElement} item */
function reveal(item) {
  // A card gets the focus itself, because a key that is pressed by accident must not approve it.
  if (item instanceof HTMLDetailsElement) item.open = true;
  else item.tabIndex = -1;
  const target = /** @type {HTMLElement} */ (item.querySelector(":scope > summary") ?? item);
  target.scrollIntoView();
  target.focus({ preventScroll: true });
}
