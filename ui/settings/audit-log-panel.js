// The "Audit log" section of Settings.

import { actionRunner } from "../shared/action-runner.js";
import { PageError, post } from "../shared/api.js";
import { button, el, idOf } from "../shared/dom.js";

/** @import { AuditReport } from "../shared/types.js" */

export function auditPanel() {
  const { problem, run } = actionRunner();
  const heading = el("h2", {}, "Audit log");
  return el(
    "section",
    { class: "panel settings-panel", "aria-labelledby": idOf(heading) },
    heading,
    el(
      "p",
      {},
      "The audit log records what was sent and received, and what you decided. Check it to find out " +
        "whether a line was edited or removed.",
    ),
    el(
      "div",
      { class: "actions" },
      button("Check the audit log", () => run(check)),
    ),
    problem,
  );
}

async function check() {
  /** @type {AuditReport} */
  const { intact, message } = await post("/api/audit");
  if (!intact) throw new PageError("not_intact", message);
  return message;
}
