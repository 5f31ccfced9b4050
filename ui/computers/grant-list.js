// A paired computer's active grants, each with a button that revokes it.

import { postForMessage } from "../shared/api.js";
import { button, el, idOf, setText } from "../shared/dom.js";
import { liveList } from "../shared/live-list.js";
import { exactTime } from "../shared/time.js";

/** @import { ActionRunner } from "../shared/action-runner.js" */
/** @import { Component, Grant, PeerView } from "../shared/types.js" */

/**
 * @param {string} peer
 * @param {ActionRunner["run"]} run
 * @returns {Component<PeerView["grants"]>}
 */
export function grantList(peer, run) {
  return liveList(el("ul", { class: "grants" }), {
    key: (/** @type {Grant} */ { id }) => id,
    create({ id, whose, until }) {
      const what =
        whose === "theirs" ? `${peer}’s questions, and the answers` : `Your agent’s questions to ${peer}`;
      const terms = el("span", { class: "hint" });
      const text = el("p", {}, el("strong", {}, "Allowed without a card: "), what, terms);
      const revoke = button("Revoke", () => run(() => postForMessage("/api/grants/revoke", { id })));
      revoke.setAttribute("aria-describedby", idOf(text));
      return {
        element: el("li", { class: "action-row" }, text, el("div", { class: "actions" }, revoke)),
        update: ({ left, count }) => setText(terms, ` ${left} of ${count} left, until ${exactTime(until)}`),
      };
    },
    appendOnly: true,
  });
}
