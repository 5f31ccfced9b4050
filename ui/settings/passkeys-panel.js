// The "Passkeys" section of Settings: adding, naming and removing them.

import { post } from "../shared/api.js";
import { el, field, idOf, renderOnChange } from "../shared/dom.js";
import { inlineText } from "../shared/hidden-characters.js";
import { liveList } from "../shared/live-list.js";
import { signChallenge, touch } from "../shared/passkey.js";
import { exactTime } from "../shared/time.js";
import { enrolmentStep, stepForm } from "./step-form.js";

/** @import { FormStep } from "./step-form.js" */
/** @import { Component, StateReply } from "../shared/types.js" */

/** @typedef {StateReply["passkeys"][number]} Passkey */
/** @typedef {Passkey & {isLast: boolean}} Row */

const NAME_ATTRIBUTES = { type: "text", required: true, maxlength: "40", autocomplete: "off" };

/** @returns {Component<Passkey[]>} */
export function passkeysPanel() {
  const heading = el("h2", {}, "Passkeys");
  const list = liveList(el("ul", { class: "passkeys" }), {
    key: (/** @type {Row} */ passkey) => passkey.id,
    create: passkeyRow,
  });
  const onlyOne = el(
    "p",
    { class: "hint" },
    "Your only passkey cannot be removed. Add a second, on another device, in case you lose this one.",
  );
  const addForm = stepForm();
  const element = el(
    "section",
    { class: "panel settings-panel", "aria-labelledby": idOf(heading) },
    heading,
    list.element,
    onlyOne,
    el("div", { class: "actions" }, addForm.opener("Add a passkey", namingStep)),
    addForm.element,
  );

  /** @param {Passkey[]} passkeys */
  function update(passkeys) {
    const isLast = passkeys.length === 1;
    list.update(passkeys.map((passkey) => ({ ...passkey, isLast })));
    onlyOne.hidden = !isLast;
  }

  return { element, update };
}

/** @returns {FormStep} */
function namingStep() {
  const name = el("input", { ...NAME_ATTRIBUTES, placeholder: "Phone" });
  return {
    content: [
      field("Name of the new passkey", name, "You will first confirm with one of your existing passkeys."),
    ],
    label: "Continue",
    async submit() {
      const action = { type: "add_passkey", name: name.value };
      const { message, enrol } = await signChallenge(await post("/api/touch/start", { action }));
      const advice = "Now get the phone, security key or password manager that will store the new passkey.";
      return enrol ? enrolmentStep(enrol, advice) : message;
    },
  };
}

/**
 * @param {Row} passkey
 * @returns {Component<Row>}
 */
function passkeyRow({ id, name, added }) {
  const title = el("strong");
  const showTitle = renderOnChange(title, (/** @type {string} */ text) => [inlineText(text)]);
  const steps = stepForm();
  const rename = steps.opener("Rename", () => renamingStep(id, name), "quiet");
  const remove = steps.opener("Remove", () => removalStep(id, name), "quiet");
  const element = el(
    "li",
    { class: "stack" },
    el(
      "div",
      { class: "action-row" },
      el("p", {}, title, added !== null && el("span", { class: "hint" }, `Added ${exactTime(added)}`)),
      el("div", { class: "actions" }, rename, remove),
    ),
    steps.element,
  );
  for (const control of [rename, remove]) control.setAttribute("aria-describedby", idOf(title));

  /** @param {Row} current */
  function update(current) {
    name = current.name;
    showTitle(name);
    remove.disabled = current.isLast;
  }

  return { element, update };
}

/**
 * @param {string} id
 * @param {string} oldName
 * @returns {FormStep}
 */
function renamingStep(id, oldName) {
  const name = el("input", { ...NAME_ATTRIBUTES, value: oldName });
  name.select();
  return {
    content: [field("New name", name)],
    label: "Save name",
    submit: () => touch({ type: "rename_passkey", id, name: name.value }),
  };
}

/**
 * @param {string} id
 * @param {string} name
 * @returns {FormStep}
 */
function removalStep(id, name) {
  return {
    content: [
      el(
        "p",
        {},
        "“",
        inlineText(name),
        "” will no longer be able to approve anything. Confirm with a passkey that you are keeping.",
      ),
    ],
    label: "Remove this passkey",
    variant: "danger",
    submit: () => touch({ type: "remove_passkey", id }),
  };
}
