// The relay's section of Settings: which one is in use, how that is going, and how to change it.

import { diagnosisNote } from "../shared/diagnosis.js";
import { el, idOf, renderOnChange } from "../shared/dom.js";
import { command } from "../shared/inline-code.js";
import { OPERATOR_NOTICE, relayFacts } from "../shared/relay.js";

/** @import { Component, RelayStatus } from "../shared/types.js" */

/** @type {Record<RelayStatus["state"], {label: string, tone: "good" | "waiting" | "bad"}>} */
const STATES = {
  connecting: { label: "Connecting", tone: "waiting" },
  listening: { label: "Connected", tone: "good" },
  unreachable: { label: "Unreachable", tone: "bad" },
  wrong_key: { label: "Wrong key", tone: "bad" },
  not_admitted: { label: "Not admitted", tone: "bad" },
};

const CHANGES = {
  "drawbridge use-relay RELAY": "hides this computer’s address behind the relay.",
  "drawbridge use-relay RELAY --fallback": "uses it only when there is no direct path.",
  "drawbridge use-relay off": "uses no relay.",
};

/** @returns {Component<RelayStatus | null>} */
export function relayPanel() {
  const heading = el("h2", {}, "Relay");
  const facts = el("dl", { class: "facts" });
  const diagnosis = diagnosisNote();
  const element = el(
    "section",
    { class: "panel", "aria-labelledby": idOf(heading) },
    heading,
    facts,
    diagnosis.element,
    el("p", {}, "To change the relay, run one of these in a terminal and approve its card:"),
    el(
      "ul",
      { class: "commands" },
      ...Object.entries(CHANGES).map(([text, effect]) => el("li", {}, command(text), ` ${effect}`)),
    ),
    el("p", { class: "hint" }, `RELAY is the KEY@HOST:PORT that its operator gives you. ${OPERATOR_NOTICE}`),
  );
  const showFacts = renderOnChange(facts, (/** @type {RelayStatus | null} */ relay) => [
    ...relayFacts(relay),
    ...(relay ? stateFact(relay.state) : []),
  ]);

  /** @param {RelayStatus | null} relay */
  function update(relay) {
    showFacts(relay);
    diagnosis.update(relay?.problem);
  }

  return { element, update };
}

/** @param {RelayStatus["state"]} state */
function stateFact(state) {
  const { label, tone } = STATES[state];
  return [el("dt", {}, "State"), el("dd", {}, el("span", { class: `tag ${tone}` }, label))];
}
