// The shapes that the node's API sends and takes. Times are Unix milliseconds.

/**
 * @typedef {object} State
 * @property {number} version
 * @property {string} name
 * @property {string} key
 * @property {boolean} has_passkey
 * @property {string | null} audit_problem
 * @property {{at: number, what: string} | null} last_change
 * @property {Card[]} cards Oldest first.
 * @property {Joining[]} joining
 * @property {Notice[]} notices
 * @property {Peer[]} peers
 */

/**
 * @typedef {object} Card
 * @property {string} id
 * @property {string} digest Fixes what the card shows, so a touch approves exactly that.
 * @property {MessageKind | "join" | "pair"} kind
 * @property {string} peer
 * @property {number} created
 * @property {number} expires
 * @property {Flag[]} flags
 * @property {string | null} text
 * @property {string[]} sources
 * @property {Mark[][]} marks What the flags point at: in the text, and then in each source.
 * @property {boolean} can_remove_secrets
 * @property {string | null} question For an answer, the question it answers.
 * @property {string | null} safety_number
 */

/** @typedef {"question" | "send_question" | "send_answer" | "answer"} MessageKind */
/** @typedef {{kind: "secret" | "change" | "takeover", rule: string, reason: string}} Flag */
/** @typedef {[start: number, end: number]} Mark */
/** @typedef {{id: string, peer: string, safety_number: string, message: string}} Joining */
/** @typedef {{id: string | number, at: number, text: string, good: boolean}} Notice */
/** @typedef {"automatic" | "ask" | "never"} Rule */
/** @typedef {Record<"questions" | "sending" | "files" | "tasks" | "brain", Rule>} Rules */

/**
 * @typedef {object} Peer
 * @property {string} name
 * @property {string} key
 * @property {boolean} online
 * @property {"lan" | "direct" | "relay" | null} path
 * @property {string} safety_number
 * @property {number} paired_at
 * @property {Rules} rules
 */

/**
 * What one passkey touch does.
 * @typedef {{type: "approve" | "approve_without_secrets", id: string, digest: string}
 *   | {type: "pair", id: string, digest: string, name: string, trusted: boolean,
 *      safety_number_checked: boolean}
 *   | {type: "set_rules", key: string, rules: Rules}
 *   | {type: "unpair", key: string}
 *   | {type: "restart_audit_log"}} Action
 */

/**
 * @typedef {object} HistoryItem
 * @property {string} id
 * @property {"question" | "pairing" | "unpairing"} kind
 * @property {"incoming" | "outgoing"} direction
 * @property {string} peer
 * @property {RequestState} state
 * @property {string} message
 * @property {number} created
 * @property {number} updated
 * @property {string | null} preview
 * @property {boolean} flagged
 * @property {boolean} open Whether it can still be stopped.
 */

/**
 * @typedef {"queued" | "waiting_for_you" | "waiting_for_them" | "delivered" | "done" | "denied"
 *   | "expired" | "cancelled" | "failed"} RequestState
 */

/** @typedef {{items: HistoryItem[], next_offset: number | null}} HistoryPage */

/**
 * @typedef {HistoryItem & {question: string | null, answer: string | null, sources: string[],
 *   flags: Flag[]}} HistoryDetail
 */

/**
 * A piece of the page that is built once and then follows a value.
 * @template T
 * @typedef {{element: HTMLElement, update: (value: T) => void}} Part
 */

export {};
