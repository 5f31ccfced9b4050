// Answering a peer's request by hand: search the folders shared with it, or type any path.

import { attempts } from "../shared/action-runner.js";
/** @import { Listing } from "../shared/types.js" */
import { post } from "../shared/api.js";
import { button, el, field, fill, form, idOf } from "../shared/dom.js";
import { listingBlock } from "../shared/file-list.js";
import { steadily } from "../shared/live-list.js";

/**
 * @param {string} id The request.
 * @param {string} peer
 * @param {(pick: () => Promise<void>) => Promise<string | void>} around Runs a pick for the picker's owner.
 */
export function filePicker(id, peer, around) {
  const { problem, run } = attempts();
  const literal = { type: "text", autocomplete: "off", spellcheck: "false" };
  const pattern = el("input", { ...literal, placeholder: "*.log" });
  const typedPath = el("input", { ...literal, placeholder: "~/Documents/report.pdf", required: true });
  const results = el("div", { class: "stack" });

  async function search() {
    const caption = pattern.value ? "Matches" : `Shared with ${peer}`;
    /** @type {Listing} */
    const listing = await post("/api/files/search", { id, pattern: pattern.value });
    steadily(() => fill(results, listingBlock(caption, listing, pickButton)));
  }

  /** @param {string} path */
  const pick = (path) => run(() => around(() => post("/api/files/pick", { id, path }).then(() => {})));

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
      el(
        "p",
        { class: "hint" },
        "Picking sends nothing yet. A card shows what you picked, for you to approve.",
      ),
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
