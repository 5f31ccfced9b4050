import { PageError } from "./api.js";

/**
 * @param {string} code
 * @param {HTMLElement} shown Is selected if the browser refuses to copy.
 * @param {string} done The message to return on success.
 */
export async function copyCode(code, shown, done) {
  try {
    await navigator.clipboard.writeText(code);
    return done;
  } catch {
    getSelection()?.selectAllChildren(shown);
    throw new PageError(
      "no_clipboard",
      "The browser did not allow copying. The code is selected, so you can copy it yourself.",
    );
  }
}
