// The selects for the rules of a computer or a team.

import { el, field } from "../shared/dom.js";

/** @import { Rule, Rules } from "../shared/types.js" */

/**
 * @template Key
 * @typedef {{key: Key, label: string, hint: string, choices: Record<string, string>}} SelectDefinition
 */

const NEVER_AUTOMATIC = { ask: "Ask me", never: "Never" };
/** @type {Record<Rule, string>} */
const ANY_RULE = { automatic: "Automatic", ...NEVER_AUTOMATIC };

/** @type {SelectDefinition<keyof Rules>[]} */
export const RULES = [
  { key: "questions", label: "Questions", hint: "Their agent asks yours something.", choices: ANY_RULE },
  {
    key: "sending",
    label: "Sending",
    hint: "Your agent sends them a question, an answer, a request or a file.",
    choices: ANY_RULE,
  },
  {
    key: "files",
    label: "Files",
    hint: "They list the projects that you share, or ask for a file.",
    choices: ANY_RULE,
  },
  {
    key: "tasks",
    label: "Tasks",
    hint: "They ask your agent to do work. Never automatic.",
    choices: NEVER_AUTOMATIC,
  },
  {
    key: "brain",
    label: "Brain",
    hint: "They search the decisions you share. On Automatic, they keep a copy.",
    choices: ANY_RULE,
  },
];

/**
 * @template {Record<keyof Values, string>} Values
 * @param {SelectDefinition<keyof Values>[]} definitions
 * @param {Values} initial
 */
export function selectsEditor(definitions, initial) {
  let saved = initial;
  const rows = definitions.map((row) => {
    const options = Object.entries(row.choices).map(([value, text]) =>
      el("option", { value, selected: value === initial[row.key] }, text),
    );
    return { ...row, select: el("select", {}, ...options) };
  });
  const element = el("div", { class: "rules" }, ...rows.map((row) => field(row.label, row.select, row.hint)));

  function markEdits() {
    for (const { key, select } of rows) select.classList.toggle("edited", select.value !== saved[key]);
  }
  element.addEventListener("input", markEdits);

  return {
    element,
    readForm: () =>
      /** @type {Values} */ (Object.fromEntries(rows.map((row) => [row.key, row.select.value]))),

    /**
     * Shows the node's current values, except in a select that the person has changed.
     * @param {Values} current
     */
    update(current) {
      for (const { key, select } of rows) {
        if (select.value === saved[key] && current[key] !== saved[key]) select.value = String(current[key]);
      }
      saved = current;
      markEdits();
    },
  };
}
