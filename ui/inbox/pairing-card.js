// The two pairing cards: Join, for an invite the person was given, and Pair, for one they gave.

import { choice, el, field, form } from "../shared/dom.js";
import { inlineText } from "../shared/hidden-characters.js";
import { OPERATOR_NOTICE, splitAddress } from "../shared/relay.js";
import { safetyNumber } from "../shared/safety-number.js";
import { liveSettings } from "../teams/team-cards.js";
import { cardFrame } from "./card.js";

/** @import { CardView, StateReply } from "../shared/types.js" */

const JOIN = {
  title: "Join {peer}’s computer?",
  intro: "No computer has been contacted yet. Continue only if you know who sent this invite.",
  team: "This also joins the team {team}, whose members learn this computer’s name, key and address. You then approve them on one card.",
  button: "Join",
  effect: "Joining contacts that computer. Its person then compares this number with you.",
};

const PAIR = {
  title: "A computer calling itself “{peer}” used your invite",
  intro:
    "Anyone who saw the invite could use it, under any name. Compare this number in person or on a call.",
  team: "Pairing also adds it to the team {team}, and vouches for it to every member.",
  button: "Pair",
  effect: "Pairing lets the two agents send each other requests, under the rules you chose.",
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
  const trusted = el("input", { type: "radio", name: "preset" });

  const pair = () =>
    frame.approve({
      type: "pair",
      id: card.id,
      digest: card.digest,
      name: name.value,
      trusted: trusted.checked,
      safety_number_checked: compared.checked,
    });

  const teamSettings = liveSettings(card);
  const gone = el("p", { class: "caution", hidden: true }, GONE);

  /** @param {StateReply} state */
  function update(state) {
    teamSettings.update(state);
    gone.hidden =
      card.kind !== "pair" || state.cards.find(({ id }) => id === card.id)?.is_connected !== false;
  }

  const element = frame.complete(
    el("p", {}, wording.intro),
    gone,
    card.team && el("p", {}, el("strong", {}, wording.team.replace("{team}", card.team.name))),
    teamSettings.element,
    card.invite_relay ? relayNote(card.invite_relay) : null,
    safetyNumber(card.safety_number ?? ""),
    form(
      pair,
      card.kind === "pair" &&
        el(
          "label",
          { class: "checkbox-label" },
          compared,
          "The other person’s page shows the same safety number",
        ),
      field(
        "Name for that computer",
        name,
        "What you and your agent will call it. Letters, digits and dashes.",
      ),
      el(
        "fieldset",
        { class: "tiles" },
        el("legend", {}, "Rules to start with"),
        presetTile(
          el("input", { type: "radio", name: "preset", checked: true }),
          card.team?.settings ? "The team’s rules" : "Ask me each time",
          card.team
            ? "It follows the rules that you set for the team, which start as Ask me."
            : "Every incoming and outgoing request waits for your approval.",
        ),
        presetTile(
          trusted,
          "Trusted teammate",
          "Questions, Sending and Brain are automatic. Anything flagged still waits.",
        ),
      ),
      frame.actionRow(wording.effect, submit),
    ),
  );
  return { element, update };
}

/** @param {string} address */
function relayNote(address) {
  const host = el("strong", {}, inlineText(splitAddress(address).host));
  return el("p", {}, "Joining may contact the relay that this invite names, ", host, `. ${OPERATOR_NOTICE}`);
}

/**
 * @param {HTMLInputElement} radio
 * @param {string} label
 * @param {string} hint
 */
function presetTile(radio, label, hint) {
  return choice(label, radio, hint, "tile");
}
