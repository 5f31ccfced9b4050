// Forms with one or more steps, opened by a button. A form is built when it opens and removed when it closes,
// so no secret remains in a field.

import { actionRunner } from "../shared/action-runner.js";
import { PageError } from "../shared/api.js";
import { button, el, form, setChildren } from "../shared/dom.js";
import { enrol } from "../shared/passkey.js";
import { announce } from "../shared/status.js";

/** @import { Child } from "../shared/dom.js" */
/** @import { Enrolment } from "../shared/passkey.js" */

/**
 * @typedef {object} FormStep
 * @property {Child[]} content
 * @property {string} label The label of the submit button.
 * @property {() => Promise<string | FormStep>} submit Returns the final message or the next step.
 * @property {"primary" | "danger"} [variant]
 */

/** A container that shows one step at a time, and a way to create the buttons that open it. */
export function stepForm() {
  const element = el("div", { class: "stack" });

  /**
   * @param {string} label
   * @param {() => FormStep} firstStep
   * @param {"plain" | "quiet"} [variant]
   */
  function opener(label, firstStep, variant) {
    const openButton = button(label, () => show(firstStep(), openButton), variant);
    return openButton;
  }

  /**
   * @param {FormStep} step
   * @param {HTMLElement} openButton Gets the focus back.
   */
  function show({ content, label, submit, variant = "primary" }, openButton) {
    const { problem, run } = actionRunner();
    const cancel = button("Cancel", close);
    const confirm = el("button", { class: variant }, label);
    const formElement = form(
      () => run(proceed),
      ...content,
      el("div", { class: "actions" }, confirm, cancel),
      problem,
    );
    formElement.className = "step-form";
    setChildren(element, formElement);
    (formElement.querySelector("input") ?? (variant === "danger" ? cancel : confirm)).focus();

    async function proceed() {
      const next = await submit();
      if (typeof next !== "string") return formElement.isConnected ? show(next, openButton) : undefined;
      close();
      announce(next, { place: (status) => element.after(status) });
    }

    function close() {
      const hadFocus = formElement.contains(document.activeElement);
      formElement.remove();
      if (hadFocus) openButton.focus();
    }
  }

  return { element, opener };
}

/**
 * Creating the passkey takes a separate click. Some browsers require one, and the person may need time to get
 * the device.
 * @param {Enrolment} challenge
 * @param {string} instruction
 * @returns {FormStep}
 */
export function enrolmentStep(challenge, instruction) {
  const deadline = Date.now() + (challenge.options.publicKey.timeout ?? Number.POSITIVE_INFINITY);
  return {
    content: [el("p", {}, `${instruction} You have two minutes.`)],
    label: "Create the new passkey",
    async submit() {
      // Otherwise the device would store a passkey that the node then rejects.
      if (Date.now() > deadline)
        throw new PageError("too_late", "The two minutes have passed. Choose Cancel and start again.");
      return enrol(challenge);
    },
  };
}

/** @param {"current-password" | "new-password"} autocomplete */
export function passphraseInput(autocomplete) {
  return el("input", { type: "password", autocomplete, required: true });
}
