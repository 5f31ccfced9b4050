// Helpers that build elements. Strings always become text nodes, so nothing here parses markup.

/** @typedef {Node | string | null | false} Child */

let idCount = 0;

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string | boolean>} [attributes] False leaves an attribute out.
 * @param {...Child} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function el(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  setChildren(element, ...children);
  return element;
}

/**
 * @param {Element} element
 * @param {...Child} children
 */
export function setChildren(element, ...children) {
  element.replaceChildren(...children.filter((child) => child !== null && child !== false));
}

/**
 * Does nothing if the text is unchanged. That keeps the person's selection, and stops a screen reader from
 * repeating it.
 * @param {Element} element
 * @param {string} text
 */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/**
 * Like `setText`, for content that is built from a value: it is rebuilt only when the value differs.
 * @template T
 * @param {Element} element
 * @param {(value: T) => Child[]} build
 * @returns {(value: T) => void}
 */
export function renderOnChange(element, build) {
  let shown = "";
  return (value) => {
    const snapshot = JSON.stringify(value);
    if (snapshot === shown) return;
    setChildren(element, ...build(value));
    shown = snapshot;
  };
}

/**
 * @param {string} label
 * @param {() => void} onClick
 * @param {"plain" | "primary" | "danger" | "quiet"} [variant]
 */
export function button(label, onClick, variant = "plain") {
  const element = el("button", { type: "button", class: variant }, label);
  element.addEventListener("click", onClick);
  return element;
}

/**
 * A form that calls `onSubmit` instead of navigating.
 * @param {() => void} onSubmit
 * @param {...Child} children
 */
export function form(onSubmit, ...children) {
  const element = el("form", {}, ...children);
  element.addEventListener("submit", (event) => {
    event.preventDefault();
    onSubmit();
  });
  return element;
}

/**
 * A control with its label. The hint describes the control without becoming part of its name.
 * @param {string} label
 * @param {HTMLElement} control
 * @param {string} [hint]
 */
export function field(label, control, hint) {
  const description = hint ? el("p", { class: "hint" }, hint) : null;
  if (description) control.setAttribute("aria-describedby", idOf(description));
  return el("div", { class: "field" }, el("label", { for: idOf(control) }, label), control, description);
}

/**
 * A checkbox or radio button, followed by its label and hint.
 * @param {string} label
 * @param {HTMLInputElement} input
 * @param {string} hint
 * @param {"option" | "tile"} [variant] A tile has a border, and all of it is clickable.
 */
export function choice(label, input, hint, variant = "option") {
  const element = field(label, input, hint);
  element.className = variant;
  return element;
}

/**
 * One entry of a description list.
 * @param {string} term
 * @param {...Child} description
 */
export function fact(term, ...description) {
  return [el("dt", {}, term), el("dd", {}, ...description)];
}

/**
 * Detail that starts folded.
 * @param {string} summary
 * @param {...Child} children
 */
export function fold(summary, ...children) {
  const content = el("div", { class: "stack" }, ...children);
  return el("details", { class: "collapsible" }, el("summary", {}, summary), content);
}

/**
 * A view's title. It can take the focus when the focused element is removed.
 * @param {string} title
 */
export function viewHeading(title) {
  return el("h1", { tabindex: "-1" }, title);
}

/** @param {Element} element */
export function idOf(element) {
  element.id ||= `id-${++idCount}`;
  return element.id;
}
