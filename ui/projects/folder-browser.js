// Lets the person walk to a folder instead of typing its path. A browser's own picker reveals no paths.

import { actionRunner } from "../shared/action-runner.js";
import { post } from "../shared/api.js";
import { button, el, idOf, setChildren } from "../shared/dom.js";
import { fileName } from "../shared/file-list.js";
import { inlineText } from "../shared/hidden-characters.js";

/** @import { SubfoldersReply } from "../shared/types.js" */

/**
 * @param {HTMLInputElement} input Has the folder to start in, and gets the chosen one.
 * @param {() => void} onChosen
 */
export function folderBrowser(input, onChosen) {
  const { problem, run } = actionRunner();
  const listing = el("div", { class: "stack" });
  const element = el("div", { class: "folder-browser", hidden: true }, listing, problem);
  const opener = button("Browse…", () => setOpen(element.hidden === true));
  opener.ariaExpanded = "false";
  opener.setAttribute("aria-controls", idOf(element));

  /** @param {boolean} isOpen */
  function setOpen(isOpen) {
    element.hidden = !isOpen;
    opener.ariaExpanded = String(isOpen);
    if (isOpen) run(() => show(input.value).catch(() => show("~")));
  }

  /** @param {string} folder */
  function choose(folder) {
    input.value = folder;
    setOpen(false);
    input.focus();
    onChosen();
  }

  /** @param {string} path */
  async function show(path) {
    /** @type {SubfoldersReply} */
    const { folder, parent, subfolders, is_cut_off } = await post("/api/projects/browse", { folder: path });
    const here = el("p", { tabindex: "-1" }, fileName(folder));
    const rows = subfolders.map((subfolder) => {
      const open = button("", () => run(() => show(subfolder)), "quiet");
      open.append(inlineText(subfolder.slice(folder.length).replace(/^[\\/]/, "")));
      return el("li", {}, open);
    });
    const actions = el(
      "div",
      { class: "actions" },
      parent !== null && button("Up", () => run(() => show(parent))),
      button("Choose this one", () => choose(folder), "primary"),
    );
    setChildren(
      listing,
      el("div", { class: "action-row" }, here, actions),
      rows.length > 0 ? el("ul", {}, ...rows) : el("p", { class: "hint" }, "It has no subfolders."),
      is_cut_off && el("p", { class: "hint" }, "There are more than these. Type the path of any other."),
    );
    here.focus({ preventScroll: true });
  }

  return { opener, element };
}
