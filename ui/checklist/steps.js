// The steps from a new node to its first answer, and how one is drawn.

import { el, renderOnChange, setText } from "../shared/dom.js";
import { withInlineCode } from "../shared/inline-code.js";

/** @import { Child } from "../shared/dom.js" */

export const TITLES = {
  passkey: "Set up a passkey",
  pair: "Invite a teammate, or join one",
  share: "Share a project",
  wake: "Let your agent answer",
  question: "Send a test question",
};

/** For the screen that sets up the passkey, which comes before the rest of the page. */
export function stepsAhead() {
  const titles = Object.values(TITLES).slice(1);
  return el(
    "section",
    { class: "steps-ahead" },
    el("h2", {}, "After this"),
    el("ol", { start: "2" }, ...titles.map((title) => el("li", {}, title))),
  );
}

/**
 * @param {string} title
 * @param {...Child} controls
 */
export function step(title, ...controls) {
  const tag = el("span", { class: "tag" });
  const status = el("p");
  const showStatus = renderOnChange(status, withInlineCode);
  const body = el("div", { class: "stack" }, ...controls);
  const element = el("li", {}, el("div", { class: "step-title" }, el("h3", {}, title), tag), status, body);

  return {
    element,

    /** @param {{isDone: boolean, text: string, showsControls: boolean}} state */
    update({ isDone, text, showsControls }) {
      element.classList.toggle("done", isDone);
      tag.classList.toggle("good", isDone);
      setText(tag, isDone ? "Done" : "To do");
      showStatus(text);
      body.hidden = !showsControls;
    },
  };
}
