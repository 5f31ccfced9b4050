// The relay's section of Settings: which one is in use, how that is going, and how to change it.

import { actionRunner } from "../shared/action-runner.js";
import { post, postForMessage } from "../shared/api.js";
import { diagnosisNote } from "../shared/diagnosis.js";
import { button, choice, el, field, form, idOf, renderOnChange } from "../shared/dom.js";
import { OPERATOR_NOTICE, relayFacts } from "../shared/relay.js";
import { clearStatus } from "../shared/status.js";

/** @import { Component, RelayStatus } from "../shared/types.js" */

/** @type {Record<RelayStatus["state"], {label: string, tone: "good" | "waiting" | "bad"}>} */
const STATES = {
  connecting: { label: "Connecting", tone: "waiting" },
  listening: { label: "Connected", tone: "good" },
  unreachable: { label: "Unreachable", tone: "bad" },
  wrong_key: { label: "Wrong key", tone: "bad" },
  not_admitted: { label: "Not admitted", tone: "bad" },
};

/** @returns {Component<RelayStatus | null>} */
export function relayPanel() {
  const heading = el("h2", {}, "Relay");
  const facts = el("dl", { class: "facts" });
  const diagnosis = diagnosisNote();
  const actions = actionsForRelayInUse();
  const element = el(
    "section",
    { class: "panel", "aria-labelledby": idOf(heading) },
    heading,
    facts,
    diagnosis.element,
    actions,
    relayForm(),
  );
  const showFacts = renderOnChange(facts, (/** @type {RelayStatus | null} */ relay) => [
    ...relayFacts(relay),
    ...(relay ? stateFact(relay.state) : []),
  ]);

  /** @param {RelayStatus | null} relay */
  function update(relay) {
    showFacts(relay);
    diagnosis.update(relay?.problem);
    actions.hidden = !relay;
  }

  return { element, update };
}

function actionsForRelayInUse() {
  const { problem, run } = actionRunner();
  return el(
    "div",
    {},
    el(
      "div",
      { class: "actions" },
      button("Test the relay", () => run(() => postForMessage("/api/relay/test"))),
      button("Stop using the relay", () => run(() => propose(null))),
    ),
    problem,
  );
}

function relayForm() {
  const { problem, run } = actionRunner();
  const address = el("input", { type: "text", required: true, autocomplete: "off", spellcheck: "false" });
  const hides = el("input", { type: "checkbox", checked: true });
  return form(
    () => run(() => propose({ address: address.value, fallback: !hides.checked })),
    field(
      "Relay address",
      address,
      `The KEY@HOST:PORT that its operator gives you. A relay also keeps mail for computers that are off. ${OPERATOR_NOTICE}`,
    ),
    choice(
      "Hide my address behind it",
      hides,
      "This computer then contacts nothing else. Otherwise, it tries a direct connection first.",
    ),
    el("div", { class: "actions" }, el("button", { class: "plain" }, "Use this relay")),
    problem,
  );
}

/**
 * Raises the card that changes the relay, and goes to it.
 * @param {{address: string, fallback: boolean} | null} relay
 */
async function propose(relay) {
  await post("/api/relay/propose", { choice: relay });
  clearStatus();
  location.hash = "#/inbox";
}

/** @param {RelayStatus["state"]} state */
function stateFact(state) {
  const { label, tone } = STATES[state];
  return [el("dt", {}, "State"), el("dd", {}, el("span", { class: `tag ${tone}` }, label))];
}
