// The form in which the person answers a question, or a task's question, in their own words.

import { post } from "../shared/api.js";
import { el, field, form } from "../shared/dom.js";
import { signChallenge, touchForOtherComputer } from "../shared/passkey.js";

/**
 * @param {{id: string, peer: string}} request
 * @param {(send: () => Promise<string>) => void} run
 */
export function replyForm({ id, peer }, run) {
  const text = el("textarea", { rows: "3", required: true, dir: "auto" });
  async function send() {
    const elsewhere = touchForOtherComputer({ type: "reply", id, text: text.value.trim() });
    if (elsewhere) return elsewhere;
    const { message } = await signChallenge(await post("/api/reply/start", { id, text: text.value.trim() }));
    return message;
  }
  return form(
    () => run(send),
    field("Your answer", text, `It goes to ${peer}’s agent as you typed it. Sending needs your passkey.`),
    el("div", { class: "actions" }, el("button", { class: "primary" }, "Send answer")),
  );
}
