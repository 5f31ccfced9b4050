// Describes a relay setting, for cards and for Settings.

import { el } from "./dom.js";
import { inlineText } from "./hidden-characters.js";

/** @import { RelayChoice } from "./types.js" */

export const OPERATOR_NOTICE =
  "A relay’s operator sees this computer’s address and key, and when and how much it sends, but never " +
  "the content.";

/** @param {RelayChoice | null} choice */
export function hidesAddress(choice) {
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
    ? "Fallback: direct connections are tried first, so this computer’s address is not hidden"
    : "Hiding this computer’s address: everything goes through the relay";
}
