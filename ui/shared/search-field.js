// A field that searches as the person types.

import { el, field } from "./dom.js";

/**
 * @param {string} label
 * @param {() => void} onChange
 */
export function searchField(label, onChange) {
  // In any script, this many stay under the node's 1 KiB.
  const input = el("input", { type: "search", maxlength: "300", autocomplete: "off", dir: "auto" });
  input.addEventListener("input", onChange);
  return { element: field(label, input), input, words: () => input.value.trim() };
}
