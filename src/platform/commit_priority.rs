//! Lets a commit go before a transfer's writes. A message waits for several syncs in a row, and each
//! would otherwise have to carry all that the transfer wrote since the last.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// How long one block of a transfer waits at most, so that no run of messages can stop it.
pub const PATIENCE: Duration = Duration::from_millis(40);
/// One message takes a few commits in quick succession.
const AFTER_COMMIT: Duration = Duration::from_millis(10);

/// The whole process shares the disk.
static TAKEN_UNTIL: Mutex<Option<Instant>> = Mutex::new(None);

pub fn take<T>(commit: impl FnOnce() -> T) -> T {
    *taken_until() = Some(Instant::now() + PATIENCE);
    let result = commit();
    *taken_until() = Some(Instant::now() + AFTER_COMMIT);
    result
}

pub fn give(deadline: Instant) {
    while taken_until().is_some_and(|until| Instant::now() < until.min(deadline)) {
        std::thread::sleep(Duration::from_millis(1));
    }
}

fn taken_until() -> MutexGuard<'static, Option<Instant>> {
    TAKEN_UNTIL.lock().unwrap_or_else(PoisonError::into_inner)
}
