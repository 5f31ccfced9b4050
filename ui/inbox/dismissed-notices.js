// Which notices the person has dismissed. This is stored only in the browser.

const STORAGE_KEY = "drawbridge-dismissed";
const MAX_REMEMBERED = 200;

export function dismissedNotices() {
  return localStorage.getItem(STORAGE_KEY)?.split("\n") ?? [];
}

/** @param {string} key */
export function dismissNotice(key) {
  localStorage.setItem(STORAGE_KEY, [...dismissedNotices(), key].slice(-MAX_REMEMBERED).join("\n"));
}
