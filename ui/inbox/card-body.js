// The part of a card between its lead and its buttons. It scrolls, so that the card fits the screen.

import { button, el, idOf } from "../shared/dom.js";
import { preventMisclicks } from "../shared/live-list.js";

/**
 * @param {HTMLElement[]} fixed The parts around it, whose height it must allow for.
 * @param {(Node | string)[]} parts
 */
export function cardBody(fixed, parts) {
  const content = el("div", { class: "stack" }, ...parts);
  const box = el("div", { class: "card-body" }, content);
  const unfold = button("Show the whole card", expand, "quiet");
  unfold.setAttribute("aria-controls", idOf(box));
  // Scroll bars are often hidden, so this says that there is more.
  const more = el(
    "div",
    { class: "text-more card-more", hidden: true },
    el("span", {}, "There is more on this card."),
    unfold,
  );

  function expand() {
    const hadFocus = document.activeElement === unfold;
    preventMisclicks(() => {
      box.classList.add("expanded");
      measure();
    });
    if (hadFocus) box.focus({ preventScroll: true });
  }

  function measure() {
    const height = fixed.reduce((sum, part) => sum + part.offsetHeight, 0);
    box.style.setProperty("--fixed-height", `${height}px`);
    const overflows = box.scrollHeight > box.clientHeight + 1;
    more.hidden = !overflows;
    // The keyboard can scroll only what it can focus.
    box.tabIndex = overflows ? 0 : -1;
  }

  // A person who unfolds a part wants to see it, without a box inside a box.
  content.addEventListener("click", ({ target }) => {
    if (target instanceof Element && target.closest("summary, .text-more button")) expand();
  });
  const observer = new ResizeObserver(() => requestAnimationFrame(measure));
  for (const element of [...fixed, content, box]) observer.observe(element);
  return el("div", { class: "card-body-frame" }, box, more);
}
