// The folders that one computer may ask for files from, and the size limit that applies to it.

import { el, field } from "../shared/dom.js";
import { describeLimit } from "../shared/format.js";

/** @import { PeerView } from "../shared/types.js" */

/** @param {string[]} initial */
export function foldersEditor(initial) {
  let saved = initial.join("\n");
  const area = el("textarea", { rows: "2", placeholder: "~/projects/shop", spellcheck: "false" }, saved);
  const element = field(
    "Shared folders",
    area,
    "One folder per line. Their agent can list and request only what is inside these folders, subject " +
      "to the Files rule. Your agent can read these folders when it is woken for them.",
  );
  element.classList.add("shared-folders");

  const markEdit = () => area.classList.toggle("edited", area.value !== saved);
  area.addEventListener("input", markEdit);

  return {
    element,
    lines: () => area.value.split("\n"),

    /**
     * Replaces the submitted lines with the node's normalised version, unless the person has typed more
     * since.
     * @param {string[]} lines
     */
    markSaved(lines) {
      if (area.value === lines.join("\n")) area.value = saved;
      markEdit();
    },

    /**
     * Shows the node's current folders, unless the person has changed the text.
     * @param {string[]} folders
     */
    update(folders) {
      const current = folders.join("\n");
      if (area.value === saved && current !== saved) area.value = current;
      saved = current;
      markEdit();
    },
  };
}

/** @param {PeerView} peer */
export function describeLargestFile({ name, largest_file: { applies, mine, theirs } }) {
  const limit = `Largest file: ${describeLimit(applies)}`;
  if (mine === theirs) return `${limit}, the limit on both computers.`;
  if (mine < theirs) return `${limit}, your limit. ${name} allows ${describeLimit(theirs)}.`;
  return `${limit}, ${name}’s limit. You allow ${describeLimit(mine)}.`;
}
