// What the cards of a task say: the task itself, and the flagged messages within an approved one.

/** @import { Wording } from "./card.js" */
/** @import { WithinTaskKind } from "../shared/types.js" */

const NO_FURTHER_APPROVAL = "Its messages need no further approval unless flagged.";
const DROPS_NOTE = "Denying drops only this note, and the task continues.";
const ENDS_TASK = "Denying ends the task.";

/** @type {Record<"task" | "send_task" | WithinTaskKind, (peer: string) => Wording>} */
export const TASK_WORDING = {
  task: (peer) => ({
    label: "Coming in",
    title: `${peer}’s agent has a task for yours`,
    caption: `Task, written by ${peer}’s agent`,
    effect: `Approving gives your agent this task. ${NO_FURTHER_APPROVAL}`,
  }),
  send_task: (peer) => ({
    label: "Going out",
    title: `Your agent wants to give ${peer} a task`,
    caption: "Task, written by your agent",
    effect: `Approving sends this task to ${peer}, who must approve it too. ${NO_FURTHER_APPROVAL}`,
  }),
  task_note: (peer) => incoming(peer, "sent a note on your task", "Note", DROPS_NOTE),
  task_question: (peer) => incoming(peer, "has a question about your task", "Question", ENDS_TASK),
  task_reply: (peer) => incoming(peer, "replied to your agent’s question about its task", "Reply", ENDS_TASK),
  task_result: (peer) => incoming(peer, "sent the result of your task", "Summary", ENDS_TASK),
  send_task_note: (peer) => outgoing(peer, `send ${peer} a note on their task`, "Note", DROPS_NOTE),
  send_task_question: (peer) => outgoing(peer, `ask ${peer} about their task`, "Question", ENDS_TASK),
  send_task_reply: (peer) =>
    outgoing(peer, `reply to ${peer}’s question about your task`, "Reply", ENDS_TASK),
  send_task_result: (peer) => outgoing(peer, `send ${peer} the result of their task`, "Summary", ENDS_TASK),
};

/** @typedef {"Note" | "Question" | "Reply" | "Summary"} Noun */

/**
 * @param {string} peer
 * @param {string} action
 * @param {Noun} noun
 * @param {string} denial
 */
function incoming(peer, action, noun, denial) {
  return {
    label: "Coming in",
    title: `${peer}’s agent ${action}`,
    caption: `${noun}, written by ${peer}’s agent`,
    effect: `Approving lets your agent read ${describeContent(noun)}. ${denial}`,
  };
}

/**
 * @param {string} peer
 * @param {string} action
 * @param {Noun} noun
 * @param {string} denial
 */
function outgoing(peer, action, noun, denial) {
  return {
    label: "Going out",
    title: `Your agent wants to ${action}`,
    caption: `${noun}, written by your agent`,
    effect: `Approving sends ${describeContent(noun)} to ${peer}. ${denial}`,
  };
}

/** @param {Noun} noun */
function describeContent(noun) {
  return noun === "Summary" ? "the result and its receipt" : `this ${noun.toLowerCase()}`;
}
