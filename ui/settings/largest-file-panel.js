// The "Largest file" section of Settings.

import { actionRunner } from "../shared/action-runner.js";
import { el, field, form, setText } from "../shared/dom.js";
import { describeLimit, MEGABYTE } from "../shared/format.js";
import { touch } from "../shared/passkey.js";

/** @import { Component, StateReply } from "../shared/types.js" */

const LARGEST_FILE_MB = { min: "1", max: "50000" };
const HINT =
  "From 1 to 50,000, for both sending and receiving. Between two computers, the smaller limit applies. " +
  "If you raise your limit, your peers are told, but their limits do not change.";

/** @returns {Component<StateReply>} */
export function largestFilePanel() {
  const { problem, run } = actionRunner();
  const megabytes = el("input", { type: "number", ...LARGEST_FILE_MB, step: "any", required: true });
  const unsaved = el("span", { class: "unsaved" });
  const capped = el("p", { class: "caution", hidden: true });
  let saved = "";

  const save = () =>
    run(() => touch({ type: "set_largest_file", bytes: Math.round(megabytes.valueAsNumber * MEGABYTE) }));

  function markEdit() {
    const edited = megabytes.valueAsNumber !== Number(saved);
    megabytes.classList.toggle("edited", edited);
    setText(unsaved, edited ? "Not saved yet" : "");
  }
  megabytes.addEventListener("input", markEdit);

  const element = el(
    "section",
    { class: "panel" },
    el("h2", {}, "Largest file"),
    form(
      save,
      field("Largest file (MB)", megabytes, HINT),
      capped,
      el("div", { class: "actions" }, el("button", { class: "primary" }, "Save largest file"), unsaved),
    ),
    problem,
  );

  /** @param {StateReply} state */
  function update({ largest_file, largest_file_cap: cap }) {
    const current = String(largest_file / MEGABYTE);
    if (megabytes.value === saved && current !== saved) megabytes.value = current;
    saved = current;
    markEdit();
    const lowered = cap !== null && cap < largest_file;
    capped.hidden = !lowered;
    if (lowered) setText(capped, `maxFileBytes in settings.json lowers this to ${describeLimit(cap)}.`);
  }

  return { element, update };
}
