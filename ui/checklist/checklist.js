// The checklist in the Inbox. It goes away once a question has been answered, in either direction.

import { inviteOrJoin, retireShownInvites } from "../computers/invites.js";
import { accessOf } from "../projects/access.js";
import { coalescedLoader } from "../shared/action-runner.js";
import { get } from "../shared/api.js";
import { button, el, idOf, setText } from "../shared/dom.js";
import { formatList } from "../shared/format.js";
import { preventMisclicks } from "../shared/live-list.js";
import { step, TITLES } from "./steps.js";
import { testQuestionStep } from "./test-question.js";
import { wakeStep } from "./wake-step.js";

/** @import { Component, HistoryPage, StateReply } from "../shared/types.js" */

/** Its value is the key of the node whose checklist is over, since another may use this port later. */
const CLOSED_KEY = "drawbridge-checklist-closed";

/** @returns {Component<StateReply>} */
export function checklist() {
  const heading = el("h2", {}, "First steps");
  const passkey = step(TITLES.passkey);
  const pair = step(TITLES.pair, inviteOrJoin("h4"));
  const share = step(TITLES.share, el("p", {}, el("a", { href: "#/projects" }, "Choose a folder to share")));
  const wake = wakeStep();
  const question = testQuestionStep(() => readHistory());
  const problem = el("p", { class: "problem", role: "alert" });
  const closeButton = button("", close, "quiet");
  const element = el(
    "section",
    { class: "panel checklist", "aria-labelledby": idOf(heading), hidden: true },
    el("header", {}, heading, closeButton),
    el("ol", {}, passkey.element, pair.element, share.element, wake.element, question.element),
    problem,
  );
  /** @type {StateReply | null} */
  let latest = null;
  /** @type {boolean | null} Null until History has been read. */
  let hasFirstAnswer = null;

  const isClosed = () => localStorage.getItem(CLOSED_KEY) === latest?.key;

  function close() {
    localStorage.setItem(CLOSED_KEY, latest?.key ?? "");
    preventMisclicks(render);
    document.querySelector("h1")?.focus({ preventScroll: true });
  }

  const readHistory = coalescedLoader(problem, async () => {
    /** @type {HistoryPage} */
    const { items, next_offset } = await get("/api/history");
    // With more than a page of History, the person is past their first steps anyway.
    hasFirstAnswer =
      next_offset !== null || items.some(({ kind, state }) => kind === "question" && state === "done");
    await question.follow(items);
    // The answer to a test question stays in view until the person closes the list.
    if (hasFirstAnswer && !question.wasSent()) localStorage.setItem(CLOSED_KEY, latest?.key ?? "");
    preventMisclicks(render);
  });

  function render() {
    if (!latest) return;
    const isPaired = latest.peers.length > 0;
    // With no peer, the Inbox has nothing else to offer.
    element.hidden = isPaired && (isClosed() || (element.hidden === true && hasFirstAnswer === null));
    if (element.hidden) return;
    closeButton.hidden = !isPaired;
    setText(closeButton, question.isAnswered() ? "Finish" : "Hide this list");
    passkey.update(passkeyState(latest));
    pair.update(pairingState(latest));
    share.update(sharingState(latest));
    wake.update(latest);
    question.update(latest);
    retireShownInvites(latest.invites);
  }

  /** @param {StateReply} state */
  function update(state) {
    element.hidden ||= !!state.demo;
    if (state.demo) return;
    latest = state;
    render();
    if (state.peers.length > 0 && !isClosed()) readHistory();
  }

  return { element, update };
}

/** @param {StateReply} state */
function passkeyState({ unlocking_passkeys = [] }) {
  const signsIn = unlocking_passkeys.length > 0;
  const text = `You approve with it${signsIn ? ", and it also signs you in and unlocks Drawbridge" : ""}.`;
  return { isDone: true, text, showsControls: false };
}

/** @param {StateReply} state */
function pairingState({ peers, cards, joining }) {
  if (peers.length > 0) {
    const each = peers.map(({ name, online }) => `${name} is ${online ? "online" : "offline"}`);
    return { isDone: true, text: `${formatList(each)}.`, showsControls: false };
  }
  if (cards.some(({ kind }) => kind === "pair" || kind === "join"))
    return { isDone: false, text: "A pairing card waits for you above.", showsControls: false };
  if (joining.length > 0)
    return { isDone: false, text: "It is the other person’s turn.", showsControls: false };
  return { isDone: false, text: "No computer is paired yet.", showsControls: true };
}

/** @param {StateReply} state */
function sharingState({ peers, projects }) {
  const shared = projects.filter((project) =>
    peers.some(({ key }) => accessOf(project, key) !== "not_shared"),
  );
  if (shared.length > 0) {
    const names = formatList(shared.map(({ name }) => name));
    return { isDone: true, text: `You share ${names}.`, showsControls: false };
  }
  const text =
    peers.length > 0
      ? "You share nothing yet. Skip this if you only want to ask."
      : "You can choose a folder on the pairing card, with the same touch.";
  return { isDone: false, text, showsControls: peers.length > 0 };
}
