// Keeps what the person has entered in a form across a reload or a new sign-in. A draft lasts as long as its
// tab. Never use this on a form that takes a secret, because the browser may write it to disk.

/** @typedef {HTMLInputElement | HTMLTextAreaElement | HTMLSelectElement} Control */
/** @typedef {{opened: string[], values: Record<string, string | boolean>}} Draft */

const PREFIX = "drawbridge-draft ";

/** @param {string} key */
export function hasDraft(key) {
  return sessionStorage.getItem(PREFIX + key) !== null;
}

/** @param {string} key */
export function dropDraft(key) {
  sessionStorage.removeItem(PREFIX + key);
}

/**
 * The keys of all drafts that start with `start`, without that start.
 * @param {string} start
 */
export function draftKeys(start) {
  const keys = Object.keys(sessionStorage).filter((key) => key.startsWith(PREFIX + start));
  return keys.map((key) => key.slice(PREFIX.length + start.length));
}

/**
 * Restores the draft, if there is one, and keeps it from now on, until the form is submitted successfully.
 * @param {string} key
 * @param {HTMLElement} container
 * @param {string} [selector] The controls to keep.
 */
export function keepDraft(key, container, selector = "input:not([type=password]), textarea, select") {
  const controls = () => /** @type {Control[]} */ ([...container.querySelectorAll(selector)]);
  /** @param {boolean} isOpen */
  const openers = (isOpen) => [...container.querySelectorAll(`button[aria-expanded="${isOpen}"]`)];

  /** @param {Control} control Its `labels` are empty until it is in the page. */
  function labelOf(control) {
    const label = control.closest("label") ?? container.querySelector(`label[for="${control.id}"]`);
    return label?.textContent ?? "";
  }

  function save() {
    /** @type {Draft} */
    const draft = {
      opened: openers(true).map(({ textContent }) => textContent ?? ""),
      values: Object.fromEntries(controls().map((control) => [labelOf(control), readControl(control)])),
    };
    try {
      sessionStorage.setItem(PREFIX + key, JSON.stringify(draft));
    } catch {
      // The storage is full. The form itself still has the text.
    }
  }

  /** @type {Draft | null} */
  const draft = JSON.parse(sessionStorage.getItem(PREFIX + key) ?? "null");
  for (const opener of draft ? openers(false) : []) {
    if (opener instanceof HTMLElement && draft?.opened.includes(opener.textContent ?? "")) opener.click();
  }
  for (const control of draft ? controls() : []) fillControl(control, draft?.values[labelOf(control)]);

  let isSubmitted = false;
  container.addEventListener("input", ({ target }) => {
    isSubmitted = false;
    if (target instanceof Element && target.matches(selector)) save();
  });
  // A button can fill in a field, which fires no event.
  container.addEventListener("click", () => hasDraft(key) && save());
  container.addEventListener("submit", () => {
    isSubmitted = true;
  });
  container.addEventListener("actiondone", () => isSubmitted && dropDraft(key));
}

/**
 * @param {Control} control
 * @returns {control is HTMLInputElement & {type: "checkbox" | "radio"}}
 */
function isCheckable(control) {
  return control.type === "checkbox" || control.type === "radio";
}

/** @param {Control} control */
function readControl(control) {
  return isCheckable(control) ? control.checked : control.value;
}

/**
 * @param {Control} control
 * @param {string | boolean | undefined} value
 */
function fillControl(control, value) {
  if (value === undefined || value === readControl(control) || control.disabled) return;
  if (control.type === "radio" && !value) return;
  if (control instanceof HTMLSelectElement && ![...control.options].some((option) => option.value === value))
    return;
  if (isCheckable(control)) control.checked = value === true;
  else control.value = String(value);
  for (const type of ["input", "change"]) control.dispatchEvent(new Event(type, { bubbles: true }));
}
