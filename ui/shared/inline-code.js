// Commands inside sentences, shown as code that one click selects.

import { el } from "./dom.js";
import { inlineText } from "./hidden-characters.js";

/** @import { RequestState } from "./types.js" */

/**
 * Renders a sentence, showing the parts between backticks as code.
 * @param {string} sentence
 */
export function withInlineCode(sentence) {
  return sentence
    .split(/`([^`]+)`/)
    .map((part, index) => (index % 2 === 0 ? inlineText(part) : command(part)));
}

/**
 * Renders a request's status message. Only a queued request's message contains commands. In any other,
 * backticks are plain text.
 * @param {{state: RequestState, message: string}} request
 */
export function requestMessage({ state, message }) {
  return state === "queued" ? withInlineCode(message) : [inlineText(message)];
}

/** @param {string} text */
export function command(text) {
  return el("code", { class: "command", translate: "no" }, inlineText(text));
}
