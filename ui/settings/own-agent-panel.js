// The "Your own agent" section of Settings: whether a peer's request may start a turn there.

import { actionRunner } from "../shared/action-runner.js";
import { choice, el, form, idOf } from "../shared/dom.js";
import { settingEditor } from "./setting-editor.js";

/** @import { Component, StateReply } from "../shared/types.js" */

const HINT =
  "Your own agent is not confined: it would act on a peer’s cleared request with every permission that you " +
  "gave it, even while you are away. If this is off, it hears of the request at your next prompt.";

/** @returns {Component<StateReply>} */
export function ownAgentPanel() {
  const { problem, run } = actionRunner();
  const heading = el("h2", {}, "Your own agent");
  const allowed = el("input", { type: "checkbox" });
  const editor = settingEditor({
    read: (state) => state.requests_start_turns,
    readForm: () => allowed.checked,
    fillForm(value) {
      allowed.checked = value;
    },
  });
  allowed.addEventListener("input", editor.showEdits);
  const element = el(
    "section",
    { class: "panel", "aria-labelledby": idOf(heading) },
    heading,
    form(
      () => run(() => editor.save({ type: "set_requests_start_turns", allowed: allowed.checked })),
      choice("A peer’s request may start a turn", allowed, HINT),
      el("div", { class: "actions" }, el("button", { class: "primary" }, "Save this choice"), editor.unsaved),
    ),
    problem,
  );
  return { element, update: (state) => editor.update(state) };
}
