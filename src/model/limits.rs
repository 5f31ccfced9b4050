//! Fixed bounds. Those that people may change are in [`super::Limits`].

use std::time::Duration;

pub const MAX_NAME_CHARS: usize = 32;
pub const MIN_PASSPHRASE_CHARS: usize = 8;
pub const MAX_PASSPHRASE_BYTES: usize = 1024;

/// One question or answer.
pub const MAX_TEXT_BYTES: usize = 256 * 1024;
pub const MAX_SOURCES: usize = 50;
/// All the sources of one answer together. However they are escaped, they fit one tool result.
pub const MAX_SOURCES_BYTES: usize = 4 * 1024;

/// One frame on a pipe. It has room for the longest text with every byte escaped sixfold, as JSON
/// does to control characters.
pub const MAX_FRAME_BYTES: usize = 2 * 1024 * 1024;
/// All that a computer may send in one frame before it is admitted.
pub const MAX_GREETING_BYTES: usize = 4 * 1024;
/// Messages sent on a link and not yet acknowledged.
pub const MAX_IN_FLIGHT: usize = 8;
/// Addresses in an invite, or remembered for one peer.
pub const MAX_ADDRESSES: usize = 8;

/// The pasted text that is searched for an invite.
pub const MAX_PASTED_INVITE_BYTES: usize = 16 * 1024;
/// The limit on unused invites that were made here, and separately on pending invites that were
/// given to this computer.
pub const MAX_OPEN_INVITES: usize = 20;
/// How many used and expired invites are remembered, so that a late joiner can be told which of the
/// two happened.
pub const MAX_SPENT_INVITES: usize = 100;

/// The teams of one computer, and those among them that its person has not joined.
pub const MAX_TEAMS: usize = 20;
pub const MAX_UNJOINED_TEAMS: usize = 5;
pub const MAX_TEAM_MEMBERS: usize = 200;
/// The most changes in a team's whole life. Even with one more for each member's removal, they fit
/// one frame.
pub const MAX_ROSTER_ENTRIES: usize = 2_000;

/// Unfinished requests with one peer, in each direction.
pub const MAX_OPEN_PER_PEER: usize = 100;
/// Results kept for `check_inbox`. Older ones can still be read with `get_reply`.
pub const MAX_UNREAD_OUTCOMES: usize = 100;

/// The transcripts of woken agents: how many runs are kept, and their size on disk.
pub const MAX_TRANSCRIPTS: usize = 1_000;
pub const MAX_TRANSCRIPTS_BYTES: usize = 64 * 1024 * 1024;
/// The guard's record of woken runs: its size on disk, and the actions of one run.
pub const MAX_TIMELINES_BYTES: usize = 128 * 1024 * 1024;
pub const MAX_ACTIONS_PER_RUN: usize = 20_000;
/// The longest that a held action may wait for the person.
pub const MAX_HOLD: Duration = Duration::from_secs(60 * 60);
/// History's size on disk. Its number of items is limited separately, in the settings.
pub const MAX_HISTORY_BYTES: usize = 256 * 1024 * 1024;
/// The stored paths of the files inside transferred folders, which History's search looks through.
pub const MAX_FILE_NAMES_BYTES: usize = 128 * 1024 * 1024;
/// Finished requests for which nothing was cleared: how many are kept, and how much of each one's
/// text.
pub const MAX_UNCLEARED_ITEMS: usize = 200;
pub const MAX_UNCLEARED_TEXT_BYTES: usize = 4 * 1024;

/// The longest `wait_seconds`, below every known client's limit for one tool call.
pub const MAX_WAIT: Duration = Duration::from_secs(25);
/// A whole tool result as JSON. Codex cuts the middle out of a longer one.
pub const MAX_RESULT_BYTES: usize = 40_000;

/// The default limit on a file's size, and the range in which the person can set that limit.
pub const DEFAULT_LARGEST_FILE: u64 = 200_000_000;
pub const LARGEST_FILE_RANGE: std::ops::RangeInclusive<u64> = 1_000_000..=50_000_000_000;
/// What a transfer must leave free on the receiver's disk.
pub const MIN_FREE_BYTES: u64 = 1_000_000_000;
/// The files and folders in one transfer, how deep they lie, and all their paths together.
pub const MAX_ENTRIES: usize = 200_000;
pub const MAX_DEPTH: usize = 64;
pub const MAX_PATHS_BYTES: usize = 32 * 1024 * 1024;
/// This has room for 255 characters of any script.
pub const MAX_FILE_NAME_BYTES: usize = 1024;
/// This many entries fit in one frame, even with the longest names after escaping.
pub const ENTRIES_PER_FRAME: usize = 256;
/// The files and folders that are attached to one question or task.
pub const MAX_ATTACHMENTS: usize = 10;
/// A path or pattern that is asked for or listed.
pub const MAX_PATH_BYTES: usize = 1024;
/// The reason for a file request, or the note with an offer or a denial.
pub const MAX_NOTE_BYTES: usize = 2048;
/// One page of a listing: its entries, and all their paths together.
pub const MAX_LISTED: usize = 500;
pub const MAX_LISTING_BYTES: usize = 48 * 1024;

