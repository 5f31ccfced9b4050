// History's search field and its filter by computer.

import { el, field } from "../shared/dom.js";
import { searchField } from "../shared/search-field.js";

/** @param {() => void} onChange */
export function historyFilter(onChange) {
  const search = searchField("Search History", onChange);
  const computer = el("select", {}, el("option", { value: "" }, "All computers"));
  computer.addEventListener("change", onChange);

  return {
    element: el("div", { class: "filters" }, search.element, field("Computer", computer)),
    query: () => ({ q: search.words(), peer: computer.value }),
    isSet: () => search.words() !== "" || computer.value !== "",

    clear() {
      search.input.value = "";
      computer.value = "";
    },

    /**
     * Adds names to the list and never removes any, so a name stays available while the filter hides its
     * rows.
     * @param {string[]} names
     */
    addComputers(names) {
      for (const name of names) {
        const [, ...known] = computer.options;
        if (known.some(({ value }) => value === name)) continue;
        const next = known.find(({ value }) => value.localeCompare(name) > 0);
        computer.add(el("option", { value: name }, name), next);
      }
    },
  };
}
