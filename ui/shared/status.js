// The result of the latest action, shown where that action was taken. There is only ever one. It does not
// time out, because it often contains an instruction and the person may be in another window.

import { button, el, setChildren } from "./dom.js";
import { inlineText } from "./hidden-characters.js";
import { preventMisclicks } from "./live-list.js";

/**
 * @typedef {object} StatusOptions
 * @property {string} [topic] Lets `retract` remove the message once it is out of date.
 * @property {(status: HTMLElement) => void} [place] Inserts it. Otherwise it goes above the view.
 * @property {string} [title] What it is about, if that has left the page.
 * @property {HTMLElement | null} [control] Such as Undo.
 */

/** A screen reader announces only a change to a region that was already there. */
const SETTLE_MS = 50;
const TELL_YOUR_AGENT = / [^.]*tell(ing)? your agent[^.]*\./gi;

const title = el("p", { class: "status-title" });
const message = el("p", { role: "status" });
const controls = el("div", { class: "status-controls" });
const close = button("Close", closeByHand, "quiet");
const status = el("div", { class: "status" }, el("div", {}, title, message), controls);
/** Where a result goes if it has no place of its own. */
export const statusSlot = el("div", { class: "status-slot" }, status);

/** @type {(StatusOptions & {text: string}) | null} */
let shown = null;
let isAgentScripted = false;

new ResizeObserver(() => {
  // The card below leaves room for it, so that both fit the window.
  document.documentElement.style.setProperty("--result-height", `${status.offsetHeight}px`);
  // What holds the result can disappear after it, as a peer's panel does after unpairing.
  if (!shown || status.parentNode === statusSlot || status.checkVisibility()) return;
  preventMisclicks(moveAboveView);
}).observe(status);

/**
 * @param {string} text
 * @param {StatusOptions} [options]
 */
export function announce(text, options = {}) {
  const own = { ...options, text };
  shown = own;
  preventMisclicks(() => {
    setChildren(message);
    own.place?.(status);
    if (!own.place || !status.checkVisibility()) moveAboveView();
  });
  setTimeout(() => {
    if (shown !== own) return;
    preventMisclicks(() => {
      setChildren(title, own.title ? inlineText(own.title) : null);
      setChildren(controls, own.control ?? null, close);
      setChildren(message, inlineText(isAgentScripted ? own.text.replaceAll(TELL_YOUR_AGENT, "") : own.text));
      status.scrollIntoView({ block: "nearest" });
    });
  }, SETTLE_MS);
}

/** Returns a test of whether the result that is shown now is still shown. */
export function watchStatus() {
  const current = shown;
  return () => shown !== null && shown === current;
}

/**
 * Updates the result that is shown, without moving it or the page.
 * @param {string} text
 */
export function revise(text) {
  if (shown) shown.text = text;
  if (message.hasChildNodes()) preventMisclicks(() => setChildren(message, inlineText(text)));
}

/**
 * Remembers where a row is, so that a result can take its place after it has left its list.
 * @param {Element} row
 * @returns {NonNullable<StatusOptions["place"]>}
 */
export function inPlaceOf(row) {
  const list = row.parentElement;
  const siblings = [...(list?.children ?? [])];
  const above = siblings.slice(0, siblings.indexOf(row)).filter((sibling) => sibling !== status);
  return (result) => {
    const previous = above.findLast((sibling) => sibling.parentElement === list);
    if (previous) previous.after(result);
    else list?.prepend(result);
  };
}

/** @param {string} topic */
export function retract(topic) {
  if (topic === shown?.topic) clearStatus();
}

export function clearStatus() {
  if (!shown) return;
  shown = null;
  preventMisclicks(() => {
    setChildren(message);
    setChildren(title);
    setChildren(controls);
    statusSlot.append(status);
  });
}

/** @param {boolean} isScripted In the demo, the person has no agent to tell anything. */
export function setAgentScripted(isScripted) {
  isAgentScripted = isScripted;
}

function moveAboveView() {
  statusSlot.append(status);
  if (message.hasChildNodes()) status.scrollIntoView({ block: "nearest" });
}

function closeByHand() {
  const next =
    status.nextElementSibling ?? status.closest("section, article") ?? document.querySelector("h1");
  clearStatus();
  if (!(next instanceof HTMLElement)) return;
  if (!next.hasAttribute("tabindex")) next.tabIndex = -1;
  next.focus({ preventScroll: true });
}
