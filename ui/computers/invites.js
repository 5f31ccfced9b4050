// Pairing from the page: making, withdrawing and using an invite.

import { actionRunner } from "../shared/action-runner.js";
import { post, postForMessage } from "../shared/api.js";
import { copyCode } from "../shared/clipboard.js";
import { button, el, field, form, idOf, setChildren } from "../shared/dom.js";
import { liveList } from "../shared/live-list.js";
import { clearStatus } from "../shared/status-bar.js";
import { relativeTime } from "../shared/time.js";

/** @import { Component, NewInvite, OpenInvite } from "../shared/types.js" */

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
  const inviting = el(
    "div",
    {},
    el("h3", {}, "Invite someone"),
    el(
      "p",
      { class: "hint" },
      "Send them the code by chat or email. When they use it, a card appears in your Inbox.",
    ),
    ...inviteControls("Create invite", "/api/invites"),
  );
  const element = el(
    "section",
    { class: "panel" },
    el("h2", {}, "Connect a computer"),
    el("div", { class: "invites" }, inviting, useInviteForm()),
    open.element,
    problem,
  );
  return { element, update: open.update };
}

/**
 * A button that makes an invite, and the place where its code appears.
 * @param {string} label
 * @param {string} path
 */
export function inviteControls(label, path) {
  const { problem, run } = actionRunner();
  const result = el("div", { class: "invite" });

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
    code.value = "";
    clearStatus();
    location.hash = "#/inbox";
  }

  return form(
    () => run(use),
    field("Paste an invite", code),
    el("div", { class: "actions" }, el("button", { class: "plain" }, "Use invite")),
    problem,
  );
}