/// The projects on one computer, and those that are shared with one peer.
pub const MAX_PROJECTS: usize = 500;
pub const MAX_PROJECTS_PER_PEER: usize = 50;
/// Room for any folder's name.
pub const MAX_PROJECT_NAME_BYTES: usize = 1024;
pub const MAX_PROJECT_DESCRIPTION_BYTES: usize = 300;
pub const MAX_TEST_COMMAND_BYTES: usize = 2048;
pub const MAX_ALLOWED_HOSTS: usize = 100;
/// The name of the commit, branch or tag that a task starts from.
pub const MAX_BASE_BYTES: usize = 200;
/// How much of the end of the tests' output a receipt has.
pub const MAX_TEST_OUTPUT_BYTES: usize = 4 * 1024;
/// What a follow-up repeats of its thread: the newest turns, and the start of each text.
pub const MAX_EARLIER_TURNS: usize = 10;
pub const MAX_EARLIER_TEXT_BYTES: usize = 4 * 1024;
pub const MAX_EARLIER_BYTES: usize = 12 * 1024;

/// A progress note, and how many of one task's are kept.
pub const MAX_TASK_NOTE_BYTES: usize = 2048;
pub const MAX_TASK_NOTES: usize = 50;
/// A question inside a task or its reply, and how many questions one task may ask.
pub const MAX_TASK_QUESTION_BYTES: usize = 32 * 1024;
pub const MAX_TASK_QUESTIONS: u32 = 30;
/// The files and commands in a receipt, as JSON.
pub const MAX_WORK_BYTES: usize = 256 * 1024;
/// How long discarding a patch can be undone. The task's files are deleted after that.
pub const DISCARDED_KEPT: Duration = Duration::from_secs(10 * 60);
/// How long a finished task's conversation, copy and patch are kept.
pub const TASK_KEPT: Duration = Duration::from_secs(7 * 24 * 60 * 60);

/// How much is kept of one run's whole output, and of one line of it.
pub const MAX_PRINTED_BYTES: usize = 256 * 1024;
pub const MAX_PRINTED_LINE_BYTES: usize = 16 * 1024;
/// How much a receipt lists. It only counts the rest.
pub const MAX_COMMANDS: usize = 200;
pub const MAX_COMMAND_BYTES: usize = 512;
pub const MAX_CHANGED_FILES: usize = 500;

/// The total size of the files in a task's own copy of the project, which is on disk twice.
pub const MAX_COPY_BYTES: u64 = 4_000_000_000;
/// The most that is read to hash a task's changed files. Further files are listed without a hash.
pub const MAX_HASHED_BYTES: u64 = 2_000_000_000;
/// One file of ignore rules, and all of them together.
pub const MAX_IGNORE_FILE_BYTES: u64 = 1024 * 1024;
pub const MAX_IGNORE_BYTES: usize = 16 * 1024 * 1024;
/// The size of a patch, and also of each file in it.
pub const MAX_PATCH_BYTES: u64 = 16_000_000;
pub const MAX_PATCH_LINES: usize = 500_000;
pub const MAX_PATCH_FILES: usize = 10_000;
/// All the files in a patch, before and after.
pub const MAX_PATCHED_BYTES: u64 = 128_000_000;
/// The time spent looking for a minimal diff, over all files. After it, the patch is still correct
/// but longer.
pub const MAX_DIFF_TIME: Duration = Duration::from_secs(5);
/// The rows in each of a patch's lists, such as its configuration files and its left-out paths.
pub const MAX_PATCH_NOTES: usize = 50;
/// The most names that are looked up to find where a symbolic link ends.
pub const MAX_LINK_STEPS: usize = 32;

/// The size of one decision as JSON, which must fit in a tool result; the size of its title; and
/// the length of each of its lists.
pub const MAX_DECISION_BYTES: usize = 12_000;
pub const MAX_TITLE_BYTES: usize = 500;
pub const MAX_DECISION_ITEMS: usize = 30;
/// One computer's brain.
pub const MAX_DECISIONS: usize = 100_000;
pub const MAX_BRAIN_BYTES: usize = 64_000_000;
/// All the copies of other computers' brains together.
pub const MAX_COPIES_BYTES: usize = 200_000_000;
/// The different words that are indexed in one brain.
pub const MAX_INDEXED_WORDS: usize = 500_000;
pub const MAX_QUERY_BYTES: usize = 1024;
/// The results of one search by a peer.
pub const MAX_SEARCH_RESULTS: usize = 10;
/// One page of changes to a copy of a brain: the size at which it is full, and how many decisions
/// it can withdraw.
pub const BRAIN_PAGE_BYTES: usize = 128 * 1024;
pub const MAX_REMOVED_PER_PAGE: usize = 2_000;
/// A copy of a brain is dropped if its owner has not confirmed it for this long, since they may
/// have unpaired.
pub const COPY_KEPT: Duration = Duration::from_secs(30 * 24 * 60 * 60);

pub const MAX_GRANT_TIME: Duration = Duration::from_secs(7 * 24 * 60 * 60);
pub const MAX_GRANT_COUNT: u32 = 500;
pub const MAX_GRANTS_PER_PEER: usize = 10;
/// The cards that one touch approves.
pub const MAX_APPROVED_AT_ONCE: usize = 100;
pub const MAX_PASSKEYS: usize = 10;
pub const MAX_PASSKEY_NAME_CHARS: usize = 40;

/// The number of open offers to one peer at which a run can make no more. This keeps runs from
/// filling the page, or the slots that the person's own agent needs.
pub const MAX_OPEN_OFFERS_FOR_RUNS: usize = 10;
