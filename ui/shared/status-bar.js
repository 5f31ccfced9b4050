// The line at the foot of the window that says what just happened and what comes next. It has no timer:
// it often holds an instruction, and the person may be in another window by now.

import { button, el, fill } from "./dom.js";
import { inlineText } from "./hidden-characters.js";

const message = el("p", { role: "status" });
/** @type {string | undefined} */
let shownTopic;

export const statusBar = el(
  "div",
  { class: "status-bar" },
  el("div", {}, message, button("Close", clearStatus, "quiet")),
);

// So that whatever else sticks to the foot of the window can stay above it.
new ResizeObserver(() =>
  document.documentElement.style.setProperty("--status-height", `${statusBar.offsetHeight}px`),
).observe(statusBar);

/**
 * @param {string} text
 * @param {string} [topic] Lets `retract` take the message back once it is out of date.
 */
export function announce(text, topic) {
  shownTopic = topic;
  fill(message, inlineText(text));
}

/** @param {string} topic */
export function retract(topic) {
  if (topic === shownTopic) clearStatus();
}

export function clearStatus() {
  fill(message);
}
