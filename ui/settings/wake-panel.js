// The "Wake your agent" section of Settings: whether it is on, saving it, and the limits on runs.

import { attempts } from "../shared/action-runner.js";
import { button, el, filler, form, idOf, setText } from "../shared/dom.js";
import { plural } from "../shared/format.js";
/** @import { Part, RunLimits, State, Waking } from "../shared/types.js" */
import { agentPicker } from "./agent-picker.js";
import { setting } from "./setting-editor.js";
import { wakeOptions } from "./wake-options.js";

const INTRO =
  "Questions get their answers, and approved tasks get done, without your opening your agent. " +
  "It runs confined, on your own account and quota.";

/** @returns {Part<State>} */
export function wakePanel() {
  const { problem, run } = attempts();
  const heading = el("h2", {}, "Wake your agent");
  const status = el("span");
  const agent = agentPicker();
  const options = wakeOptions();
  const limits = el("p", { class: "hint" });
  const submit = el("button", { class: "primary" });
  const edited = setting({ read: (state) => state.wake ?? state.wake_turned_off, chosen, fill, refresh });
  const turnOff = button("Turn off", () => save(null), "quiet");
  const rest = el(
    "div",
    { class: "stack" },
    options.element,
    agent.caveats,
    agent.extras,
    limits,
    el("div", { class: "actions" }, submit, edited.unsaved, turnOff),
  );
  const element = el(
    "section",
    { class: "panel wake", "aria-labelledby": idOf(heading) },
    el("header", {}, heading, status),
    el("p", {}, INTRO),
    form(() => save(chosen()), agent.element, rest),
    problem,
  );
  element.addEventListener("input", edited.showEdits);

  /** @returns {Waking | null} */
  function chosen() {
    const picked = agent.chosen();
    return picked && { agent: picked, ...options.chosen() };
  }

  function refresh() {
    rest.hidden = agent.chosen() === null;
  }

  /** @param {Waking | null} wake */
  function fill(wake) {
    agent.show(wake?.agent ?? null);
    options.show(wake);
  }

  /** @param {Waking | null} wake */
  function save(wake) {
    return run(async () => {
      const message = await edited.save({ type: "set_wake", wake });
      if (wake === null) agent.focus();
      return message;
    });
  }

  const showStatus = filler(status, (/** @type {Waking | null} */ wake) => [
    el(
      "span",
      { class: wake ? "tag good" : "tag" },
      wake ? (wake.wakes ? "On" : "Second check only") : "Off",
    ),
  ]);

  /** @param {State} state */
  function update(state) {
    setText(limits, describeLimits(state.run_limits));
    showStatus(state.wake);
    setText(submit, state.wake ? "Save waking" : "Turn on");
    turnOff.hidden = state.wake === null;
    edited.update(state, (setup) => agent.inspect(setup?.agent ?? null));
  }

  /** A client may have been installed or replaced since the last look. The first look is in `update`. */
  function opened() {
    if (edited.hasLoaded()) agent.lookAgain();
  }

  return { element, update, opened };
}

/** @param {RunLimits} limits */
function describeLimits({ run_seconds, check_seconds, runs_at_once, runs_per_peer_per_day }) {
  return (
    `Limits, from settings.json: ${exactDuration(run_seconds)} for a run, ${exactDuration(check_seconds)} for a check, ` +
    `${plural(runs_at_once, "run")} at once, and ${runs_per_peer_per_day} a day for each computer.`
  );
}

/**
 * A limit is not rounded.
 * @param {number} seconds
 */
function exactDuration(seconds) {
  if (seconds % 3600 === 0) return plural(seconds / 3600, "hour");
  return seconds % 60 === 0 ? plural(seconds / 60, "minute") : plural(seconds, "second");
}
