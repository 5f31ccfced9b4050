// The shapes that the node's API sends and takes. Times are Unix milliseconds, and sizes are bytes.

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
 * @property {Relay | null} relay
 * @property {Transfer[]} transfers
 * @property {number} largest_file As set on the page.
 * @property {number | null} largest_file_cap From settings.json, which can only lower the limit.
 */

/**
 * @typedef {object} Card
 * @property {string} id
 * @property {string} digest Fixes what the card shows, so a touch approves exactly that.
 * @property {MessageKind | FileKind | "join" | "pair" | "relay"} kind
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
 * @property {Asked | null} asked
 * @property {Marked | null} note
 * @property {Overview | null} files
 * @property {Listing | null} listing
 * @property {Choices | null} choices Null if the card cannot be revised.
 * @property {boolean} can_pick
 * @property {RelayChange | null} relay
 * @property {string | null} invite_relay The address of the relay that a Join card's invite names.
 */

/**
 * @typedef {"send_file_request" | "send_list_request" | "file_request" | "send_listing" | "listing"
 *   | "send_files" | "files"} FileKind
 */

/** @typedef {"question" | "send_question" | "send_answer" | "answer"} MessageKind */
/** @typedef {{kind: "secret" | "change" | "takeover", rule: string, reason: string}} Flag */
/** @typedef {[start: number, end: number]} Mark */
/** @typedef {{id: string, peer: string, safety_number: string, message: string}} Joining */
/** @typedef {{id: string | number, at: number, text: string, good: boolean}} Notice */
/** @typedef {"automatic" | "ask" | "never"} Rule */
/** @typedef {Record<"questions" | "sending" | "files" | "tasks" | "brain", Rule>} Rules */

/** @typedef {{text: string, marks: Mark[]}} Marked */
/** @typedef {Record<"path" | "reason" | "pattern", Marked | null>} Asked */
/** @typedef {{leave_out_flagged: boolean, include_ignored: boolean}} Choices */

/**
 * @typedef {object} Listing
 * @property {{path: string, size: number | null, modified: number}[]} entries A folder has no size.
 * @property {boolean} more Whether the list was cut short.
 * @property {boolean} found False if there is no such folder.
 */

/**
 * A file or folder. Each list may be cut short; its count is of the whole.
 * @typedef {object} Overview
 * @property {string} name
 * @property {boolean} is_folder
 * @property {string | null} source Its full path, if it is on this computer.
 * @property {boolean} outside Whether it is outside the folders shared with the peer.
 * @property {number} file_count
 * @property {number} bytes
 * @property {{path: string, size: number, files: number | null}[]} entries Only a subfolder has `files`.
 * @property {number} entry_count
 * @property {{path: string, text: string, cut: boolean} | null} preview
 * @property {{path: string, rule: string, reason: string, line: number | null}[]} flagged
 * @property {number} flagged_count
 * @property {{path: string, why: "ignored" | "link" | "special" | "unreadable" | "flagged"}[]} skipped
 * @property {number} skipped_count
 * @property {number} ignored_count
 */

/**
 * An open file request or offer that has no card at present.
 * @typedef {object} Transfer
 * @property {string} id
 * @property {string} peer
 * @property {boolean} sending
 * @property {string | null} name
 * @property {RequestState} state
 * @property {string} message
 * @property {Progress | null} progress
 * @property {boolean} can_pick
 * @property {Asked | null} asked
 */

/**
 * @typedef {object} Progress
 * @property {number} bytes
 * @property {number} total
 * @property {number} percent
 * @property {number} bytes_per_second
 * @property {number | null} seconds_left
 * @property {"tcp" | "quic" | null} carrier Null until the first bytes have moved.
 */

/**
 * @typedef {object} Landed
 * @property {string} path
 * @property {string | null} sha256
 * @property {{from: string, to: string}[]} renamed
 * @property {number} renamed_count
 * @property {string | null} renames_file Lists every rename, when `renamed` is cut short.
 */

/**
 * @typedef {object} Peer
 * @property {string} name
 * @property {string} key
 * @property {boolean} online
 * @property {"lan" | "direct" | "relay" | null} path
 * @property {Diagnosis | null} [problem] Why it is offline.
 * @property {string} safety_number
 * @property {number} paired_at
 * @property {Rules} rules
 * @property {string[]} folders
 * @property {{applies: number, mine: number, theirs: number}} largest_file
 */

/**
 * @typedef {object} Diagnosis
 * @property {string} code
 * @property {string} cause
 * @property {string} fix May hold commands between backticks.
 */

/**
 * @typedef {object} RelayChoice
 * @property {string} address KEY@HOST:PORT.
 * @property {boolean} fallback Without it, the relay hides this computer's address.
 */

/** @typedef {"connecting" | "listening" | "unreachable" | "wrong_key" | "not_admitted"} RelayState */
/** @typedef {RelayChoice & {state: RelayState, problem?: Diagnosis | null}} Relay */

/**
 * @typedef {object} RelayChange
 * @property {RelayChoice | null} from
 * @property {RelayChoice | null} to
 * @property {string[]} unaware The paired computers that are offline, and so will not hear of it now.
 */

/**
 * What one passkey touch does.
 * @typedef {{type: "approve" | "approve_without_secrets", id: string, digest: string}
 *   | {type: "pair", id: string, digest: string, name: string, trusted: boolean,
 *      safety_number_checked: boolean}
 *   | {type: "set_rules", key: string, rules: Rules, folders: string[]}
 *   | {type: "set_largest_file", bytes: number}
 *   | {type: "unpair", key: string}
 *   | {type: "restart_audit_log"}} Action
 */

/**
 * @typedef {object} HistoryItem
 * @property {string} id
 * @property {"question" | "file" | "offer" | "listing" | "pairing" | "unpairing" | "relay"} kind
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
 * @typedef {"queued" | "waiting_for_you" | "waiting_for_them" | "delivered" | "working" | "done"
 *   | "denied" | "expired" | "cancelled" | "failed"} RequestState
 */

/** @typedef {{items: HistoryItem[], next_offset: number | null}} HistoryPage */

/**
 * What a History item's detail adds to it.
 * @typedef {object} Exchange
 * @property {Flag[]} flags
 * @property {string | null} question
 * @property {string | null} answer
 * @property {string[]} sources
 * @property {Asked | null} asked
 * @property {Marked | null} note
 * @property {Overview | null} files
 * @property {Listing | null} listing
 * @property {Landed | null} landed
 */

/**
 * A piece of the page that is built once and then follows a value.
 * @template T
 * @typedef {{element: HTMLElement, update: (value: T) => void}} Part
 */

export {};
