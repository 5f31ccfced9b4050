// Why a computer or the relay cannot be reached, and what the person can do about it.

/** @import { Diagnosis, Part } from "./types.js" */
import { el, filler } from "./dom.js";
import { withCommands } from "./inline-code.js";

/** The first seconds of a search, and a computer that is probably switched off, are no cause for alarm. */
const HARMLESS = ["searching", "not_seen", "loopback"];

/**
 * Takes no room while there is nothing to say.
 * @param {string} [title] For a place where it is not obvious what the cause is about.
 * @returns {Part<Diagnosis | null | undefined>}
 */
export function diagnosisNote(title) {
  const element = el("div", { class: "diagnosis" });
  const show = filler(element, (/** @type {Diagnosis | null} */ diagnosis) =>
    diagnosis === null
      ? []
      : [
          title !== undefined && el("h2", {}, title),
          el("p", { class: "cause" }, ...withCommands(diagnosis.cause)),
          diagnosis.fix !== "" && el("p", {}, ...withCommands(diagnosis.fix)),
        ],
  );
  return {
    element,
    update(diagnosis) {
      show(diagnosis ?? null);
      element.classList.toggle("caution", !!diagnosis && !HARMLESS.includes(diagnosis.code));
    },
  };
}
