// The types that the node's API sends and accepts. Times are Unix milliseconds, and sizes are bytes.

/**
 * @typedef {object} State
 * @property {number} version
 * @property {string} name
 * @property {string} key
 * @property {boolean} has_passkey
 * @property {{id: string, name: string, added: number | null}[]} passkeys
 * @property {boolean} has_recovery_code
 * @property {boolean} recovery_code_unconfirmed Whether the person has yet to say that they stored it.
 * @property {{since: number, restored: boolean} | null} paused
 * @property {UpdateStatus} update
 * @property {string | null} audit_problem
 * @property {{at: number, what: string} | null} last_change
 * @property {Card[]} cards Oldest first.
 * @property {PendingJoin[]} joining
 * @property {Notice[]} notices
 * @property {Peer[]} peers
 * @property {Relay | null} relay
 * @property {Transfer[]} transfers
 * @property {number} largest_file As set on the page.
 * @property {number | null} largest_file_cap From settings.json, which can only lower the limit.
 * @property {WakeSettings | null} wake
 * @property {WakeSettings | null} wake_turned_off The set-up as it was when it was turned off.
 * @property {Auditor | null} auditor
 * @property {{engines: Engines, suppressed: Suppression[]}} gate The code gate's settings for woken runs.
 * @property {RunLimits} run_limits
 * @property {{id: string, peer: string}[]} checking The questions and file requests that wait for the second
 *   check.
 * @property {ActiveRun[]} runs
 */

/**
 * @typedef {object} UpdateStatus
 * @property {string} version
 * @property {string | null} code A link to this version's exact code.
 * @property {string | null} off Why no check is made.
 * @property {number | null} checked
 * @property {{version: string, changes: string, code: string} | null} available
 * @property {string | null} problem
 */

/**
 * @typedef {object} Card
 * @property {string} id
 * @property {string} digest A hash of what the card shows, so a touch approves exactly that.
 * @property {MessageKind | FileKind | BrainKind | "patch" | "join" | "pair" | "relay" | "action"} kind
 * @property {string} peer
 * @property {number} created
 * @property {number} expires
 * @property {Flag[]} flags
 * @property {string | null} text
 * @property {string[]} sources
 * @property {Mark[][]} marks What the flags point at: in the text, and then in each source. Or in each
 *   text of each decision.
 * @property {boolean} [is_abridged] True if the long texts are left out and must be fetched separately.
 * @property {boolean} can_remove_secrets
 * @property {string | null} question For an answer, the question it answers. Within a task, the task.
 * @property {string | null} about_task For a question about a task, that task's text.
 * @property {Patch | null} patch
 * @property {string | null} safety_number
 * @property {FileRequest | null} asked
 * @property {MarkedText | null} note
 * @property {FileOverview | null} files
 * @property {Listing | null} listing
 * @property {FolderOptions | null} choices Null if the card cannot be revised.
 * @property {boolean} can_pick
 * @property {{path: string, cause: string} | null} unsendable Why what was asked for cannot be sent.
 * @property {boolean} is_connected For a Pair card, whether the other computer is still waiting.
 * @property {RelayChange | null} relay
 * @property {string | null} invite_relay The address of the relay that a Join card's invite names.
 * @property {HeldAction | null} action
 * @property {RecordedDecision[] | null} decisions A search's results, or the decision that would be shared.
 * @property {string[]} recipients The computers that would get a copy of that decision.
 * @property {boolean} can_share_a_touch
 * @property {Grant["whose"] | null} grant Whose questions a grant from this card would be for.
 * @property {"peer" | "agent" | null} note_for Who would read a denial's note.
 */

/** @typedef {"send_brain_search" | "brain_search" | "brain_results" | "share_decision"} BrainKind */

/**
 * @typedef {"send_file_request" | "send_list_request" | "file_request" | "send_listing" | "listing"
 *   | "send_files" | "send_fault" | "files"} FileKind
 */

/**
 * @typedef {"question" | "send_question" | "send_answer" | "answer" | "task" | "send_task"
 *   | WithinTaskKind} MessageKind
 */

/** @typedef {`${"" | "send_"}task_${"note" | "question" | "reply" | "result"}`} WithinTaskKind */
/** @typedef {{kind: "secret" | "change" | "takeover" | "caution", rule: string, reason: string}} Flag */
/** @typedef {[start: number, end: number]} Mark */
/** @typedef {{id: string, peer: string, safety_number: string, message: string}} PendingJoin */
/** @typedef {{id: string | number, at: number, text: string, good: boolean}} Notice */
/** @typedef {"automatic" | "ask" | "never"} Rule */
/** @typedef {Record<"questions" | "sending" | "files" | "tasks" | "brain", Rule>} Rules */

