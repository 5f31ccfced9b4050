// The folders that one computer may ask for files from, and the size limit that applies to it.

import { el, field } from "../shared/dom.js";
/** @import { Peer } from "../shared/types.js" */
import { describeLimit } from "../shared/format.js";

/** @param {string[]} initial */
export function foldersEditor(initial) {
  let saved = initial.join("\n");
  const area = el("textarea", { rows: "2", placeholder: "~/projects/shop", spellcheck: "false" }, saved);
  const element = field(
    "Shared folders",
    area,
    "One a line. Their agent can list and ask for only what is inside, under the Files rule. Your agent can read it when woken for them.",
  );
  element.classList.add("shared-folders");

  const markEdit = () => area.classList.toggle("edited", area.value !== saved);
  area.addEventListener("input", markEdit);

  return {
    element,
    lines: () => area.value.split("\n"),

    /**
     * Goes back to following the node, which has tidied these lines, unless more was typed since.
     * @param {string[]} lines
     */
    accepted(lines) {
      if (area.value === lines.join("\n")) area.value = saved;
      markEdit();
    },

    /**
     * Follows the node, unless the person has changed the text.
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

/** @param {Peer} peer */
export function describeLargestFile({ name, largest_file: { applies, mine, theirs } }) {
  const limit = `Largest file: ${describeLimit(applies)}`;
  if (mine === theirs) return `${limit}, the limit on both computers.`;
  if (mine < theirs) return `${limit}, your limit. ${name} allows ${describeLimit(theirs)}.`;
  return `${limit}, ${name}’s limit. You allow ${describeLimit(mine)}.`;
}
