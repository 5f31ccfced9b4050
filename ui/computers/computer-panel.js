// One paired computer: whether it is reachable, its projects, rules and access, and Unpair.

import { actionRunner } from "../shared/action-runner.js";
import { diagnosisNote } from "../shared/diagnosis.js";
import { button, el, form, idOf, renderOnChange, setText } from "../shared/dom.js";
import { describeLimit, plural } from "../shared/format.js";
import { touch } from "../shared/passkey.js";
import { safetyNumber } from "../shared/safety-number.js";
import { exactTime, relativeTime } from "../shared/time.js";
import { grantList } from "./grant-list.js";
import { peerProjects } from "./peer-projects.js";
import { renameControls } from "./rename-form.js";
import { RULES, selectsEditor } from "./rule-selects.js";

/** @import { ActionRunner } from "../shared/action-runner.js" */
/** @import { SelectDefinition } from "./rule-selects.js" */
/** @import { Access, Component, PeerView, Project, WakeSettings } from "../shared/types.js" */

/** @typedef {{peer: PeerView, wake: WakeSettings | null, projects: Project[]}} Computer */

/** @type {SelectDefinition<keyof Access>[]} */
const ACCESS = [
  {
    key: "reach",
    label: "Reach",
    hint: "What your agent can read. It can never read Drawbridge’s own folder.",
    choices: { shared_folders: "Shared projects", whole_computer: "Whole computer" },
  },
  {
    key: "tools",
    label: "Tools",
    hint: "Whether your agent can also use your MCP servers.",
    choices: { files_only: "Files only", all: "All its tools" },
  },
];

const PRESENCE_LABELS = {
  lan: "Online, local network",
  direct: "Online, direct",
  relay: "Online, through a relay",
};

/**
 * @param {Computer} first
 * @returns {Component<Computer>}
 */
export function computerPanel({ peer }) {
  const { problem, run } = actionRunner();
  const heading = el("h2");
  const presence = el("span", { class: "presence" });
  const diagnosis = diagnosisNote();
  const rules = selectsEditor(RULES, peer.rules);
  const patternsOnly = el(
    "p",
    { class: "caution" },
    "Questions are screened only by text patterns, which can miss other wordings and languages. ",
    el("a", { href: "#/settings/wake" }, "Add your agent’s second check"),
    ".",
  );
  rules.element.firstElementChild?.append(patternsOnly);
  const access = selectsEditor(ACCESS, peer.access);
  const notWoken = el("p", { class: "hint" }, "Waking is off, so these two settings have no effect yet.");
  let hasSecondCheck = false;
  const unpair = unpairControls(peer, run);
  const rename = renameControls(peer);
  const paused = el(
    "p",
    { class: "caution" },
    `The person on ${peer.name} has paused Drawbridge. Your requests wait until they resume.`,
  );
  const sharing = peerProjects();
  const largestFile = el("p");
  const grants = grantList(peer.name, run);
  const copy = el("p", { class: "hint" });
  const showCopy = renderOnChange(copy, describeCopy);
  const unsaved = el("span", { class: "unsaved" });

  async function save() {
    const message = await touch({
      type: "set_rules",
      key: peer.key,
      rules: rules.readForm(),
      access: access.readForm(),
    });
    showEdits();
    return message;
  }

  function showEdits() {
    setText(unsaved, element.querySelector(".edited") ? "Not saved yet" : "");
    patternsOnly.hidden = hasSecondCheck || rules.readForm().questions !== "automatic";
  }

  const element = el(
    "article",
    { class: "panel computer", "aria-labelledby": idOf(heading) },
    el("header", {}, heading, rename.opener, presence),
    rename.form,
    paused,
    diagnosis.element,
    el(
      "div",
      { class: "identity" },
      safetyNumber(peer.safety_number),
      el("p", { class: "hint" }, `Paired ${exactTime(peer.paired_at)}`),
    ),
    sharing.element,
    copy,
    grants.element,
    form(
      () => run(save),
      rules.element,
      el("p", { class: "hint" }, "Anything flagged waits for you, even on Automatic."),
      largestFile,
      el(
        "div",
        { class: "access" },
        el("h3", {}, "When your agent is woken for them"),
        notWoken,
        access.element,
      ),
      el("div", { class: "actions" }, el("button", { class: "primary" }, "Save"), unsaved, unpair.opener),
    ),
    unpair.confirmation,
    problem,
  );
  element.addEventListener("input", showEdits);

  /** @param {Computer} computer */
  function update({ peer: current, wake, projects }) {
    hasSecondCheck = !!wake?.checks;
    notWoken.hidden = !!wake?.wakes;
    setText(heading, current.name);
    const link = current.online ? (current.path ? PRESENCE_LABELS[current.path] : "Online") : "Offline";
    setText(presence, current.paused ? "Paused" : link);
    presence.classList.toggle("online", current.online && !current.paused);
    paused.hidden = !current.paused;
    diagnosis.update(current.problem);
    setText(largestFile, describeLargestFile(current));
    showCopy({ name: current.name, copy: current.copy });
    grants.update(current.grants);
    rules.update(current.rules);
    access.update(current.access);
    sharing.update({ peer: current, projects });
    showEdits();
  }

  return { element, update };
}

/** @param {PeerView} peer */
function describeLargestFile({ name, largest_file: { applies, mine, theirs } }) {
  const limit = `Largest file: ${describeLimit(applies)}`;
  if (mine === theirs) return `${limit}, the limit on both computers.`;
  if (mine < theirs) return `${limit}, your limit. ${name} allows ${describeLimit(theirs)}.`;
  return `${limit}, ${name}’s limit. You allow ${describeLimit(mine)}.`;
}

/** @param {Pick<PeerView, "name" | "copy">} peer */
function describeCopy({ name, copy }) {
  if (!copy) return [`No copy of ${name}’s decisions is kept here, so each search goes to that computer.`];
  const size = plural(copy.decisions, "shared decision");
  return [`A copy of ${name}’s ${size} is kept here. It was up to date `, relativeTime(copy.confirmed), "."];
}

/**
 * @param {PeerView} peer
 * @param {ActionRunner["run"]} run
 */
function unpairControls({ key, name }, run) {
  const opener = button("Unpair", () => setConfirming(true), "quiet");
  const keep = button("Keep it", () => setConfirming(false));
  const confirm = button(`Unpair ${name}`, () => run(() => touch({ type: "unpair", key })), "danger");
  const warning = el(
    "p",
    {},
    `This cancels every open request with ${name} and tells them. To pair again, you will need a new invite.`,
  );
  keep.setAttribute("aria-describedby", idOf(warning));
  const confirmation = el(
    "div",
    { class: "confirmation", hidden: true },
    warning,
    el("div", { class: "actions" }, confirm, keep),
  );

  /** @param {boolean} confirming */
  function setConfirming(confirming) {
    confirmation.hidden = !confirming;
    opener.hidden = confirming;
    (confirming ? keep : opener).focus();
  }

  return { opener, confirmation };
}
