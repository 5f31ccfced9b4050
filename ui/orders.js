// Calls that take power away, and so need no touch.

import { post } from "./api.js";

/**
 * @param {string} path
 * @param {object} [body]
 * @returns {Promise<string>} What happens next.
 */
export async function postForMessage(path, body) {
  /** @type {{message: string}} */
  const { message } = await post(path, body);
  return message;
}
