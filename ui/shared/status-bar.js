// The status bar at the bottom of the window, which says what just happened and what comes next. It does not
// time out, because it often contains an instruction and the person may be in another window.

import { button, el, setChildren } from "./dom.js";
import { inlineText } from "./hidden-characters.js";

const message = el("p", { role: "status" });
/** @type {string | undefined} */
let shownTopic;

export const statusBar = el(
  "div",
  { class: "status-bar" },
  el("div", {}, message, button("Close", clearStatus, "quiet")),
);

// Publish the height, so that other sticky elements can stay above the status bar.
new ResizeObserver(() =>
  document.documentElement.style.setProperty("--status-height", `${statusBar.offsetHeight}px`),
).observe(statusBar);

/**
 * @param {string} text
 * @param {string} [topic] Lets `retract` remove the message once it is out of date.
 */
export function announce(text, topic) {
  shownTopic = topic;
  setChildren(message, inlineText(text));
}

/** @param {string} topic */
export function retract(topic) {
  if (topic === shownTopic) clearStatus();
}

export function clearStatus() {
  setChildren(message);
}
