// A team on the Computers view: its members, what they get, and what an admin can change.

import { inviteControls } from "../computers/invites.js";
import { RULES, selectsEditor } from "../computers/rule-selects.js";
import { actionRunner } from "../shared/action-runner.js";
import { post, postForMessage } from "../shared/api.js";
import { button, el, field, form, idOf, renderOnChange } from "../shared/dom.js";
import { plural } from "../shared/format.js";
import { grantTerms } from "../shared/grant-terms.js";
import { inlineText } from "../shared/hidden-characters.js";
import { touch } from "../shared/passkey.js";
import { splitAddress } from "../shared/relay.js";
import { memberList } from "./member-list.js";
import { describeGrant, describeProjects } from "./team-settings.js";

/** @import { Asker, Component, PeerView, TeamChange, TeamView } from "../shared/types.js" */

/** @typedef {{team: TeamView, peers: PeerView[], relay: string | null}} TeamRow */

export function newTeamPanel() {
  const { problem, run } = actionRunner();
  const name = el("input", {
    type: "text",
    required: true,
    maxlength: "32",
    pattern: "[A-Za-z0-9\\-]+",
    title: "Letters, digits and dashes only",
    autocomplete: "off",
  });

  async function create() {
    const message = await touch({ type: "change_team", change: { kind: "create", name: name.value } });
    // Setting the value would leave the required field marked as invalid.
    name.form?.reset();
    return message;
  }

  return el(
    "section",
    { class: "panel" },
    el("h2", {}, "Start a team"),
    form(
      () => run(create),
      field(
        "Team name",
        name,
        "A newcomer pairs once, with you. Each member then approves the newcomer with one touch.",
      ),
      el("div", { class: "actions" }, el("button", { class: "plain" }, "Create team")),
    ),
    problem,
  );
}

/**
 * @param {TeamRow} first
 * @returns {Component<TeamRow>}
 */
export function teamPanel({ team: { id: team, name, rules: firstRules } }) {
  const { problem, run } = actionRunner();
  const change = (/** @type {TeamChange} */ change) => run(() => touch({ type: "change_team", change }));
  const heading = el("h2", {}, `Team ${name}`);
  const size = el("span", { class: "hint" });
  const showSize = renderOnChange(size, (/** @type {number} */ count) => [plural(count, "member")]);
  const members = memberList(team, change);
  const rules = selectsEditor(RULES, firstRules);

  async function askAgain() {
    await post(`/api/teams/${team}/introduce`);
    location.hash = "#/inbox";
  }
  const review = el(
    "div",
    { class: "action-row" },
    el("p", {}, "Members that you have not approved get nothing from this team."),
    el(
      "div",
      { class: "actions" },
      button("Review them", () => run(askAgain)),
    ),
  );

  const shared = el("div", { class: "stack" });
  const showShared = renderOnChange(
    shared,
    (/** @type {Pick<TeamView, "projects" | "grant">} */ { projects, grant }) => [
      el(
        "p",
        {},
        "Projects that you share with it: ",
        inlineText(describeProjects(projects)),
        ". ",
        el("a", { href: "#/projects" }, "Change what the team gets"),
      ),
      grant &&
        el(
          "div",
          { class: "action-row" },
          el("p", {}, el("strong", {}, "Allowed without a card: "), describeGrant(grant)),
          el(
            "div",
            { class: "actions" },
            button("Revoke for all", () => run(() => postForMessage(`/api/teams/${team}/revoke-grant`, {}))),
          ),
        ),
    ],
  );
  const settings = el(
    "div",
    { class: "stack" },
    shared,
    form(
      () => change({ kind: "set_rules", team, rules: rules.readForm() }),
      rules.element,
      el(
        "p",
        { class: "hint" },
        "These apply on this computer only. Saving other rules for one member makes it an exception.",
      ),
      el("div", { class: "actions" }, el("button", { class: "primary" }, "Save team rules")),
    ),
    grantForm(team, change),
  );

  const adding = el("div", { class: "stack" });
  const showAdding = renderOnChange(adding, (/** @type {{key: string, name: string}[]} */ outsiders) => {
    const chosen = el("select", {}, ...outsiders.map(({ key, name }) => el("option", { value: key }, name)));
    const add = el("div", { class: "actions" }, el("button", { class: "plain" }, "Add to the team"));
    const fields = el(
      "div",
      { class: "grant-terms" },
      field("A computer that is paired already", chosen),
      add,
    );
    return [outsiders.length > 0 && form(() => change({ kind: "add", team, key: chosen.value }), fields)];
  });
  const administration = el(
    "div",
    { class: "stack" },
    ...inviteControls("Invite to the team", `/api/teams/${team}/invites`),
    adding,
  );

  const relayRow = el("div", { class: "stack" });
  const showRelay = renderOnChange(
    relayRow,
    (
      /** @type {{theirs: string | null, own: string | null, isAdmin: boolean}} */ { theirs, own, isAdmin },
    ) => {
      const share = (/** @type {boolean} */ is_shared) => () =>
        change({ kind: "share_relay", team, is_shared });
      const canShare = isAdmin && own !== null && own !== theirs;
      const text =
        theirs === null ? "The team has no relay." : `The team’s relay is ${splitAddress(theirs).host}.`;
      const buttons = [
        canShare && button("Give the team my relay", share(true)),
        isAdmin && theirs !== null && button("Drop the team’s relay", share(false), "quiet"),
      ];
      return [
        (theirs !== null || canShare) &&
          el(
            "div",
            { class: "action-row" },
            el("p", {}, inlineText(text)),
            el("div", { class: "actions" }, ...buttons),
          ),
      ];
    },
  );

  const element = el(
    "section",
    { class: "panel computer", "aria-labelledby": idOf(heading) },
    el("header", {}, heading, size),
    members.element,
    review,
    administration,
    relayRow,
    settings,
    problem,
  );

  /** @param {TeamRow} row */
  function update({ team: current, peers, relay }) {
    const outsiders = peers.filter(({ key }) => !current.members.some((member) => member.key === key));
    showSize(current.members.length);
    members.update(current);
    review.hidden = !current.members.some(({ status }) => status === "not_approved");
    administration.hidden = !(current.is_admin && current.is_joined);
    settings.hidden = !current.is_joined;
    showAdding(outsiders.map(({ key, name }) => ({ key, name })));
    showRelay({ theirs: current.relay, own: relay, isAdmin: !administration.hidden });
    showShared({ projects: current.projects, grant: current.grant });
    rules.update(current.rules);
  }

  return { element, update };
}

/**
 * @param {string} team
 * @param {(change: TeamChange) => void} change
 */
function grantForm(team, change) {
  const whose = el(
    "select",
    {},
    el("option", { value: "theirs" }, "Theirs, and the answers"),
    el("option", { value: "mine" }, "My agent’s, to them"),
  );
  const terms = grantTerms();
  return el(
    "details",
    {},
    el("summary", {}, "Allow questions for a while"),
    form(
      () => change({ kind: "grant", team, whose: /** @type {Asker} */ (whose.value), ...terms.readForm() }),
      el(
        "p",
        { class: "hint" },
        "The number counts for each member. Files, tasks and anything flagged still wait for you.",
      ),
      el(
        "div",
        { class: "grant-terms" },
        field("Whose questions", whose),
        ...terms.fields,
        el("div", { class: "actions" }, el("button", { class: "plain" }, "Allow for the team")),
      ),
    ),
  );
}
