// The "Passkeys" section of Settings: adding, naming and removing them.

import { post } from "../shared/api.js";
import { el, field, filler, idOf } from "../shared/dom.js";
import { inlineText } from "../shared/hidden-characters.js";
import { liveList } from "../shared/live-list.js";
import { answer, touch } from "../shared/passkey.js";
import { exactTime } from "../shared/time.js";
/** @import { Step } from "./step-form.js" */
/** @import { Part, State } from "../shared/types.js" */
import { enrolmentStep, unfolding } from "./step-form.js";

/** @typedef {State["passkeys"][number]} Passkey */
/** @typedef {Passkey & {isLast: boolean}} Row */

const NAME = { type: "text", required: true, maxlength: "40", autocomplete: "off" };

/** @returns {Part<Passkey[]>} */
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
  const adding = unfolding();
  const element = el(
    "section",
    { class: "panel account-panel", "aria-labelledby": idOf(heading) },
    heading,
    list.element,
    onlyOne,
    el("div", { class: "actions" }, adding.opener("Add a passkey", namingStep)),
    adding.element,
  );

  /** @param {Passkey[]} passkeys */
  function update(passkeys) {
    const isLast = passkeys.length === 1;
    list.update(passkeys.map((passkey) => ({ ...passkey, isLast })));
    onlyOne.hidden = !isLast;
  }

  return { element, update };
}

/** @returns {Step} */
function namingStep() {
  const name = el("input", { ...NAME, placeholder: "Phone" });
  return {
    content: [
      field("Name of the new passkey", name, "First you confirm with a passkey that you already have."),
    ],
    label: "Continue",
    async submit() {
      const action = { type: "add_passkey", name: name.value };
      const { message, enrol } = await answer(await post("/api/touch/start", { action }));
      const advice = "Now fetch the phone, security key or password manager that will hold the new passkey.";
      return enrol ? enrolmentStep(enrol, advice) : message;
    },
  };
}

/**
 * @param {Row} passkey
 * @returns {Part<Row>}
 */
function passkeyRow({ id, name, added }) {
  const title = el("strong");
  const showTitle = filler(title, (/** @type {string} */ text) => [inlineText(text)]);
  const place = unfolding();
  const rename = place.opener("Rename", () => renamingStep(id, name), "quiet");
  const remove = place.opener("Remove", () => removalStep(id, name), "quiet");
  const element = el(
    "li",
    { class: "stack" },
    el(
      "div",
      { class: "decision" },
      el("p", {}, title, added !== null && el("span", { class: "hint" }, `Added ${exactTime(added)}`)),
      el("div", { class: "actions" }, rename, remove),
    ),
    place.element,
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
 * @returns {Step}
 */
function renamingStep(id, oldName) {
  const name = el("input", { ...NAME, value: oldName });
  name.select();
  return {
    content: [field("New name", name)],
    label: "Keep this name",
    submit: () => touch({ type: "rename_passkey", id, name: name.value }),
  };
}

/**
 * @param {string} id
 * @param {string} name
 * @returns {Step}
 */
function removalStep(id, name) {
  return {
    content: [
      el("p", {}, "“", inlineText(name), "” will approve nothing any more. Confirm with one that you keep."),
    ],
    label: "Remove this passkey",
    look: "danger",
    submit: () => touch({ type: "remove_passkey", id }),
  };
}
