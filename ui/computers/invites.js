// Pairing from the page: making, withdrawing and using an invite.

import { actionRunner } from "../shared/action-runner.js";
import { post, postForMessage, session } from "../shared/api.js";
import { copyCode } from "../shared/clipboard.js";
import { button, el, field, form, idOf, setChildren } from "../shared/dom.js";
import { liveList, preventMisclicks } from "../shared/live-list.js";
import { clearStatus } from "../shared/status.js";
import { relativeTime } from "../shared/time.js";

/** @import { Component, InviteStateReply, NewInvite, OpenInvite } from "../shared/types.js" */

const RETIRED = {
  used: "That invite has been used, so it no longer works.",
  ended: "That invite has expired or was withdrawn.",
};

/** @type {Map<HTMLElement, {code: string, checkedAgainst?: string}>} By the element that shows the code. */
const shownInvites = new Map();
session.addEventListener("change", () => shownInvites.clear());

/** @returns {Component<OpenInvite[]>} */
export function invitePanel() {
  const { problem, run } = actionRunner();
  const open = liveList(el("ul", { class: "grants" }), {
    key: (/** @type {OpenInvite} */ { id }) => id,
    create({ id, team, expires }) {
      const what = team === null ? "An open invite" : `An open invite to the team ${team}`;
      const text = el("p", {}, `${what}, which expires `, relativeTime(expires));
      const withdraw = button("Withdraw", () => run(() => postForMessage("/api/invites/withdraw", { id })));
      withdraw.setAttribute("aria-describedby", idOf(text));
      return { element: el("li", { class: "action-row" }, text, el("div", { class: "actions" }, withdraw)) };
    },
  });
  const element = el(
    "section",
    { class: "panel" },
    el("h2", {}, "Connect a computer"),
    inviteOrJoin("h3"),
    open.element,
    problem,
  );

  /** @param {OpenInvite[]} invites */
  function update(invites) {
    open.update(invites);
    retireShownInvites(invites);
  }

  return { element, update };
}

/** @param {"h3" | "h4"} headingTag */
export function inviteOrJoin(headingTag) {
  const inviting = el(
    "div",
    {},
    el(headingTag, {}, "Invite someone"),
    el(
      "p",
      { class: "hint" },
      "Send them the code by chat or email. When they use it, a card appears in your Inbox.",
    ),
    ...inviteControls("Create invite", "/api/invites"),
  );
  return el("div", { class: "invites" }, inviting, useInviteForm());
}

/**
 * Replaces each code on the page that no longer works with what became of it.
 * @param {OpenInvite[]} open
 */
export async function retireShownInvites(open) {
  const ids = open.map(({ id }) => id).join();
  for (const [place, shown] of shownInvites) {
    if (shown.checkedAgainst === ids) continue;
    shown.checkedAgainst = ids;
    /** @type {InviteStateReply | null} */
    const reply = await post("/api/invites/state", { code: shown.code }).catch(() => null);
    if (!reply || reply.state === "open" || shownInvites.get(place) !== shown) continue;
    shownInvites.delete(place);
    preventMisclicks(() =>
      setChildren(place, el("p", {}, RETIRED[reply.state === "used" ? "used" : "ended"])),
    );
  }
}

/**
 * A button that makes an invite, and the place where its code appears.
 * @param {string} label
 * @param {string} path
 */
export function inviteControls(label, path) {
  const { problem, run } = actionRunner();
  const result = el("div", { class: "invite", "aria-live": "polite" });

  async function create() {
    /** @type {NewInvite} */
    const { code, expires } = await post(path);
    const shown = el("p", { class: "code", translate: "no" }, code);
    const copied = "Invite copied. Send it to the person you want to pair with.";
    const copyButton = button("Copy", () => run(() => copyCode(code, shown, copied)), "primary");
    setChildren(
      result,
      shown,
      el(
        "div",
        { class: "actions" },
        copyButton,
        el("span", { class: "hint" }, "Works once, and expires ", relativeTime(expires), "."),
      ),
    );
    shownInvites.set(result, { code });
    copyButton.focus();
  }

  return [
    el(
      "div",
      { class: "actions" },
      button(label, () => run(create)),
    ),
    result,
    problem,
  ];
}

function useInviteForm() {
  const { problem, run } = actionRunner();
  const code = el("textarea", { rows: "2", required: true, placeholder: "drb1-…", spellcheck: "false" });

  async function use() {
    await post("/api/join", { code: code.value });
    code.form?.reset();
    clearStatus();
    location.hash = "#/inbox";
    // In the Inbox itself, the card appears above this form.
    scrollTo(0, 0);
  }

  return form(
    () => run(use),
    field("Paste an invite", code),
    el("div", { class: "actions" }, el("button", { class: "plain" }, "Use invite")),
    problem,
  );
}
