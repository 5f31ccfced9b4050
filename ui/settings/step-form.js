// Forms that a button opens. They are built then and dropped afterwards, so no secret lingers in a field.

import { attempts } from "../shared/action-runner.js";
/** @import { Child } from "../shared/dom.js" */
/** @import { Enrolment } from "../shared/passkey.js" */
import { Problem } from "../shared/api.js";
import { button, el, fill, form } from "../shared/dom.js";
import { enrol } from "../shared/passkey.js";
import { announce } from "../shared/status-bar.js";

/**
 * @typedef {object} Step
 * @property {Child[]} content
 * @property {string} label Of the button that submits it.
 * @property {() => Promise<string | Step>} submit Gives the closing message, or the next step.
 * @property {"primary" | "danger"} [look]
 */

/** A place that shows one step at a time. */
export function unfolding() {
  const element = el("div", { class: "stack" });

  /**
   * @param {string} label
   * @param {() => Step} firstStep
   * @param {"plain" | "quiet"} [look]
   */
  function opener(label, firstStep, look) {
    const opening = button(label, () => show(firstStep(), opening), look);
    return opening;
  }

  /**
   * @param {Step} step
   * @param {HTMLElement} opening Gets the focus back.
   */
  function show({ content, label, submit, look = "primary" }, opening) {
    const { problem, run } = attempts();
    const cancel = button("Cancel", close);
    const confirm = el("button", { class: look }, label);
    const shown = form(
      () => run(proceed),
      ...content,
      el("div", { class: "actions" }, confirm, cancel),
      problem,
    );
    shown.className = "unfolded";
    fill(element, shown);
    (shown.querySelector("input") ?? (look === "danger" ? cancel : confirm)).focus();

    async function proceed() {
      const next = await submit();
      if (typeof next !== "string") return shown.isConnected ? show(next, opening) : undefined;
      close();
      announce(next);
    }

    function close() {
      const hadFocus = shown.contains(document.activeElement);
      shown.remove();
      if (hadFocus) opening.focus();
    }
  }

  return { element, opener };
}

/**
 * Making the passkey is a click of its own: some browsers insist, and the device may need fetching.
 * @param {Enrolment} challenge
 * @param {string} advice
 * @returns {Step}
 */
export function enrolmentStep(challenge, advice) {
  const ends = Date.now() + (challenge.options.publicKey.timeout ?? Number.POSITIVE_INFINITY);
  return {
    content: [el("p", {}, `${advice} You have two minutes.`)],
    label: "Create the new passkey",
    async submit() {
      // Or the device would be left with a passkey that the node refuses.
      if (Date.now() > ends)
        throw new Problem("too_late", "The two minutes are over. Cancel, and start again.");
      return enrol(challenge);
    },
  };
}

/** @param {"current-password" | "new-password"} autocomplete */
export function passphraseInput(autocomplete) {
  return el("input", { type: "password", autocomplete, required: true });
}
