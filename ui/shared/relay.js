// A choice of relay in words, as cards and Settings both show it.

/** @import { RelayChoice } from "./types.js" */
import { el } from "./dom.js";
import { inlineText } from "./hidden-characters.js";

export const OPERATOR_SEES =
  "A relay’s operator sees this computer’s address and key, and when and how much it talks, " +
  "but never what is said.";

/** @param {RelayChoice | null} choice */
export function hides(choice) {
  return choice !== null && !choice.fallback;
}

/** @param {string} address KEY@HOST:PORT. The host keeps its port. */
export function splitAddress(address) {
  const at = address.indexOf("@");
  return { key: address.slice(0, at), host: address.slice(at + 1) };
}

/**
 * The terms and values of a `dl`.
 * @param {RelayChoice | null} choice
 */
export function relayFacts(choice) {
  const mode = [el("dt", {}, "Mode"), el("dd", {}, describeMode(choice))];
  if (choice === null) return mode;
  const { host, key } = splitAddress(choice.address);
  return [
    ...mode,
    el("dt", {}, "Host"),
    el("dd", { class: "key", translate: "no" }, inlineText(host)),
    el("dt", {}, "Key"),
    el("dd", { class: "key", translate: "no" }, inlineText(key)),
  ];
}

/** @param {RelayChoice | null} choice */
function describeMode(choice) {
  if (choice === null) return "No relay: direct connections only";
  return choice.fallback
    ? "Fallback: direct first, so this computer’s address is not hidden"
    : "Hiding this computer’s address: everything goes through the relay";
}
