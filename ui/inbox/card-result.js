// What takes the place of a card that has been decided: its result, kept up to date as the request goes on.

import { otherComputerOf } from "../other-computers/card-ids.js";
import { coalescedLoader } from "../shared/action-runner.js";
import { get } from "../shared/api.js";
import { el } from "../shared/dom.js";
import { clearStatus, revise } from "../shared/status.js";

/** @import { HistoryRow, StateReply } from "../shared/types.js" */

/** The first message stays at least this long. */
const READING_TIME_MS = 5000;

/** @type {{id: string, isShown: () => boolean} | null} */
let followed = null;
/** @type {StateReply | null} */
let latest = null;

const refresh = coalescedLoader(el("p"), async () => {
  const current = followed;
  if (!current?.isShown() || !latest) return;
  // A newer card or a notice now says where the request stands.
  if ([...latest.cards, ...latest.notices].some(({ id }) => id === current.id)) return clearStatus();
  /** @type {HistoryRow | null} */
  const row = await get(`/api/history/${current.id}`).catch(() => null);
  if (row?.open || followed !== current) return;
  followed = null;
  if (row && current.isShown()) revise(row.message);
});

/**
 * @param {string} id Of a request that was approved.
 * @param {() => boolean} isShown
 */
export function followRequest(id, isShown) {
  if (otherComputerOf(id)) return;
  setTimeout(() => {
    if (!isShown()) return;
    followed = { id, isShown };
    refresh();
  }, READING_TIME_MS);
}

/** @param {StateReply} state */
export function updateResult(state) {
  latest = state;
  refresh();
}
