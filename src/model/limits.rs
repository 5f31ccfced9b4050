//! Fixed bounds. Those that people may change are in [`super::Limits`].

use std::time::Duration;

pub const MAX_NAME_CHARS: usize = 32;
pub const MIN_PASSPHRASE_CHARS: usize = 8;

/// One question or answer.
pub const MAX_TEXT_BYTES: usize = 256 * 1024;
pub const MAX_SOURCES: usize = 50;
/// All the sources of one answer together. However they are escaped, they fit one tool result.
pub const MAX_SOURCES_BYTES: usize = 4 * 1024;

/// Room for the longest text with every byte escaped sixfold, as JSON does to control characters.
pub const MAX_FRAME_BYTES: usize = 2 * 1024 * 1024;
/// All that a computer may send in one frame before it is admitted.
pub const MAX_GREETING_BYTES: usize = 4 * 1024;
/// Messages sent on a link and not yet acknowledged.
pub const MAX_IN_FLIGHT: usize = 8;
/// Addresses in an invite, or remembered for one peer.
pub const MAX_ADDRESSES: usize = 8;

/// The pasted text that is searched for an invite.
pub const MAX_PASTED_INVITE_BYTES: usize = 16 * 1024;
/// Invites made here and not yet used, and also invites given to this computer and not settled.
pub const MAX_OPEN_INVITES: usize = 20;
/// Used and expired invites that are remembered so that a latecomer learns which it was.
pub const MAX_SPENT_INVITES: usize = 100;

/// Unfinished requests with one peer, in each direction.
pub const MAX_OPEN_PER_PEER: usize = 100;
/// Results kept for `check_inbox`. Older ones can still be read with `get_reply`.
pub const MAX_UNREAD_OUTCOMES: usize = 100;

/// History's size on disk, beside its count of items.
pub const MAX_HISTORY_BYTES: usize = 256 * 1024 * 1024;
/// Finished requests of which nothing crossed, and the text that is kept of each.
pub const MAX_UNCROSSED_ITEMS: usize = 200;
pub const MAX_UNCROSSED_TEXT_BYTES: usize = 4 * 1024;

/// The longest `wait_seconds`, below every known client's limit for one tool call.
pub const MAX_WAIT: Duration = Duration::from_secs(25);
/// A whole tool result as JSON. Codex cuts the middle out of a longer one.
pub const MAX_RESULT_BYTES: usize = 40_000;
