// The selects that say what each team and each computer may do with a project.

import { el, field, setText } from "../shared/dom.js";
import { liveList } from "../shared/live-list.js";
import { ACCESS_LABELS } from "./access.js";

/** @import { Project, ProjectAccess, StateReply } from "../shared/types.js" */

/** @typedef {{key: string, label: string, hasTeam: boolean}} Row */

const HINT =
  "With Read, they see its name and description, and can ask about it and for its files. Your rules for " +
  "them still apply.";

/** @param {Project | null} saved */
export function sharingSelects(saved) {
  const teamSelects = selectList(saved?.teams ?? {});
  const peerSelects = selectList(saved?.peers ?? {});
  const hint = el("p", { class: "hint" });

  return {
    element: el(
      "fieldset",
      { class: "sharing" },
      el("legend", {}, "Share with"),
      hint,
      teamSelects.element,
      peerSelects.element,
    ),
    readForm: () => ({ teams: teamSelects.readForm(), peers: peerSelects.readForm() }),

    /** @param {StateReply} state */
    update({ peers, teams }) {
      const joined = teams.filter((team) => team.is_joined);
      const members = joined
        .flatMap((team) => team.members)
        .filter(({ status }) => status !== "not_approved");
      teamSelects.update(joined.map(({ id, name }) => ({ key: id, label: `Team ${name}`, hasTeam: false })));
      peerSelects.update(
        peers.map(({ key, name }) => ({
          key,
          label: name,
          hasTeam: members.some((member) => member.key === key),
        })),
      );
      setText(
        hint,
        peers.length + joined.length === 0
          ? "No computer is paired yet. You can share this project later."
          : HINT,
      );
    },
  };
}

/** @param {Partial<Record<string, ProjectAccess>>} saved */
function selectList(saved) {
  const selects = liveList(el("div", { class: "rules" }), {
    key: (/** @type {Row} */ { key, hasTeam }) => `${key} ${hasTeam}`,
    create({ key, label, hasTeam }) {
      const current = saved[key];
      const choices = Object.entries({
        "": hasTeam ? "As for its team" : ACCESS_LABELS.not_shared,
        ...ACCESS_LABELS,
      });
      // "Tasks only" keeps the reach of a wake folder from before projects, and cannot be newly chosen.
      const offered = choices.filter(([value]) =>
        value === "not_shared" ? hasTeam : value !== "tasks_only" || value === current,
      );
      const options = offered.map(([value, text]) =>
        el("option", { value, selected: value === current }, text),
      );
      return { element: field(label, el("select", { "data-key": key }, ...options)) };
    },
  });

  return {
    element: selects.element,

    /** @returns {Record<string, ProjectAccess>} */
    readForm() {
      const chosen = [...selects.element.querySelectorAll("select")].filter(({ value }) => value !== "");
      return Object.fromEntries(chosen.map(({ dataset, value }) => [dataset.key, value]));
    },

    /** @param {Row[]} rows */
    update(rows) {
      selects.update(rows);
      selects.element.hidden = rows.length === 0;
    },
  };
}
