// What the woken agent is used for, and what its tasks may do.

/** @import { Waking } from "../shared/types.js" */
import { choice, el, field } from "../shared/dom.js";

/** @typedef {Omit<Waking, "agent">} Options */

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
    class: "literal",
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
      "Tasks can read all of it, and write nowhere else. With no folder, tasks go to your open agent.",
    ),
    choice("Each task works in its own copy", ownCopy, "You review its patch, and apply or discard it."),
    inPlace,
    choice("Tasks may run commands", commands, "Such as builds and tests, in the same sandbox."),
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
        "A question or task that you or a rule let in starts a run. Questions never write.",
      ),
      choice(
        "Second check",
        checks,
        "With no tools, it reads each Automatic question first. One that may ask for a change or a secret " +
          "becomes a card.",
      ),
    ),
    tasks,
  );
  let wasSavedInPlace = false;

  function refresh() {
    tasks.hidden = !wakes.checked;
    inPlace.hidden = ownCopy.checked || folder.value.trim() === "";
    checks.setCustomValidity(wakes.checked || checks.checked ? "" : "Tick at least one use.");
  }

  element.addEventListener("input", ({ target }) => {
    // Another folder starts from the safe choice again.
    if (target === folder && wasSavedInPlace) ownCopy.checked = true;
    if (target === folder || target === ownCopy) wasSavedInPlace = false;
    refresh();
  });

  return {
    element,

    /** @returns {Options} */
    chosen: () => ({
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
