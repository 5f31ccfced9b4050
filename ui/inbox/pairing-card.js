// The two pairing cards: Join, for an invite the person was given, and Pair, for one they gave.

import { el, field, form, renderOnChange } from "../shared/dom.js";
import { inlineText } from "../shared/hidden-characters.js";
import { OPERATOR_NOTICE, splitAddress } from "../shared/relay.js";
import { safetyNumber } from "../shared/safety-number.js";
import { liveSettings } from "../teams/team-cards.js";
import { cardFrame } from "./card.js";
import { projectChoices } from "./pairing/project-choices.js";
import { rulesChoice } from "./pairing/rules-choice.js";
import { describePairing } from "./pairing/summary.js";
import { wakeChoice } from "./pairing/wake-choice.js";

/** @import { CardView, StateReply } from "../shared/types.js" */

const JOIN = {
  title: "Join {peer}’s computer?",
  intro: "No computer has been contacted yet. Continue only if you know who sent this invite.",
  team: "This also joins the team {team}, whose members learn this computer’s name, key and address. You then approve them on one card.",
  button: "Join",
  effect: "Joining contacts that computer. Automatic rules apply once you have compared this number.",
};

const PAIR = {
  title: "A computer calling itself “{peer}” used your invite",
  intro:
    "Anyone who saw the invite could use it, under any name. Compare this number in person or on a call.",
  team: "Pairing also adds it to the team {team}, and vouches for it to every member.",
  button: "Pair",
  effect: "One touch pairs the computers, and saves what you chose here.",
};

const GONE =
  "That computer is no longer connected. It may be offline, or its person may have cancelled. Ask them " +
  "before you pair.";

/** @param {CardView} card */
export function pairingCard(card) {
  const wording = card.kind === "pair" ? PAIR : JOIN;
  const frame = cardFrame(
    card,
    "Pairing",
    wording.title.replace("{peer}", () => card.peer),
  );
  const submit = el("button", { class: "primary", disabled: card.kind === "pair" }, wording.button);
  const compared = el("input", { type: "checkbox" });
  compared.addEventListener("change", () => {
    submit.disabled = !compared.checked;
  });
  const name = el("input", {
    type: "text",
    value: card.peer,
    required: true,
    maxlength: "32",
    pattern: "[A-Za-z0-9\\-]+",
    title: "Letters, digits and dashes only",
    autocomplete: "off",
    spellcheck: "false",
  });
  const rules = rulesChoice(card);
  const projects = projectChoices(refresh);
  const wake = wakeChoice();
  const extras = el("div", { class: "pairing-extras" }, projects.opener, wake.element, projects.element);
  const summary = el("p", { class: "pairing-summary above-buttons", "aria-live": "polite" });
  const showSummary = renderOnChange(summary, (/** @type {string} */ text) => [inlineText(text)]);
  /** @type {StateReply["wake"]} */
  let savedWake = null;

  function refresh() {
    const peer = name.value || "That computer";
    showSummary(
      describePairing(peer, rules.resultingRules(), projects.readForm(), wake.readForm() ?? savedWake),
    );
  }

  function pair() {
    const chosen = projects.readForm();
    frame.approve({
      type: "pair",
      id: card.id,
      digest: card.digest,
      name: name.value,
      trusted: rules.readForm().trusted,
      safety_number_checked: compared.checked,
      setup: {
        rules: rules.readForm().rules,
        new_projects: chosen.filter(({ isNew }) => isNew).map(({ project }) => project),
        shares: chosen.map(({ project: { id, folder }, access }) => ({ id, folder, access })),
        wake: wake.readForm(),
      },
    });
  }

  const teamSettings = liveSettings(card);
  const gone = el("p", { class: "caution", hidden: true }, GONE);

  /** @param {StateReply} state */
  function update(state) {
    teamSettings.update(state);
    projects.update(state.projects);
    wake.update(state);
    // The demo brings its own project and agent.
    extras.hidden = !!state.demo;
    savedWake = state.wake;
    refresh();
    gone.hidden =
      card.kind !== "pair" || state.cards.find(({ id }) => id === card.id)?.is_connected !== false;
  }

  const element = frame.complete(
    el("p", {}, wording.intro),
    gone,
    card.team && el("p", {}, el("strong", {}, wording.team.replace("{team}", card.team.name))),
    teamSettings.element,
    card.invite_relay ? relayNote(card.invite_relay) : null,
    form(
      pair,
      el(
        "div",
        { class: "pairing-identity" },
        safetyNumber(card.safety_number ?? ""),
        el(
          "div",
          { class: "stack" },
          card.kind === "pair" &&
            el("label", { class: "checkbox-label" }, compared, "Their page shows the same safety number"),
          field("Name for that computer", name),
        ),
      ),
      ...rules.elements,
      extras,
      summary,
      frame.actionRow(wording.effect, submit),
    ),
  );
  // A choice can add fields or text, which must not push other choices out of sight in a box that scrolls.
  const grow = () => element.classList.add("full-height");
  for (const part of [...rules.elements, extras]) part.addEventListener("input", grow);
  projects.opener.addEventListener("click", grow);
  element.addEventListener("input", refresh);
  return { element, update };
}

/** @param {string} address */
function relayNote(address) {
  const host = el("strong", {}, inlineText(splitAddress(address).host));
  return el("p", {}, "Joining may contact the relay that this invite names, ", host, `. ${OPERATOR_NOTICE}`);
}
