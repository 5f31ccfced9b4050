// What a person does with the recovery code.

/** @import { Person } from "./person.js" */

const CODE = /^([0-9A-Z]{4}-){7}[0-9A-Z]{4}$/;

/** @param {Person} person */
export function shownCode(person) {
  return person.page.getByText(CODE);
}

/**
 * Reads the recovery code from the page, and confirms that it is stored.
 * @param {Person} person
 */
export async function storeCode(person) {
  const code = await shownCode(person).textContent();
  await person.button("I have stored it").click();
  return code;
}

/**
 * Goes through "Lost your passkey?", and returns what the page says. A refusal throws.
 * @param {Person} person
 * @param {string} passphrase
 * @param {string} code
 */
export async function recover(person, passphrase, code) {
  await person.goTo("Settings");
  const panel = person.page.getByRole("region", { name: "Recovery" });
  await person.button("Lost your passkey?").click();
  await panel.getByLabel("Your passphrase").fill(passphrase);
  await panel.getByLabel("Recovery code").fill(code);
  await person.button("Continue", panel).click();
  const refusal = panel.getByRole("alert");
  await person.button("Create the new passkey").or(refusal).waitFor();
  if (await refusal.count()) throw new Error(await refusal.textContent());
  return person.press("Create the new passkey");
}
