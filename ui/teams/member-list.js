// A team's members, each with what an admin can do about it.

import { button, el, idOf, renderOnChange } from "../shared/dom.js";
import { liveList } from "../shared/live-list.js";

/** @import { Component, MemberView, TeamChange, TeamView } from "../shared/types.js" */

/** @typedef {{member: MemberView, canManage: boolean, isJoined: boolean}} Row */

/** @type {Record<MemberView["status"], string | null>} */
const STATUS_LABELS = {
  this_computer: "This computer",
  paired: null,
  unconfirmed: "Has not linked yet",
  not_approved: "Not approved by you",
};

/**
 * @param {string} team
 * @param {(change: TeamChange) => void} change
 * @returns {Component<TeamView>}
 */
export function memberList(team, change) {
  /** @param {Row} row */
  function describe({ member: { key, name, is_admin, status, has_own_rules }, canManage, isJoined }) {
    const labels = [is_admin && "Admin", STATUS_LABELS[status], has_own_rules && "Has its own rules"];
    const text = el(
      "p",
      {},
      el("strong", {}, name),
      ...labels.flatMap((label) => (label ? [" ", el("span", { class: "tag" }, label)] : [])),
    );
    const isOwn = status === "this_computer";
    const remove = () => change({ kind: "remove", team, key });
    const buttons = [
      canManage &&
        !is_admin &&
        button("Make admin", () => change({ kind: "make_admin", team, key }), "quiet"),
      canManage && !isOwn && button("Remove", remove, "quiet"),
      isJoined && isOwn && button("Leave the team", remove, "quiet"),
    ];
    for (const control of buttons) if (control) control.setAttribute("aria-describedby", idOf(text));
    return [text, el("div", { class: "actions" }, ...buttons)];
  }

  const list = liveList(el("ul", { class: "members" }), {
    key: (/** @type {Row} */ { member }) => member.key,
    create() {
      const element = el("li", { class: "action-row" });
      return { element, update: renderOnChange(element, describe) };
    },
  });
  return {
    element: list.element,
    update: ({ members, is_admin, is_joined }) =>
      list.update(
        members.map((member) => ({ member, canManage: is_admin && is_joined, isJoined: is_joined })),
      ),
  };
}
