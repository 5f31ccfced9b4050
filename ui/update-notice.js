// One line above the views that says a newer version can be installed.

import { el, renderOnChange } from "./shared/dom.js";

/** @import { Component, StateReply } from "./shared/types.js" */

/** @returns {Component<StateReply>} */
export function updateNotice() {
  const element = el("p", { class: "update-notice" });
  const show = renderOnChange(element, (/** @type {string | null} */ version) =>
    version
      ? [`Drawbridge ${version} is available. `, el("a", { href: "#/settings/updates" }, "See what changed")]
      : [],
  );
  return { element, update: ({ update }) => show(update.available?.version ?? null) };
}
