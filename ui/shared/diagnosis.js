// Why a computer or the relay cannot be reached, and what the person can do about it.

import { el, renderOnChange } from "./dom.js";
import { withInlineCode } from "./inline-code.js";

/** @import { Component, ConnectionProblem } from "./types.js" */

/** These codes are not shown as warnings. For example, the other computer is probably just switched off. */
const HARMLESS = ["searching", "not_seen", "loopback"];

/**
 * The element is empty while there is no diagnosis.
 * @param {string} [title] A heading, for places where the subject is not obvious.
 * @returns {Component<ConnectionProblem | null | undefined>}
 */
export function diagnosisNote(title) {
  const element = el("div", { class: "diagnosis" });
  const show = renderOnChange(element, (/** @type {ConnectionProblem | null} */ diagnosis) =>
    diagnosis === null
      ? []
      : [
          title !== undefined && el("h2", {}, title),
          el("p", { class: "cause" }, ...withInlineCode(diagnosis.cause)),
          diagnosis.fix !== "" && el("p", {}, ...withInlineCode(diagnosis.fix)),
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
