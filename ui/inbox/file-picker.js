// Answering a peer's request by hand: search the folders shared with it, or type any path.

import { actionRunner } from "../shared/action-runner.js";
import { post } from "../shared/api.js";
import { button, el, field, form, idOf, setChildren } from "../shared/dom.js";
import { listingBlock } from "../shared/file-list.js";
import { preventMisclicks } from "../shared/live-list.js";

/** @import { Listing } from "../shared/types.js" */

/**
 * @param {string} id The request.
 * @param {string} peer
 * @param {(pick: () => Promise<void>) => Promise<string | void>} wrapPick Wraps the call that picks a file,
 *   so the caller can prepare for it.
 */
export function filePicker(id, peer, wrapPick) {
  const { problem, run } = actionRunner();
  const inputAttributes = { type: "text", autocomplete: "off", spellcheck: "false" };
  const pattern = el("input", { ...inputAttributes, placeholder: "*.log" });
  const typedPath = el("input", {
    ...inputAttributes,
    placeholder: "~/Documents/report.pdf",
    required: true,
  });
  const results = el("div", { class: "stack" });

  async function search() {
    const caption = pattern.value ? "Matches" : `Shared with ${peer}`;
    /** @type {Listing} */
    const listing = await post("/api/files/search", { id, pattern: pattern.value });
    preventMisclicks(() => setChildren(results, listingBlock(caption, listing, pickButton)));
  }

  /** @param {string} path */
  const pick = (path) => run(() => wrapPick(() => post("/api/files/pick", { id, path }).then(() => {})));

  /**
   * @param {string} path
   * @param {HTMLElement} name
   */
  function pickButton(path, name) {
    const element = button("Pick", () => pick(path), "quiet");
    element.setAttribute("aria-describedby", idOf(name));
    return element;
  }

  const element = el(
    "details",
    { class: "picker" },
    el("summary", {}, "Pick a file or folder yourself"),
    el(
      "div",
      { class: "stack" },
      el("p", { class: "hint" }, "Picking does not send anything. You will get a card to approve first."),
      oneLineForm(() => run(search), field("Search the shared folders", pattern), "Search"),
      results,
      oneLineForm(() => pick(typedPath.value), field("Or type a full path", typedPath), "Use this path"),
      problem,
    ),
  );
  element.addEventListener("toggle", () => element.open && !results.hasChildNodes() && run(search));
  return element;
}

/**
 * @param {() => void} onSubmit
 * @param {HTMLElement} input
 * @param {string} label
 */
function oneLineForm(onSubmit, input, label) {
  const submit = el("div", { class: "actions" }, el("button", { class: "plain" }, label));
  return form(onSubmit, el("div", { class: "one-line" }, input, submit));
}