/** @typedef {{text: string, marks: Mark[]}} MarkedText */
/** @typedef {Record<"path" | "reason" | "pattern", MarkedText | null>} FileRequest */
/** @typedef {Record<"leave_out_flagged" | "include_ignored" | "include_history", boolean>} FolderOptions */

/**
 * @typedef {object} Listing
 * @property {{path: string, size: number | null, modified: number}[]} entries A folder has no size.
 * @property {boolean} more Whether the list was cut short.
 * @property {boolean} found False if there is no such folder.
 */

/**
 * @typedef {"too_large" | "unreadable" | "flagged" | "history" | "drawbridge_home" | "link" | "special"
 *   | "ignored"} SkipReason
 */

/**
 * @typedef {object} FlaggedFile
 * @property {string} path
 * @property {string} rule
 * @property {string} reason
 * @property {number | null} line
 * @property {string | null} member The file inside an archive.
 */

/**
 * A file or folder. Each list may be cut short; its count is of the whole.
 * @typedef {object} FileOverview
 * @property {string} name
 * @property {boolean} is_folder
 * @property {string | null} source Its full path, if it is on this computer.
 * @property {boolean} outside Whether it is outside the folders shared with the peer.
 * @property {boolean} holds_ignored Whether it was asked for by name, though git ignores it.
 * @property {number} file_count
 * @property {number} bytes
 * @property {{path: string, size: number, files: number | null}[]} entries Only a subfolder has `files`.
 * @property {number} entry_count
 * @property {{path: string, text: string, cut: boolean} | null} preview
 * @property {FlaggedFile[]} flagged
 * @property {number} flagged_count
 * @property {{path: string, why: SkipReason}[]} skipped
 * @property {number} skipped_count
 * @property {number} ignored_count
 * @property {Partial<Record<SkipReason, number>>} skipped_why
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
 * @property {FileRequest | null} asked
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
 * @typedef {object} ReceivedFiles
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
 * @property {Access} access
 * @property {{applies: number, mine: number, theirs: number}} largest_file
 * @property {Grant[]} grants
 * @property {{decisions: number, confirmed: number} | null} copy The local copy of the peer's brain.
 */

/** @typedef {{id: string, whose: "theirs" | "mine", until: number, count: number, left: number}} Grant */

/**
 * @typedef {object} Diagnosis
 * @property {string} code
 * @property {string} cause
 * @property {string} fix May contain commands between backticks.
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
 * @property {string[]} unaware The paired computers that are offline, and so cannot be told now.
 */

/**
 * @typedef {object} WakeSettings
 * @property {{client: Client, command: string, needs: string[], variables: string[]}} agent
 * @property {boolean} wakes Whether cleared requests start a run.
 * @property {boolean} checks Whether the agent gives the second check.
 * @property {string | null} folder If null, tasks go to the person's open agent.
 * @property {boolean} own_copy
 * @property {boolean} commands
 * @property {boolean} internet
 */

/** @typedef {string} Client An id from clients.js. */
/** @typedef {{reach: "shared_folders" | "whole_computer", tools: "files_only" | "all"}} Access */

/**
 * @typedef {Record<"run_seconds" | "check_seconds" | "runs_at_once" | "runs_per_peer_per_day", number>}
 *   RunLimits
 */

/**
 * @typedef {object} ClientStatus
 * @property {string | null} command Null if the client is not installed and no command was entered.
 * @property {string | null} version
 * @property {string | null} problem Why no run would start.
 * @property {string | null} [commands_problem] Why no task that may run commands would start.
 * @property {string[]} caveats What cannot be enforced.
 */

/**
 * @typedef {object} ClientStatuses
 * @property {(ClientStatus & {client: Client})[]} clients
 * @property {ClientStatus | null} current The status of the saved agent.
 */

/**
 * @typedef {object} ActiveRun
 * @property {string} id The id of its request.
 * @property {string} peer
 * @property {HistoryItem["kind"]} kind
 * @property {number | null} started Null while it is queued.
 * @property {number} printed
 */

/**
 * @typedef {object} Run
 * @property {Client} client
 * @property {number} started
 * @property {number | null} ended
 * @property {{fault: string, detail: string} | null} failure
 * @property {boolean} suspended Whether a later run takes over from it.
 * @property {OutputLine[]} lines The most recent lines of output.
 * @property {number} lines_left_out
 * @property {string | null} conversation Its timeline in the Guard view.
 */

/** @typedef {{kind: "said" | "thought" | "action" | "result" | "warning", text: string}} OutputLine */
/** @typedef {{at: number, kind: "note" | "question" | "reply" | "summary", text: string}} ThreadEntry */

