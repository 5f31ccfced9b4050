// Formats dates and times.

import { el, setText } from "./dom.js";

const MINUTE = 60_000;
const HOUR = 60 * MINUTE;
const DAY = 24 * HOUR;

const relativeFormat = new Intl.RelativeTimeFormat("en");
const exactFormat = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
const dayFormat = new Intl.DateTimeFormat(undefined, { dateStyle: "full" });
const clockFormat = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });

/** @param {number} at */
export function exactTime(at) {
  return isDate(at) ? exactFormat.format(at) : "unknown date";
}

/** @param {number} at */
export function dayOf(at) {
  return isDate(at) ? dayFormat.format(at) : "Unknown date";
}

/** @param {number} at */
export function clockTime(at) {
  return isDate(at) ? clockFormat.format(at) : "";
}

/**
 * A timestamp from a peer or from an unprotected ledger file may be outside the range of `Date`.
 * @param {number} at
 */
function isDate(at) {
  return !Number.isNaN(new Date(at).getTime());
}

/**
 * "5 minutes ago" or "in 3 hours", kept up to date by `refreshTimes`.
 * @param {number} at
 */
export function relativeTime(at) {
  if (!isDate(at)) return el("span", { class: "hint" }, exactTime(at));
  return el("time", { datetime: new Date(at).toISOString(), title: exactTime(at) }, describe(at));
}

export function refreshTimes() {
  for (const time of document.querySelectorAll("time")) setText(time, describe(Date.parse(time.dateTime)));
}

/** @param {number} at */
function describe(at) {
  const ahead = at - Date.now();
  const distance = Math.abs(ahead);
  if (distance < MINUTE) return ahead > 1000 ? "in under a minute" : "just now";
  if (distance < HOUR) return relativeFormat.format(Math.trunc(ahead / MINUTE), "minute");
  if (distance < 2 * DAY) return relativeFormat.format(Math.round(ahead / HOUR), "hour");
  return relativeFormat.format(Math.round(ahead / DAY), "day");
}
