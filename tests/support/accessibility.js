// The checks that every view must pass: axe in light and dark, text at 200%, the keyboard, and brevity.

import assert from "node:assert/strict";
import axe from "axe-core";

/** @import { Page } from "playwright-core" */

const TAGS = ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa", "best-practice"];
const CONTROLS = "a[href], button, input, select, textarea, summary";
const MAX_WORDS_BEFORE_A_CONTROL = 150;

/** @param {Page} page */
export async function assertAccessible(page) {
  // Through the debugger, which the page's CSP does not govern and so need not allow.
  if (!(await page.evaluate(() => "axe" in window))) await page.evaluate(axe.source);
  await page.emulateMedia({ colorScheme: "light" });
  const faults = [...(await axeFaults(page, "light")), ...(await keyboardFaults(page))];
  const words = await page.evaluate(wordsBeforeFirstControl, CONTROLS);
  if (words > MAX_WORDS_BEFORE_A_CONTROL) faults.push(`${words} words come before the first control`);

  await page.emulateMedia({ colorScheme: "dark" });
  await setTextSize(page, "30px");
  faults.push(...(await axeFaults(page, "dark, 200%")), ...(await page.evaluate(layoutFaults, CONTROLS)));
  await setTextSize(page, "");
  assert.deepEqual(faults, []);
}

function setTextSize(page, size) {
  return page.evaluate(async (size) => {
    document.documentElement.style.fontSize = size;
    // Boxes that scroll measure themselves again over the next frames.
    for (let frame = 0; frame < 3; frame++) await new Promise(requestAnimationFrame);
  }, size);
}

async function axeFaults(page, setting) {
  const { violations, passes } = await page.evaluate((runOnly) => window.axe.run({ runOnly }), TAGS);
  assert.ok(passes.some(({ id }) => id === "color-contrast"));
  return violations.flatMap(({ id, nodes }) =>
    nodes.map((node) => `${setting}, ${id}: ${node.html}\n${node.failureSummary}`),
  );
}

/** Presses Tab through the whole page. Every control must get the focus, and show that it has. */
async function keyboardFaults(page) {
  const tour = await page.evaluateHandle((selector) => {
    const isTabStop = (control) =>
      control.checkVisibility({ visibilityProperty: true }) &&
      !control.disabled &&
      // The arrow keys move within a group of radio buttons.
      (control.type !== "radio" || control.checked);
    const missed = new Set([...document.querySelectorAll(selector)].filter(isTabStop));
    const note = ({ target }) => getComputedStyle(target).outlineStyle !== "none" && missed.delete(target);
    document.addEventListener("keyup", note);
    document.body.tabIndex = -1;
    document.body.focus();
    document.body.removeAttribute("tabindex");
    const stops = missed.size + document.querySelectorAll("[tabindex='0'], [type=radio]").length;
    return { missed, stops, note };
  }, CONTROLS);
  const stops = await tour.evaluate(({ stops }) => stops);
  for (let press = 0; press < stops; press++) await page.keyboard.press("Tab");
  return tour.evaluate(({ missed, note }) => {
    document.removeEventListener("keyup", note);
    const left = [...missed].filter((control) => control.checkVisibility());
    return left.map((control) => `Tab does not visibly reach ${control.outerHTML}`);
  });
}

function wordsBeforeFirstControl(selector) {
  const view = document.querySelector(".view") ?? document.querySelector("main");
  const first = [...view.querySelectorAll(selector)].find((control) => control.checkVisibility());
  const texts = document.createTreeWalker(view, NodeFilter.SHOW_TEXT);
  let words = 0;
  for (let text = texts.nextNode(); text; text = texts.nextNode()) {
    if (first && !(first.compareDocumentPosition(text) & Node.DOCUMENT_POSITION_PRECEDING)) break;
    if (text.parentElement.checkVisibility()) words += text.data.split(/\s+/).filter(Boolean).length;
  }
  return words;
}

function layoutFaults(selector) {
  const { scrollWidth, clientWidth } = document.documentElement;
  const faults = scrollWidth > clientWidth ? ["At 200%, the page scrolls sideways"] : [];
  // What is inside a box that scrolls has a position even while it is out of view.
  const controls = [...document.querySelectorAll(selector)]
    .filter((control) => control.checkVisibility() && !control.closest(".card-body, .text-box"))
    .flatMap((control) => [...control.getClientRects()].map((box) => ({ control, box })));
  for (const [index, { control, box }] of controls.entries()) {
    for (const { control: other, box: next } of controls.slice(index + 1)) {
      const width = Math.min(box.right, next.right) - Math.max(box.left, next.left);
      const height = Math.min(box.bottom, next.bottom) - Math.max(box.top, next.top);
      if (width > 1 && height > 1 && !control.contains(other))
        faults.push(`At 200%, ${control.outerHTML} overlaps ${other.outerHTML}`);
    }
  }
  return faults;
}
