// The joiner's panel. It shows the safety number until the computers are paired and the person has compared it.

import { actionRunner } from "../../shared/action-runner.js";
import { deny, postForMessage } from "../../shared/api.js";
import { button, el, idOf, renderOnChange, setText } from "../../shared/dom.js";
import { inlineText } from "../../shared/hidden-characters.js";
import { withInlineCode } from "../../shared/inline-code.js";
import { liveList } from "../../shared/live-list.js";
import { safetyNumber } from "../../shared/safety-number.js";
import { announce } from "../../shared/status.js";

/** @import { Component, JoinView } from "../../shared/types.js" */

const COMPARE = "Compare this number with the other person’s page, in person or on a call.";
const COMPARED = "You have confirmed this number.";

/** @returns {Component<JoinView[]>} */
export function joiningList() {
  return liveList(el("div", { class: "stack" }), { key: ({ key }) => key, create: joiningPanel });
}

/**
 * @param {JoinView} joining
 * @returns {Component<JoinView>}
 */
function joiningPanel({ key, safety_number, id }) {
  const { problem, run } = actionRunner();
  const title = el("span");
  const heading = el("h2", {}, "Pairing with ", title);
  const showName = renderOnChange(title, (/** @type {string} */ name) => [inlineText(name)]);
  const progress = el("p");
  const showProgress = renderOnChange(progress, withInlineCode);
  const advice = el("p");
  const match = button("The numbers match", () => run(() => compare(true)), "primary");
  const differ = button("They differ", () => run(() => compare(false)));
  const cancel = button("Cancel", () => run(async () => (id ? deny(id) : undefined)), "quiet");
  const element = el(
    "section",
    { class: "panel card", "aria-labelledby": idOf(heading) },
    heading,
    progress,
    safetyNumber(safety_number),
    el("div", { class: "action-row" }, advice, el("div", { class: "actions" }, match, differ, cancel)),
    problem,
  );

  /** @param {boolean} matches */
  async function compare(matches) {
    const message = await postForMessage("/api/join/compare", { key, matches });
    if (!matches || !id) return message;
    // This message is out of date once the other person has decided.
    announce(message, { topic: "join", place: (status) => problem.after(status) });
    return undefined;
  }

  /** @param {JoinView} current */
  function update(current) {
    id = current.id;
    showName(current.peer);
    showProgress(current.message);
    setText(advice, current.is_verified ? COMPARED : COMPARE);
    match.hidden = differ.hidden = current.is_verified;
    cancel.hidden = !id;
  }

  return { element, update };
}
