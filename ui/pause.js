// The Pause button, which stops all sending and receiving, and the banner shown until the person resumes.

import { actionRunner } from "./shared/action-runner.js";
import { postForMessage } from "./shared/api.js";
import { button, el, setText } from "./shared/dom.js";
import { touch } from "./shared/passkey.js";
import { announce, retract } from "./shared/status.js";
import { exactTime } from "./shared/time.js";

/** @import { StateReply } from "./shared/types.js" */

const EFFECT = "Nothing reaches your agent from other computers, and nothing leaves. Requests wait.";
const RESTORED =
  "Your paired computers and rules are as they were when the backup was made. Check them under " +
  "Computers, then resume. If your passkey is not on this computer, first use your recovery code in " +
  "Settings.";

export function pauseControls() {
  const { problem, run } = actionRunner();
  const pauseRunner = actionRunner();
  const pause = button(
    "Pause",
    () => pauseRunner.run(async () => announce(await postForMessage("/api/pause"), { topic: "pause" })),
    "quiet",
  );
  pause.title = "Stop all sending and receiving, and suspend any woken agent, until you resume";
  const resume = button("Resume", () => run(() => touch({ type: "resume" })), "primary");
  const heading = el("strong");
  const text = el("span");
  const banner = el(
    "section",
    { class: "pause-banner", "aria-label": "Paused", hidden: true },
    el("div", { class: "action-row" }, el("p", {}, heading, text), el("div", { class: "actions" }, resume)),
    problem,
  );

  /** @param {StateReply} state */
  function update({ paused }) {
    if (paused) {
      setText(heading, paused.restored ? "Restored from a backup, and paused" : "Drawbridge is paused");
      setText(text, ` ${paused.restored ? RESTORED : `Since ${exactTime(paused.since)}.`} ${EFFECT}`);
    }
    if (banner.hidden === !paused) return;
    const hadFocus = document.activeElement === (paused ? pause : resume);
    banner.hidden = !paused;
    pause.hidden = !!paused;
    if (hadFocus) (paused ? resume : pause).focus();
    if (!paused) retract("pause");
  }

  return { pause, banner, update };
}
