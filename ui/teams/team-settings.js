// What an approved member of a team gets, in words.

import { RULES } from "../computers/rule-selects.js";
import { ACCESS_LABELS } from "../projects/access.js";
import { el, fact } from "../shared/dom.js";
import { formatList } from "../shared/format.js";
import { inlineText } from "../shared/hidden-characters.js";
import { exactTime } from "../shared/time.js";

/** @import { TeamGrant, TeamSettings } from "../shared/types.js" */

/** @param {TeamSettings} settings */
export function settingsFacts({ rules, grant, projects }) {
  const each = RULES.map(({ key, label, choices }) => `${label}: ${choices[rules[key]]}`);
  return el(
    "dl",
    { class: "facts" },
    ...fact("Team’s rules", each.join(" · ")),
    ...fact("Projects", inlineText(describeProjects(projects))),
    ...(grant ? fact("Without a card", describeGrant(grant)) : []),
  );
}

/** @param {TeamSettings["projects"]} projects */
export function describeProjects(projects) {
  const each = projects.map(({ name, access }) => `${name} (${ACCESS_LABELS[access].toLowerCase()})`);
  return each.length > 0 ? formatList(each) : "none";
}

/** @param {TeamGrant} grant */
export function describeGrant({ whose, count, until }) {
  const what = whose === "theirs" ? "from each member, and the answers" : "from your agent to each member";
  return `up to ${count} questions ${what}, until ${exactTime(until)}`;
}