/**
 * @typedef {object} Patch
 * @property {string} task
 * @property {string} folder
 * @property {string} sha256
 * @property {number} bytes
 * @property {number} files
 * @property {number} added A number of lines, as is `removed`.
 * @property {number} removed
 * @property {string[]} configuration The changed paths that configure an agent or a guard.
 * @property {string[]} refused Sentences that say what was left out, and why.
 * @property {IgnoredFiles[]} [ignored] New files that it lacks, because an ignore rule matches them.
 * @property {{included: string[], receipt_sha256: string | null}} [revision] Set if the receipt names another
 *   patch.
 * @property {string} [apply_failure] Why the latest Apply failed.
 */

/**
 * One ignored file or folder, or all that one rule matches.
 * @typedef {object} IgnoredFiles
 * @property {string} path The first of them.
 * @property {string} rule
 * @property {number} other_paths
 * @property {number} files Counting stops at one more than a patch can hold.
 * @property {string[]} first_files
 * @property {boolean} is_generated Dependencies, or a tool's cache.
 */

/**
 * The parts of a signed receipt that the page reads. Its times are ISO strings.
 * @typedef {object} Receipt
 * @property {string} id
 * @property {string} task_sha256
 * @property {string} approved_at
 * @property {string} finished_at
 * @property {"done" | "failed" | "cancelled"} status
 * @property {string | null} fault
 * @property {string | null} patch_sha256
 * @property {WorkDone} untrusted_from_other_agent
 */

/**
 * @typedef {object} WorkDone
 * @property {"not observed" | {path: string, change: Change, sha256: string | null}[]} files
 * @property {number} files_left_out
 * @property {"not observed" | string[]} commands
 * @property {number} commands_left_out
 */

/** @typedef {"added" | "modified" | "deleted"} Change */

/** @typedef {"allow" | "warn" | "hold" | "deny"} Verdict */
/** @typedef {"asked" | "released" | "refused" | "expired" | "withdrawn" | "no_card"} Outcome */
/** @typedef {{source: "provider_trace" | "summary" | "asserted" | "unavailable", text?: string}} Reasoning */

/**
 * @typedef {object} Finding
 * @property {string} rule
 * @property {Verdict} verdict "allow" if proofs have released the hold.
 * @property {string} reason
 * @property {string} [excerpt] The part of the action that it is about.
 * @property {RequiredProof[]} [proofs]
 */

/**
 * @typedef {object} RequiredProof
 * @property {"backup" | "dry_run" | "snapshot" | "rollback_plan"} kind
 * @property {"verified" | "self_reported" | "missing"} standing
 * @property {string} [detail] What was found, or why that does not count.
 */

/**
 * One decision of the guard, with secrets removed.
 * @typedef {object} LedgerEntry
 * @property {number} at
 * @property {string} tool
 * @property {string} action
 * @property {string} cwd
 * @property {Verdict} verdict
 * @property {Outcome} [outcome] How a hold ended.
 * @property {Finding[]} [findings]
 * @property {Reasoning} reasoning
 * @property {Review} [code]
 * @property {boolean} [written] Whether this is the check right after a write, which can only warn.
 */

/**
 * @typedef {object} HeldAction
 * @property {string} tool
 * @property {string} action The command, paths, URL or arguments: never shortened or redacted.
 * @property {string} cwd
 * @property {string} [detail] The content or patch that would be written.
 * @property {Finding[]} [findings]
 * @property {Reasoning} reasoning
 * @property {string} client A name to show.
 * @property {boolean} woken False for the person's own agent.
 * @property {string} conversation
 */

/**
 * @typedef {object} Conversation
 * @property {string} id
 * @property {boolean} woken
 * @property {string} client
 * @property {string | null} [peer]
 * @property {string | null} [request] Its id in History.
 * @property {string} [title] The start of a woken run's task or question, or else the folder.
 * @property {number} updated
 * @property {Record<"allowed" | "warned" | "held" | "denied", number>} tally
 */

/** @typedef {{items: Conversation[], next_offset: number | null}} ConversationPage */
/** @typedef {{entries: LedgerEntry[], next_offset: number | null}} LedgerPage Newest first. */

/**
 * @typedef {{type: "agent"} | {type: "endpoint", url: string, model: string, key_variable: string | null}}
 *   Auditor
 */

/** @typedef {"allow" | "warn" | "block"} CodeVerdict */

/**
 * @typedef {object} CodeFinding
 * @property {string} id
 * @property {string} engine
 * @property {string} file Relative to the project, and never quoted.
 * @property {number} line Counts from 1, as does `column`.
 * @property {number} column
 * @property {string} rule_id
 * @property {string | null} cwe
 * @property {"low" | "medium" | "high" | "critical"} severity
 * @property {string} message
 * @property {string} evidence The line, with secrets removed.
 * @property {number} confidence From 0 to 1.
 * @property {string} remediation
 * @property {CodeVerdict} verdict
 */

