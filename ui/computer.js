// One paired computer: whether it is reachable, its rules and shared folders, and Unpair.

/** @import { Attempts } from "./attempt.js" */
/** @import { Part, Peer, Rule, Rules } from "./types.js" */
import { attempts } from "./attempt.js";
import { diagnosisNote } from "./diagnosis.js";
import { button, el, field, form, idOf, setText } from "./dom.js";
import { safetyNumber } from "./pairing-card.js";
import { touch } from "./passkey.js";
import { describeLargestFile, foldersEditor } from "./shared-folders.js";
import { exactTime } from "./time.js";

/** @type {{rule: keyof Rules, label: string, hint: string}[]} */
const RULES = [
  { rule: "questions", label: "Questions", hint: "Their agent asks yours something." },
  {
    rule: "sending",
    label: "Sending",
    hint: "Your agent sends them a question, an answer, a request or a file.",
  },
  { rule: "files", label: "Files", hint: "They list your shared folders, or ask for a file." },
  { rule: "tasks", label: "Tasks", hint: "They ask your agent to do work. Never automatic." },
  { rule: "brain", label: "Brain", hint: "They search the decisions you share." },
];

/** @type {Record<Rule, string>} */
const CHOICES = { automatic: "Automatic", ask: "Ask me", never: "Never" };

const PATHS = { lan: "Online, local network", direct: "Online, direct", relay: "Online, through a relay" };

/**
 * @param {Peer} peer
 * @returns {Part<Peer>}
 */
export function computerPanel(peer) {
  const { problem, run } = attempts();
  const heading = el("h2");
  const presence = el("span", { class: "presence" });
  const diagnosis = diagnosisNote();
  const rules = rulesEditor(peer.rules);
  const unpair = unpairControls(peer, run);
  const folders = foldersEditor(peer.folders);
  const largestFile = el("p");
  const unsaved = el("span", { class: "unsaved" });

  async function save() {
    const lines = folders.lines();
    const message = await touch({ type: "set_rules", key: peer.key, rules: rules.chosen(), folders: lines });
    folders.accepted(lines);
    markUnsaved();
    return message;
  }

  function markUnsaved() {
    setText(unsaved, element.querySelector(".edited") ? "Not saved yet" : "");
  }

  const element = el(
    "article",
    { class: "panel computer", "aria-labelledby": idOf(heading) },
    el("header", {}, heading, presence),
    diagnosis.element,
    el(
      "div",
      { class: "identity" },
      safetyNumber(peer.safety_number),
      el("p", { class: "hint" }, `Paired ${exactTime(peer.paired_at)}`),
    ),
    form(
      () => run(save),
      rules.element,
      el(
        "p",
        { class: "hint" },
        "Anything flagged waits for you, even on Automatic. " +
          "Tasks and Brain are stored for a later version.",
      ),
      folders.element,
      largestFile,
      el("div", { class: "actions" }, el("button", { class: "primary" }, "Save"), unsaved, unpair.opener),
    ),
    unpair.confirmation,
    problem,
  );
  element.addEventListener("input", markUnsaved);

  /** @param {Peer} current */
  function update(current) {
    setText(heading, current.name);
    setText(presence, current.online ? (current.path ? PATHS[current.path] : "Online") : "Offline");
    presence.classList.toggle("online", current.online);
    diagnosis.update(current.problem);
    setText(largestFile, describeLargestFile(current));
    rules.update(current.rules);
    folders.update(current.folders);
    markUnsaved();
  }

  return { element, update };
}

/** @param {Rules} initial */
function rulesEditor(initial) {
  let saved = initial;
  const rows = RULES.map((row) => {
    const options = Object.entries(CHOICES)
      .filter(([value]) => row.rule !== "tasks" || value !== "automatic")
      .map(([value, text]) => el("option", { value, selected: value === initial[row.rule] }, text));
    return { ...row, select: el("select", {}, ...options) };
  });
  const element = el("div", { class: "rules" }, ...rows.map((row) => field(row.label, row.select, row.hint)));

  function markEdits() {
    for (const { rule, select } of rows) select.classList.toggle("edited", select.value !== saved[rule]);
  }
  element.addEventListener("input", markEdits);

  return {
    element,
    chosen: () => /** @type {Rules} */ (Object.fromEntries(rows.map((row) => [row.rule, row.select.value]))),

    /**
     * Follows the node, except in a select that the person has changed.
     * @param {Rules} current
     */
    update(current) {
      for (const { rule, select } of rows) {
        if (select.value === saved[rule] && current[rule] !== saved[rule]) select.value = current[rule];
      }
      saved = current;
      markEdits();
    },
  };
}

/**
 * @param {Peer} peer
 * @param {Attempts["run"]} run
 */
function unpairControls({ key, name }, run) {
  const opener = button("Unpair", () => setConfirming(true), "quiet");
  const keep = button("Keep it", () => setConfirming(false));
  const confirm = button(`Unpair ${name}`, () => run(() => touch({ type: "unpair", key })), "danger");
  const warning = el(
    "p",
    {},
    `This cancels every open request with ${name} and tells them. Pairing again takes a new invite.`,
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
