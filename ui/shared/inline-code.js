// Commands inside sentences, shown as code that one click selects.

/** @import { RequestState } from "./types.js" */
import { el } from "./dom.js";
import { inlineText } from "./hidden-characters.js";

/**
 * A sentence, with whatever it has between backticks set as code.
 * @param {string} sentence
 */
export function withCommands(sentence) {
  return sentence
    .split(/`([^`]+)`/)
    .map((part, index) => (index % 2 === 0 ? inlineText(part) : command(part)));
}

/**
 * How a request stands. Only a queued one's sentence holds a fix; in any other, backticks are just text.
 * @param {{state: RequestState, message: string}} request
 */
export function requestSentence({ state, message }) {
  return state === "queued" ? withCommands(message) : [inlineText(message)];
}

/** @param {string} text */
export function command(text) {
  return el("code", { class: "command", translate: "no" }, inlineText(text));
}
