// What a card's approval says when the person has chosen nothing on it.

/** @type {import("../shared/types.js").CardChoices} */
export const NO_CHOICES = {
  project: null,
  send_answer: false,
  include_uncommitted: false,
  keep_patch: false,
  branch: null,
  always_allow: false,
};
