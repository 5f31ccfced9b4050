// One line above the views that says a newer version can be installed.

/** @import { Part, State } from "./shared/types.js" */
import { el, filler } from "./shared/dom.js";

/** @returns {Part<State>} */
export function updateNotice() {
  const element = el("p", { class: "update-notice" });
  const show = filler(element, (/** @type {string | null} */ version) =>
    version
      ? [`Drawbridge ${version} is available. `, el("a", { href: "#/settings/updates" }, "See what changed")]
      : [],
  );
  return { element, update: ({ update }) => show(update.available?.version ?? null) };
}
