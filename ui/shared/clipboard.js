import { Problem } from "./api.js";

/**
 * @param {string} code
 * @param {HTMLElement} shown Selected instead, if the browser refuses.
 * @param {string} done What to say afterwards.
 */
export async function copyCode(code, shown, done) {
  try {
    await navigator.clipboard.writeText(code);
    return done;
  } catch {
    getSelection()?.selectAllChildren(shown);
    throw new Problem(
      "no_clipboard",
      "The browser would not copy it. The code is selected: copy it by hand.",
    );
  }
}
