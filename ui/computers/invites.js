// Pairing from the page: making an invite, and using one.

import { actionRunner } from "../shared/action-runner.js";
import { post } from "../shared/api.js";
import { copyCode } from "../shared/clipboard.js";
import { button, el, field, form, setChildren } from "../shared/dom.js";
import { clearStatus } from "../shared/status-bar.js";
import { relativeTime } from "../shared/time.js";

/** @import { NewInvite } from "../shared/types.js" */

export function invitePanel() {
  return el(
    "section",
    { class: "panel" },
    el("h2", {}, "Connect a computer"),
    el("div", { class: "invites" }, createInviteSection(), useInviteForm()),
  );
}

function createInviteSection() {
  const { problem, run } = actionRunner();
  const result = el("div", { class: "invite" });

  async function create() {
    /** @type {NewInvite} */
    const { code, expires } = await post("/api/invites");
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

  return el(
    "div",
    {},
    el("h3", {}, "Invite someone"),
    el(
      "p",
      { class: "hint" },
      "Send them the code by chat or email. When they use it, a card appears in your Inbox.",
    ),
    el(
      "div",
      { class: "actions" },
      button("Create invite", () => run(create)),
    ),
    result,
    problem,
  );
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
