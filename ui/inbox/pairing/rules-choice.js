// The rules that a pairing starts with: a preset, or each one chosen.

import { RULES, selectsEditor } from "../../computers/rule-selects.js";
import { choice, el } from "../../shared/dom.js";

/** @import { CardView, Rules } from "../../shared/types.js" */

/** @type {Rules} */
const ASK_ME = { questions: "ask", sending: "ask", files: "ask", tasks: "ask", brain: "ask" };
/** @type {Rules} */
const TRUSTED = { ...ASK_ME, questions: "automatic", sending: "automatic", brain: "automatic" };

/** @param {CardView} card */
export function rulesChoice({ team }) {
  const radio = (checked = false) => el("input", { type: "radio", name: "preset", checked });
  const trusted = radio();
  const custom = radio();
  const selects = selectsEditor(RULES, ASK_ME);
  selects.element.hidden = true;
  const tiles = el(
    "fieldset",
    { class: "tiles presets" },
    el("legend", {}, "Rules to start with"),
    choice(
      team?.settings ? "The team’s rules" : "Ask me each time",
      radio(true),
      team ? "It follows your rules for the team." : "Every request waits.",
      "tile",
    ),
    choice("Trusted teammate", trusted, "Fewer requests wait.", "tile"),
    !team && choice("Choose each rule", custom, "Set all five yourself.", "tile"),
  );
  tiles.addEventListener("input", () => {
    selects.element.hidden = !custom.checked;
  });

  return {
    elements: [tiles, selects.element],
    readForm: () => ({ trusted: trusted.checked, rules: custom.checked ? selects.readForm() : null }),

    /** @returns {Rules | null} Null if the team's rules apply. */
    resultingRules() {
      if (trusted.checked) return TRUSTED;
      if (team) return null;
      return custom.checked ? selects.readForm() : ASK_ME;
    },
  };
}
