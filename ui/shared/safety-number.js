import { el } from "./dom.js";

/**
 * Twelve groups in rows of four, the same on both pages, so that two people can read along.
 * @param {string} digits
 */
export function safetyNumber(digits) {
  return el(
    "figure",
    {},
    el("figcaption", {}, "Safety number"),
    el("p", { class: "safety-number", translate: "no" }, digits),
  );
}
