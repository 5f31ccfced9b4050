// The button that brings back a discarded patch, as a new card.

import { actionRunner } from "../shared/action-runner.js";
import { post } from "../shared/api.js";
import { button } from "../shared/dom.js";
import { clearStatus } from "../shared/status.js";

/** How long the node keeps a discarded patch. */
export const UNDO_MS = 10 * 60 * 1000;

/** @param {string} id Of the patch's request. */
export function undoDiscardButton(id) {
  const { run } = actionRunner();
  async function undo() {
    await post("/api/patch/restore", { id });
    clearStatus();
    location.hash = "#/inbox";
    document.querySelector("h1")?.focus({ preventScroll: true });
  }
  return button("Undo", () => run(undo));
}
