// A setting that is edited in a form and saved with a touch. New state never overwrites an edit.

/** @import { State } from "../shared/types.js" */
import { el, setText } from "../shared/dom.js";
import { touch } from "../shared/passkey.js";
import { readState } from "../shared/state.js";

/**
 * @template Value
 * @param {object} parts
 * @param {(state: State) => Value} parts.read
 * @param {() => Value} parts.chosen What the form holds.
 * @param {(value: Value) => void} parts.fill Puts a value into the form.
 * @param {() => void} [parts.refresh] Updates what depends on the form.
 */
export function setting({ read, chosen, fill, refresh }) {
  const unsaved = el("span", { class: "unsaved" });
  const held = () => JSON.stringify(chosen());
  /** What the node last reported, and what the form held when it last matched that. */
  let saved = "";
  let unedited = held();

  function showEdits() {
    refresh?.();
    setText(unsaved, held() === unedited ? "" : "Not saved yet");
  }

  /** @param {Value} value */
  function show(value) {
    fill(value);
    unedited = held();
    showEdits();
  }

  /** @param {Parameters<typeof touch>[0]} action */
  async function save(action) {
    const submitted = held();
    const message = await touch(action);
    // The node tidies what was typed, and may end up with what it had, which no new state would tell.
    const stored = read(await readState());
    if (held() === submitted) show(stored);
    return message;
  }

  /**
   * @param {State} state
   * @param {(value: Value) => void} [onChange] Hears of a new value before the form does.
   */
  function update(state, onChange) {
    const value = read(state);
    if (JSON.stringify(value) === saved) return;
    saved = JSON.stringify(value);
    onChange?.(value);
    if (held() === unedited) show(value);
  }

  return { unsaved, showEdits, save, update, hasLoaded: () => saved !== "" };
}
