// The guide that `drawbridge demo` shows above every view.

import { actionRunner } from "./shared/action-runner.js";
import { button, el, renderOnChange, viewHeading } from "./shared/dom.js";
import { withInlineCode } from "./shared/inline-code.js";
import { touch } from "./shared/passkey.js";
import { clearStatus } from "./shared/status.js";

/** @import { Action, Component, StateReply, TourStep } from "./shared/types.js" */

/** @returns {Component<StateReply>} */
export function tourGuide() {
  const { problem, run } = actionRunner();
  const content = el("div", { class: "action-row", "aria-live": "polite" });
  const element = el("section", { class: "tour", "aria-label": "Demo", hidden: true }, content, problem);

  /**
   * The next step says what the touch did.
   * @param {string} label
   * @param {Action} action
   */
  const offerButton = (label, action) =>
    button(label, () => run(() => touch(action).then(clearStatus)), "primary");

  const show = renderOnChange(content, (/** @type {TourStep} */ { number, total, title, text, offer }) => [
    el(
      "p",
      {},
      el("strong", {}, number > 0 ? `Demo, step ${number} of ${total}: ${title}` : title),
      ...withInlineCode(text),
    ),
    offer &&
      el(
        "div",
        { class: "actions" },
        "share_project" in offer
          ? offerButton("Share the project", { type: "save_project", project: offer.share_project })
          : offerButton("Turn on waking", { type: "set_wake", wake: offer.turn_on_waking }),
      ),
  ]);

  // Cards leave room for it, so that both fit the window.
  new ResizeObserver(() =>
    document.documentElement.style.setProperty("--tour-height", `${element.offsetHeight}px`),
  ).observe(element);

  return {
    element,
    update({ demo }) {
      element.hidden = !demo;
      if (demo) show(demo);
    },
  };
}

export function demoEndedScreen() {
  return el(
    "main",
    { class: "entry-screen panel" },
    viewHeading("The demo has ended"),
    el(
      "p",
      { role: "alert" },
      "You can delete its passkey, “Drawbridge (demo)”. To use Drawbridge for real, run:",
    ),
    el("p", { class: "code" }, "drawbridge start --name YOUR-NAME"),
  );
}
