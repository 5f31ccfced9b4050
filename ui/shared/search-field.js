// A field that searches as the person types.

import { el, field } from "./dom.js";

/**
 * @param {string} label
 * @param {() => void} onChange
 */
export function searchField(label, onChange) {
  // 300 characters fit in the node's limit of 1 KiB, in any writing system.
  const input = el("input", { type: "search", maxlength: "300", autocomplete: "off", dir: "auto" });
  input.addEventListener("input", onChange);
  return { element: field(label, input), input, words: () => input.value.trim() };
}
