// The line at the foot of the window that says what just happened and what comes next. It has no timer:
// it often holds an instruction, and the person may be in another window by now.

import { button, el, fill } from "./dom.js";
import { inlineText } from "./reveal.js";

const message = el("p", { role: "status" });

export const statusBar = el(
  "div",
  { class: "status-bar" },
  el("div", {}, message, button("Close", clearStatus, "quiet")),
);

/** @param {string} text */
export function announce(text) {
  fill(message, inlineText(text));
}

export function clearStatus() {
  fill(message);
}
