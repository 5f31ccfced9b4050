// The "Wake your agent" section of Settings: whether it is on, saving it, and the limits on runs.

import { actionRunner } from "../shared/action-runner.js";
import { button, el, form, idOf, renderOnChange, setText } from "../shared/dom.js";
import { plural } from "../shared/format.js";
import { agentPicker } from "./agent-picker.js";
import { settingEditor } from "./setting-editor.js";
import { wakeOptions } from "./wake-options.js";

/** @import { Component, RunLimits, StateReply, WakeSettings } from "../shared/types.js" */

const INTRO =
  "Drawbridge can start your agent to answer questions and do approved tasks, so you do not have to " +
  "open it yourself. The agent runs in a sandbox, and uses your own account and quota.";

/** @returns {Component<StateReply>} */
export function wakePanel() {
  const { problem, run } = actionRunner();
  const heading = el("h2", {}, "Wake your agent");
  const status = el("span");
  const agent = agentPicker();
  const options = wakeOptions();
  const limits = el("p", { class: "hint" });
  const submit = el("button", { class: "primary" });
  const editor = settingEditor({
    read: (state) => state.wake ?? state.wake_turned_off,
    readForm,
    fillForm,
    refresh,
  });
  const turnOff = button("Turn off", () => save(null), "quiet");
  const agentSettings = el(
    "div",
    { class: "stack" },
    options.element,
    agent.caveats,
    agent.extras,
    limits,
    el("div", { class: "actions" }, submit, editor.unsaved, turnOff),
  );
  const element = el(
    "section",
    { class: "panel wake", "aria-labelledby": idOf(heading) },
    el("header", {}, heading, status),
    el("p", {}, INTRO),
    form(() => save(readForm()), agent.element, agentSettings),
    problem,
  );
  element.addEventListener("input", editor.showEdits);

  /** @returns {WakeSettings | null} */
  function readForm() {
    const picked = agent.readForm();
    return picked && { agent: picked, ...options.readForm() };
  }

  function refresh() {
    agentSettings.hidden = agent.readForm() === null;
  }

  /** @param {WakeSettings | null} wake */
  function fillForm(wake) {
    agent.show(wake?.agent ?? null);
    options.show(wake);
  }

  /** @param {WakeSettings | null} wake */
  function save(wake) {
    return run(async () => {
      const message = await editor.save({ type: "set_wake", wake });
      if (wake === null) agent.focus();
      return message;
    });
  }

  const showStatus = renderOnChange(status, (/** @type {WakeSettings | null} */ wake) => [
    el(
      "span",
      { class: wake ? "tag good" : "tag" },
      wake ? (wake.wakes ? "On" : "Second check only") : "Off",
    ),
  ]);

  /** @param {StateReply} state */
  function update(state) {
    setText(limits, describeLimits(state.run_limits));
    showStatus(state.wake);
    setText(submit, state.wake ? "Save wake settings" : "Turn on");
    turnOff.hidden = state.wake === null;
    editor.update(state, (setup) => agent.inspect(setup?.agent ?? null));
  }

  /** Checks again, because a client may have been installed or replaced. `update` does the first check. */
  function opened() {
    if (editor.hasLoaded()) agent.checkAgain();
  }

  return { element, update, opened };
}

/** @param {RunLimits} limits */
function describeLimits({ run_seconds, test_seconds, check_seconds, runs_at_once, runs_per_peer_per_day }) {
  return (
    `Limits, from settings.json: ${exactDuration(run_seconds)} for a run, ${exactDuration(test_seconds)} for its tests, ` +
    `${exactDuration(check_seconds)} for a check, ` +
    `${plural(runs_at_once, "run")} at once, and ${plural(runs_per_peer_per_day, "run")} per day for each computer.`
  );
}

/**
 * Formats a time limit without rounding.
 * @param {number} seconds
 */
function exactDuration(seconds) {
  if (seconds % 3600 === 0) return plural(seconds / 3600, "hour");
  return seconds % 60 === 0 ? plural(seconds / 60, "minute") : plural(seconds, "second");
}
