// "Your other computers", under Computers: which of them approves for which, and how to set that up.

import { actionRunner } from "../shared/action-runner.js";
import { postForMessage } from "../shared/api.js";
import { button, choice, el, field, form, idOf, renderOnChange } from "../shared/dom.js";
import { plural } from "../shared/format.js";
import { inlineText } from "../shared/hidden-characters.js";
import { touch } from "../shared/passkey.js";

/** @import { ActionRunner } from "../shared/action-runner.js" */
/** @import { ApprovingState, Component, OtherComputerView, StateReply } from "../shared/types.js" */

/** @type {Record<ApprovingState, (name: string) => string>} */
const APPROVING = {
  active: (name) => `${name}’s cards appear in this Inbox.`,
  offline: (name) => `${name} is offline or locked, so its cards do not appear here.`,
  outdated: (name) => `Update Drawbridge on ${name}. Its version cannot show its cards here.`,
  awaiting_consent: (name) => `${name} has not accepted yet. Open its page, and accept under Computers.`,
  paused_here: (name) => `This computer is paused, so ${name}’s cards do not appear here.`,
  paused_there: (name) => `${name} is paused. Resume it on its own page.`,
};

/** @returns {Component<StateReply>} */
export function otherComputersPanel() {
  const { problem, run } = actionRunner();
  const heading = el("h2", {}, "Your other computers");
  const roles = el("div", { class: "stack" });
  const offerForm = el("div");
  const offers = el("div", { class: "stack" });
  // Any peer can make an offer, so none is shown until the person comes looking for it.
  const setUp = el(
    "details",
    { class: "collapsible" },
    el("summary", {}, "Set up approving from another computer"),
    el("div", { class: "stack" }, offers, offerForm),
  );
  const element = el(
    "section",
    { class: "panel", "aria-labelledby": idOf(heading) },
    heading,
    el(
      "p",
      { class: "hint" },
      "If a paired server is yours too, you can approve its cards from your laptop.",
    ),
    roles,
    setUp,
    problem,
  );

  const showRoles = renderOnChange(roles, (/** @type {Role[]} */ all) =>
    all.map((role) => roleRow(role, run)),
  );
  const showOffers = renderOnChange(offers, (/** @type {Offering[]} */ all) =>
    all.map((computer) => consentForm(computer, run)),
  );
  const showOfferForm = renderOnChange(offerForm, (/** @type {{key: string, name: string}[]} */ peers) => [
    peers.length > 0 && approveHereForm(peers, run),
  ]);
  /** @type {StateReply | null} */
  let latest = null;

  function render() {
    if (!latest) return;
    const { peers, other_computers } = latest;
    element.hidden = peers.length === 0;
    showRoles(
      other_computers
        .filter(({ approving, accepted_passkeys }) => approving || accepted_passkeys > 0)
        .map((computer) => ({ key: computer.key, name: computer.name, lines: describe(computer) })),
    );
    const isOffered = (/** @type {string} */ key) =>
      other_computers.some((computer) => computer.key === key && computer.approving);
    const offering = other_computers.flatMap(({ key, name, offer }) => (offer ? { key, name, offer } : []));
    const candidates = peers.filter(({ key }) => !isOffered(key)).map(({ key, name }) => ({ key, name }));
    showOffers(setUp.open ? offering : []);
    showOfferForm(setUp.open ? candidates : []);
  }
  setUp.addEventListener("toggle", render);

  return {
    element,
    update(state) {
      latest = state;
      render();
    },
  };
}

/** @typedef {{key: string, name: string, lines: string[]}} Role */
/** @typedef {{key: string, name: string, offer: NonNullable<OtherComputerView["offer"]>}} Offering */

/** @param {OtherComputerView} computer */
function describe({ name, approving, has_unaccepted_changes, accepted_passkeys, offer }) {
  const lines = [];
  if (approving) lines.push(APPROVING[approving](name));
  if (has_unaccepted_changes)
    lines.push(`This computer has a new passkey or port, which you must accept on ${name}’s own page.`);
  if (accepted_passkeys > 0) {
    lines.push(
      `${name} can read and decide this computer’s cards, with ${plural(accepted_passkeys, "passkey")}.`,
    );
    if (offer) lines.push("It has a new passkey or port, which you can accept below.");
  }
  return lines;
}

/**
 * @param {Role} role
 * @param {ActionRunner["run"]} run
 */
function roleRow({ key, name, lines }, run) {
  const stop = button("Stop", () => run(() => postForMessage(`/api/computers/${key}/stop-approving`)));
  stop.ariaLabel = `Stop approving with ${name}`;
  return el(
    "div",
    { class: "action-row" },
    el("p", {}, lines.join(" ")),
    el("div", { class: "actions" }, stop),
  );
}

/**
 * @param {{key: string, name: string}[]} peers
 * @param {ActionRunner["run"]} run
 */
function approveHereForm(peers, run) {
  const options = peers.map(({ key, name }) => el("option", { value: key }, name));
  const select = el("select", { required: true }, el("option", { value: "" }, "Choose…"), ...options);
  return form(
    () => run(() => touch({ type: "set_up_approver", step: { kind: "offer", key: select.value } })),
    field(
      "Your other computer",
      select,
      "Start on the computer where you want to approve. Then accept on the other one’s page. Choose only " +
        "a computer of your own, because it decides what its cards say in this Inbox.",
    ),
    el("div", { class: "actions" }, el("button", {}, "Approve its cards here")),
  );
}

/**
 * @param {Offering} computer
 * @param {ActionRunner["run"]} run
 */
function consentForm({ key, name, offer: { digest, passkeys, ports } }, run) {
  const pages = ports.map((port) => `localhost:${port}`).join(" or ");
  return form(
    () => run(() => touch({ type: "set_up_approver", step: { kind: "consent", key, digest } })),
    el(
      "p",
      {},
      `${name} offers to approve this computer’s cards, on its page at ${pages}, with these passkeys: `,
      inlineText(passkeys.join(", ")),
    ),
    choice(
      `${name} is my own computer`,
      el("input", { type: "checkbox", required: true }),
      "Whoever uses it will read every card here, including what other people send you, and can approve " +
        "or deny it. Never accept this from somebody else’s computer.",
    ),
    el("div", { class: "actions" }, el("button", { class: "danger" }, `Let ${name} approve`)),
  );
}
