// What the woken agent is used for, and what its tasks may do.

import { choice, el, field } from "../shared/dom.js";

/** @import { WakeSettings } from "../shared/types.js" */

/** @typedef {Omit<WakeSettings, "agent">} Options */

/** @type {Options} */
const DEFAULTS = {
  wakes: true,
  checks: true,
  folder: null,
  own_copy: true,
  commands: false,
  internet: false,
};

export function wakeOptions() {
  const checkbox = () => el("input", { type: "checkbox" });
  const [wakes, checks, ownCopy, commands, internet] = [
    checkbox(),
    checkbox(),
    checkbox(),
    checkbox(),
    checkbox(),
  ];
  const folder = el("input", {
    type: "text",
    class: "monospace",
    placeholder: "~/projects/shop",
    autocomplete: "off",
    spellcheck: "false",
  });
  const inPlace = el(
    "p",
    { class: "caution" },
    "Tasks will change this folder directly, with no patch to review.",
  );
  const tasks = el(
    "div",
    { class: "stack" },
    field(
      "Wake folder",
      folder,
      "Tasks can read everything in this folder, and cannot write anywhere else. If you leave it empty, " +
        "tasks go to the agent that you have open.",
    ),
    choice("Each task works in its own copy", ownCopy, "You review its patch, and apply or discard it."),
    inPlace,
    choice(
      "Tasks may run commands",
      commands,
      "For example, builds and tests. They run in the same sandbox.",
    ),
    choice(
      "Tasks may use the internet",
      internet,
      "A task could then send whatever it can read to any address.",
    ),
  );
  const element = el(
    "div",
    { class: "stack" },
    el(
      "fieldset",
      { class: "stack" },
      el("legend", {}, "Use it for"),
      choice(
        "Answers and work",
        wakes,
        "A question or task that is cleared by you or by a rule starts a run. A run that answers a " +
          "question cannot write files.",
      ),
      choice(
        "Second check",
        checks,
        "The agent first reads each Automatic question, without any tools. A question that may be " +
          "asking for a change or a secret waits as a card.",
      ),
    ),
    tasks,
  );
  let wasSavedInPlace = false;

  function refresh() {
    tasks.hidden = !wakes.checked;
    inPlace.hidden = ownCopy.checked || folder.value.trim() === "";
    checks.setCustomValidity(
      wakes.checked || checks.checked ? "" : "Select at least one of these two options.",
    );
  }

  element.addEventListener("input", ({ target }) => {
    // Changing the folder goes back to the safe choice, which is to work in a copy.
    if (target === folder && wasSavedInPlace) ownCopy.checked = true;
    if (target === folder || target === ownCopy) wasSavedInPlace = false;
    refresh();
  });

  return {
    element,

    /** @returns {Options} */
    readForm: () => ({
      wakes: wakes.checked,
      checks: checks.checked,
      folder: folder.value.trim() || null,
      own_copy: ownCopy.checked,
      commands: commands.checked,
      internet: internet.checked,
    }),

    /** @param {Options | null} saved */
    show(saved) {
      const options = saved ?? DEFAULTS;
      wakes.checked = options.wakes;
      checks.checked = options.checks;
      folder.value = options.folder ?? "";
      ownCopy.checked = options.own_copy || options.folder === null;
      commands.checked = options.commands;
      internet.checked = options.internet;
      wasSavedInPlace = !ownCopy.checked;
      refresh();
    },
  };
}
