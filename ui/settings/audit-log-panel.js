// The "Audit log" section of Settings.

import { attempts } from "../shared/action-runner.js";
import { Problem, post } from "../shared/api.js";
import { button, el, idOf } from "../shared/dom.js";

export function auditPanel() {
  const { problem, run } = attempts();
  const heading = el("h2", {}, "Audit log");
  return el(
    "section",
    { class: "panel account-panel", "aria-labelledby": idOf(heading) },
    heading,
    el(
      "p",
      {},
      "It records what crossed and what you decided. A check shows whether a line was edited or removed.",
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
  /** @type {{intact: boolean, message: string}} */
  const { intact, message } = await post("/api/audit");
  if (!intact) throw new Problem("not_intact", message);
  return message;
}
