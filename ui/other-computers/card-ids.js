// On this page, the id of another computer's card also names that computer. So a decision finds its way from
// the id alone, and no id that the other computer chose can stand for something on this one.

/**
 * @param {{name: string, key: string}} computer
 * @param {string} id
 */
export function qualifyId({ name, key }, id) {
  return `${name}.${key}.${id}`;
}

/**
 * Null for a card of this computer.
 * @param {string} qualifiedId
 */
export function otherComputerOf(qualifiedId) {
  const [name, key, id] = qualifiedId.split(".");
  return id ? { name, id, api: `/api/computers/${key}` } : null;
}

/**
 * Where to read a part of another computer's card. Null for a card of this computer.
 * @param {string} qualifiedId
 * @param {"card" | "folders" | "patch" | "task" | "outcome"} part
 */
export function partPath(qualifiedId, part) {
  const other = otherComputerOf(qualifiedId);
  return other && `${other.api}/cards/${other.id}/${part}`;
}

/**
 * An action as the computer whose cards it decides must get it. Null if that is this computer.
 * @param {{type: string, id?: string, cards?: {id: string}[]}} action
 */
export function actionForOtherComputer(action) {
  const other = otherComputerOf(action.id ?? action.cards?.[0]?.id ?? "");
  if (!other) return null;
  const cards = action.cards?.map((card) => ({ ...card, id: otherComputerOf(card.id)?.id }));
  return { api: other.api, action: { ...action, ...(cards ? { cards } : { id: other.id }) } };
}
