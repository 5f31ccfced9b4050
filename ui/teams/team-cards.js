// The cards about a team: its newcomers, and a change that a program has proposed.

import { cardFrame } from "../inbox/card.js";
import { el, renderOnChange } from "../shared/dom.js";
import { formatList, plural } from "../shared/format.js";
import { settingsFacts } from "./team-settings.js";

/** @import { CardView, Component, Introduction, StateReply, TeamCardView, TeamSettings } from "../shared/types.js" */

/**
 * @param {CardView} card
 * @param {TeamCardView} team
 * @returns {{element: HTMLElement, update?: (state: StateReply) => void}}
 */
export function teamCard(card, team) {
  return team.introduction
    ? introductionCard(card, team.name, team.introduction)
    : { element: changeCard(card, team) };
}

/**
 * What approving a card gives its computers. It follows the team's settings, which can change while the
 * card waits.
 * @param {CardView} card
 * @returns {Component<StateReply>}
 */
export function liveSettings({ id, team }) {
  const element = el("div", { class: "stack" });
  const show = renderOnChange(element, (/** @type {TeamSettings | null} */ settings) => [
    settings && settingsFacts(settings),
  ]);
  show(team?.settings ?? null);
  return {
    element,
    update: ({ cards }) => show(cards.find((card) => card.id === id)?.team?.settings ?? null),
  };
}

/**
 * @param {CardView} card
 * @param {string} team
 * @param {Introduction} introduction
 */
function introductionCard(card, team, { joins, newcomers }) {
  const who =
    newcomers.length > 3
      ? plural(newcomers.length, "computer")
      : formatList(newcomers.map(({ name }) => name));
  const frame = cardFrame(
    card,
    "Team",
    joins ? `Join the team ${team}?` : `New to you in the team ${team}: ${who}`,
  );
  const lines = newcomers.map(({ name, vouched_for_by, is_paired }) =>
    el(
      "li",
      {},
      el("strong", {}, name),
      vouched_for_by === null ? ", who founded the team" : `, vouched for by ${vouched_for_by}`,
      is_paired && " (paired with you already)",
    ),
  );
  const settings = liveSettings(card);
  const element = frame.complete(
    el("ul", { class: "members" }, ...lines),
    el("p", {}, "You compare no safety number here, so you rely on the admin who vouches for each computer."),
    settings.element,
    ...frame.approval("Approving pairs you with each computer listed, with these rules and projects."),
  );
  return { element, update: settings.update };
}

/**
 * @param {CardView} card
 * @param {TeamCardView} team
 */
function changeCard(card, { name, removes }) {
  const [title, effect] =
    removes === null
      ? [
          `Create the team ${name}?`,
          "Approving creates the team, with this computer as its admin and only member.",
        ]
      : removes === card.peer
        ? [`Leave the team ${name}?`, "Approving ends the pairings and the access that came with this team."]
        : [
            `Remove ${removes} from the team ${name}?`,
            "Approving ends its access here, and on every member’s computer that hears of it.",
          ];
  const frame = cardFrame(card, "Team", title);
  return frame.complete(
    el(
      "p",
      {},
      "Any program on this computer, including an agent, can ask for this. Deny it unless you asked for it.",
    ),
    ...frame.approval(effect),
  );
}
