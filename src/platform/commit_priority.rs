//! Gives vault commits priority over a transfer's disk writes. A message waits for several syncs in
//! a row, and each would otherwise have to flush everything that the transfer wrote since the last
//! one.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// The longest that one block of a transfer waits, so that a stream of messages cannot stall it.
pub const MAX_WAIT: Duration = Duration::from_millis(40);
/// How long priority lasts after a commit, since one message causes several in quick succession.
const AFTER_COMMIT: Duration = Duration::from_millis(10);

/// When the current priority ends. This is global because the whole process shares the disk.
static PRIORITY_UNTIL: Mutex<Option<Instant>> = Mutex::new(None);

/// Runs a commit while transfers hold back their writes.
pub fn with_priority<T>(commit: impl FnOnce() -> T) -> T {
    *priority_until() = Some(Instant::now() + MAX_WAIT);
    let result = commit();
    *priority_until() = Some(Instant::now() + AFTER_COMMIT);
    result
}

/// Waits until no commit has priority, or until `deadline`.
pub fn wait_for_commits(deadline: Instant) {
    while priority_until().is_some_and(|until| Instant::now() < until.min(deadline)) {
        std::thread::sleep(Duration::from_millis(1));
    }
}

fn priority_until() -> MutexGuard<'static, Option<Instant>> {
    PRIORITY_UNTIL.lock().unwrap_or_else(PoisonError::into_inner)
}
