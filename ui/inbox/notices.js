// Lines that report what happened without a card. Which ones are dismissed is stored only in the browser.

import { button, el, setText } from "../shared/dom.js";
import { plural } from "../shared/format.js";
import { inlineText } from "../shared/hidden-characters.js";
import { liveList } from "../shared/live-list.js";
import { relativeTime } from "../shared/time.js";

/** @import { Component, Notice } from "../shared/types.js" */

const STORAGE_KEY = "drawbridge-dismissed";
const MAX_REMEMBERED = 200;
/** Older good news folds away. A warning never does. */
const MAX_GOOD_NEWS = 3;

/** @returns {Component<Notice[]>} */
export function noticeList() {
  const list = liveList(el("ul", { class: "notices", "aria-live": "polite" }), { key: keyOf, create: line });
  const showEarlier = button("", unfold, "quiet");
  const dismissAll = button("Dismiss all", () => dismiss(latest), "quiet");
  const controls = el("div", { class: "notice-controls", hidden: true }, showEarlier, dismissAll);
  /** @type {Notice[]} */
  let latest = [];
  let showsAll = false;

  /** @param {Notice} notice */
  function line(notice) {
    const element = el(
      "li",
      { class: notice.good ? "good" : "bad" },
      el(
        "p",
        {},
        !!notice.about && el("strong", {}, inlineText(notice.about)),
        inlineText(notice.text),
        " ",
        relativeTime(notice.at),
      ),
      button("Dismiss", () => dismiss([notice]), "quiet"),
    );
    return { element };
  }

  function unfold() {
    showsAll = true;
    update(latest);
    dismissAll.focus();
  }

  /** @param {Notice[]} notices */
  function dismiss(notices) {
    localStorage.setItem(
      STORAGE_KEY,
      [...dismissed(), ...notices.map(keyOf)].slice(-MAX_REMEMBERED).join("\n"),
    );
    update(latest);
    document.querySelector("h1")?.focus({ preventScroll: true });
  }

  /** @param {Notice[]} notices Oldest first. */
  function update(notices) {
    const gone = dismissed();
    latest = notices.filter((notice) => !gone.includes(keyOf(notice)));
    showsAll &&= latest.length > 0;
    const folded = showsAll ? [] : latest.filter(({ good }) => good).slice(0, -MAX_GOOD_NEWS);
    list.update(latest.filter((notice) => !folded.includes(notice)));
    setText(showEarlier, `Show ${plural(folded.length, "earlier notice")}`);
    showEarlier.hidden = folded.length === 0;
    controls.hidden = latest.length < 2;
  }

  return { element: el("div", { class: "notice-list" }, list.element, controls), update };
}

function dismissed() {
  return localStorage.getItem(STORAGE_KEY)?.split("\n") ?? [];
}

/**
 * The time is part of the key because a restarted node may use an id again.
 * @param {Notice} notice
 */
function keyOf({ id, at }) {
  return `${id}@${at}`;
}