/**
 * The code gate's review of a write or a patch.
 * @typedef {object} Review
 * @property {CodeVerdict} verdict
 * @property {CodeFinding[]} findings Strictest first.
 * @property {number} omitted How many more there are.
 * @property {number} suppressed
 * @property {EngineRun[]} engines Those that apply to the files.
 * @property {{file: string, note: string}[]} notes
 */

/**
 * @typedef {object} EngineRun
 * @property {string} engine
 * @property {"ran" | "missing" | "off" | "crashed" | "slow" | "refused"} state
 * @property {string} [detail]
 */

/** @typedef {"eslint" | "tsc" | "pyright" | "ruff" | "semgrep"} EngineName */
/** @typedef {Partial<Record<EngineName, string>> & {semgrep_rules?: string[]}} Engines A path, or "off". */
/** @typedef {{id: string, reason: string, at: number}} Suppression */

/**
 * @typedef {object} Decision
 * @property {string} title
 * @property {string} decision
 * @property {string} why
 * @property {string[]} alternatives
 * @property {string[]} sources
 * @property {string[]} tags
 */

/** @typedef {Decision & {id: string, updated: string}} RecordedDecision `updated` is an ISO string. */

/**
 * @typedef {object} SharingStatus
 * @property {string} digest
 * @property {"private" | "by_agent" | "by_person"} sharing
 * @property {boolean} holds_secret
 * @property {boolean} was_shared Whether it is or ever was shared.
 * @property {string[]} copied_to The computers that have confirmed that their copy has it.
 * @property {string[]} on_its_way_to Computers that should get it, and have not confirmed yet.
 * @property {string[]} not_withdrawn_from Computers that should delete it, and have not confirmed yet.
 * @property {string[]} waits_for Computers that get it only once the person shares it.
 */

/** @typedef {RecordedDecision & SharingStatus} OwnDecision */
/** @typedef {{decisions: OwnDecision[], total: number, next_offset: number | null}} DecisionsPage */
/** @typedef {{id: string, digest: string}} ShownVersion A card or a decision, as the page showed it. */

/**
 * What one passkey touch does.
 * @typedef {{type: "approve" | "approve_without_secrets", id: string, digest: string}
 *   | {type: "approve_many", cards: ShownVersion[]}
 *   | {type: "grant", id: string, digest: string, seconds: number, count: number}
 *   | {type: "deny_with_note", id: string, digest: string, note: string}
 *   | {type: "pair", id: string, digest: string, name: string, trusted: boolean,
 *      safety_number_checked: boolean}
 *   | {type: "set_rules", key: string, rules: Rules, folders: string[], access: Access}
 *   | {type: "set_wake", wake: WakeSettings | null}
 *   | {type: "set_auditor", auditor: Auditor | null}
 *   | {type: "set_engines", engines: Engines}
 *   | {type: "suppress", id: string, reason: string}
 *   | {type: "unsuppress", id: string}
 *   | {type: "set_largest_file", bytes: number}
 *   | {type: "unpair", key: string}
 *   | {type: "share_decision", id: string, digest: string}
 *   | {type: "save_decision", replaces: ShownVersion | null, decision: Decision}
 *   | {type: "add_passkey", name: string}
 *   | {type: "rename_passkey", id: string, name: string}
 *   | {type: "remove_passkey", id: string}
 *   | {type: "restart_audit_log" | "resume" | "renew_recovery_code"}} Action
 */

/**
 * @typedef {object} HistoryItem
 * @property {string} id
 * @property {"question" | "task" | "patch" | "file" | "offer" | "listing" | "pairing" | "unpairing"
 *   | "relay" | "brain"} kind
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
 * @typedef {"queued" | "waiting_for_you" | "waiting_for_them" | "delivered" | "working" | "needs_input"
 *   | "done" | "denied" | "expired" | "cancelled" | "failed"} RequestState
 */

/** @typedef {{items: HistoryItem[], next_offset: number | null}} HistoryPage */

/**
 * What a History item's detail adds to it.
 * @typedef {object} RequestDetails
 * @property {Flag[]} flags
 * @property {string | null} question
 * @property {string | null} answer
 * @property {string[]} sources
 * @property {FileRequest | null} asked
 * @property {MarkedText | null} note
 * @property {FileOverview | null} files
 * @property {Listing | null} listing
 * @property {ReceivedFiles | null} landed
 * @property {string | null} about_task The id of the task that a question is about.
 * @property {ThreadEntry[]} thread
 * @property {Run[]} runs
 * @property {Receipt | null} receipt Set only if its signature was verified.
 * @property {Patch | null} patch
 * @property {string | null} warning
 * @property {RecordedDecision[] | null} decisions What a search of a brain found.
 * @property {string | null} denial_note
 */

/**
 * A piece of the page that is built once and then updated with new values. A view's `opened` is called each
 * time it is shown.
 * @template T
 * @typedef {{element: HTMLElement, update: (value: T) => void, opened?: () => void}} Component
 */

export {};
