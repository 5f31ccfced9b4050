// The requests that came before one in its thread, so that History shows the thread as one conversation.

import { get, PageError } from "../shared/api.js";
import { el } from "../shared/dom.js";
import { contextBlock } from "../shared/text.js";
import { exactTime } from "../shared/time.js";

/** @import { HistoryDetail, TurnView } from "../shared/types.js" */

/**
 * @param {TurnView} turn
 * @param {[asker: string, answerer: string]} agents
 * @param {() => {element: HTMLElement, load: () => void}} buildDetails Called when the turn is unfolded.
 */
export function earlierTurn({ created, asked, replied }, [asker, answerer], buildDetails) {
  const brief = el(
    "div",
    { class: "stack" },
    contextBlock(`Asked by ${asker} · ${exactTime(created)}`, asked),
    contextBlock(`Reply from ${answerer}`, replied),
  );
  const details = el("details", { class: "collapsible" }, el("summary", {}, "This turn in full"));
  details.addEventListener(
    "toggle",
    () => {
      const { element, load } = buildDetails();
      details.append(element);
      load();
    },
    { once: true },
  );
  details.addEventListener("toggle", () => {
    brief.hidden = details.open;
  });
  return el("div", { class: "stack earlier-turn" }, brief, details);
}

/**
 * History lists a thread under its latest request.
 * @param {string} id
 * @returns {Promise<string | null>} Null if History does not have the request.
 */
export async function latestInThread(id) {
  try {
    /** @type {HistoryDetail} */
    const { followed_by } = await get(`/api/history/${encodeURIComponent(id)}`);
    return (followed_by !== null && (await latestInThread(followed_by))) || id;
  } catch (error) {
    if (error instanceof PageError && error.code !== "not_running") return null;
    throw error;
  }
}
