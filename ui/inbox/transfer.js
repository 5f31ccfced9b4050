// A file request or offer that is in progress and has no card, with its progress and a Cancel button.

import { actionRunner } from "../shared/action-runner.js";
import { deny } from "../shared/api.js";
import { button, el, idOf, renderOnChange, setText } from "../shared/dom.js";
import { fileName } from "../shared/file-list.js";
import { fileRequestBlocks } from "../shared/file-request.js";
import { describeDuration, describeSize } from "../shared/format.js";
import { inlineText } from "../shared/hidden-characters.js";
import { requestMessage } from "../shared/inline-code.js";
import { filePicker } from "./file-picker.js";

/** @import { Component, TransferProgress, TransferView } from "../shared/types.js" */

/**
 * Screen readers report each change of a progress bar, so its accessible value changes only in steps of this
 * size.
 */
const SPOKEN_STEP_PERCENT = 10;

/**
 * @param {TransferView} first
 * @returns {Component<TransferView>}
 */
export function transferPanel({ id, peer, sending }) {
  const { problem, run } = actionRunner();
  const heading = el("h2");
  const message = el("p");
  const request = el("div", { class: "stack" });
  const meter = progressMeter(heading);
  const cancel = button("Cancel", () => run(() => deny(id)));
  cancel.setAttribute("aria-describedby", idOf(heading));
  // Cancel is above everything that changes size, so it never moves.
  const element = el(
    "section",
    { class: "panel transfer" },
    el("header", {}, heading, el("div", { class: "actions" }, cancel)),
    message,
    meter.element,
    request,
    problem,
  );

  const showTitle = renderOnChange(heading, (/** @type {string | null} */ name) => {
    if (!name) return [inlineText(sending ? `Files for ${peer}` : `Files from ${peer}`)];
    return [fileName(name), inlineText(` ${sending ? "to" : "from"} ${peer}`)];
  });
  const showMessage = renderOnChange(message, requestMessage);
  const showRequest = renderOnChange(request, (/** @type {TransferView["asked"]} */ asked) =>
    asked ? [...fileRequestBlocks(asked, `${peer}’s agent`), filePicker(id, peer, (pick) => pick())] : [],
  );

  /** @param {TransferView} transfer */
  function update({ name, state, message, progress, asked, can_pick }) {
    showTitle(name ?? (can_pick ? null : (asked?.path?.text ?? null)));
    showMessage({ state, message });
    meter.update(progress);
    showRequest(can_pick ? asked : null);
  }

  return { element, update };
}

/**
 * @param {HTMLElement} heading
 * @returns {Component<TransferProgress | null>}
 */
function progressMeter(heading) {
  const done = el("div");
  const bar = el(
    "div",
    { class: "progress-bar", role: "progressbar", "aria-labelledby": idOf(heading) },
    done,
  );
  const amount = el("span");
  const speed = el("span");
  const element = el("div", { class: "progress" }, bar, el("p", { class: "hint" }, amount, speed));

  /** @param {TransferProgress | null} progress */
  function update(progress) {
    element.hidden = progress === null;
    if (progress === null) return;
    const { bytes, total, percent, bytes_per_second, seconds_left } = progress;
    done.style.width = `${percent}%`;
    const spoken = String(percent - (percent % SPOKEN_STEP_PERCENT));
    if (bar.ariaValueNow !== spoken) bar.ariaValueNow = spoken;
    setText(amount, `${Math.floor(percent)}% · ${describeSize(bytes)} of ${describeSize(total)}`);
    const left = seconds_left === null ? "" : ` · ${describeDuration(seconds_left)} left`;
    setText(speed, `${describeSize(bytes_per_second)}/s${left}`);
  }

  return { element, update };
}
