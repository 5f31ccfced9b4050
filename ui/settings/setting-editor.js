// A setting that is edited in a form and saved with a touch. New state never overwrites an edit.

import { el, setText } from "../shared/dom.js";
import { touch } from "../shared/passkey.js";
import { readState } from "../shared/state.js";

/** @import { StateReply } from "../shared/types.js" */

/**
 * @template Value
 * @param {object} parts
 * @param {(state: StateReply) => Value} parts.read
 * @param {() => Value} parts.readForm Reads the form's current value.
 * @param {(value: Value) => void} parts.fillForm Puts a value into the form.
 * @param {() => void} [parts.refresh] Updates what depends on the form.
 */
export function settingEditor({ read, readForm, fillForm, refresh }) {
  const unsaved = el("span", { class: "unsaved" });
  const formJson = () => JSON.stringify(readForm());
  /** What the node last reported, and the form's value when it last matched that. */
  let saved = "";
  let unedited = formJson();

  function showEdits() {
    refresh?.();
    setText(unsaved, formJson() === unedited ? "" : "Not saved yet");
  }

  /** @param {Value} value */
  function show(value) {
    fillForm(value);
    unedited = formJson();
    showEdits();
  }

  /** @param {Parameters<typeof touch>[0]} action */
  async function save(action) {
    const submitted = formJson();
    const message = await touch(action);
    // The node normalises the value. If the result equals the old value, no state update follows, so read it
    // back.
    const stored = read(await readState());
    if (formJson() === submitted) show(stored);
    return message;
  }

  /**
   * @param {StateReply} state
   * @param {(value: Value) => void} [onChange] Called with a new value before the form is updated.
   */
  function update(state, onChange) {
    const value = read(state);
    if (JSON.stringify(value) === saved) return;
    saved = JSON.stringify(value);
    onChange?.(value);
    if (formJson() === unedited) show(value);
  }

  return { unsaved, showEdits, save, update, hasLoaded: () => saved !== "" };
}
