//! Remembers the flags of the last few long texts. The node screens such a text on a spare thread
//! first, so that the checkpoint's own check of it does not hold up other work.

use std::collections::VecDeque;
use std::sync::{Mutex, PoisonError};

use super::{Flag, Screen};

/// Results for shorter texts are not remembered, since screening them takes only a few
/// milliseconds.
const MIN_BYTES: usize = 16 * 1024;
const MAX_RESULTS: usize = 16;

static RESULTS: Mutex<VecDeque<(blake3::Hash, Vec<Flag>)>> = Mutex::new(VecDeque::new());

/// Whether the texts take long enough to screen that their flags are remembered.
pub fn are_long(texts: &[&str]) -> bool {
    texts.iter().map(|text| text.len()).sum::<usize>() >= MIN_BYTES
}

/// Returns the remembered flags for these screens and texts, or else calls `find_flags`.
pub(super) fn remembered_or(
    screens: &[Screen],
    texts: &[&str],
    find_flags: impl FnOnce() -> Vec<Flag>,
) -> Vec<Flag> {
    // The known secrets can change between two calls.
    if !are_long(texts) || screens.contains(&Screen::HoldsSecret) {
        return find_flags();
    }
    let mut hasher = blake3::Hasher::new();
    hasher
        .update(&screens.iter().fold(0u32, |set, &screen| set | 1 << screen as u32).to_le_bytes());
    for text in texts {
        hasher.update(&text.len().to_le_bytes()).update(text.as_bytes());
    }
    let key = hasher.finalize();
    let results = || RESULTS.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some((_, flags)) = results().iter().find(|(known, _)| *known == key) {
        return flags.clone();
    }
    let flags = find_flags();
    let mut results = results();
    results.push_front((key, flags.clone()));
    results.truncate(MAX_RESULTS);
    flags
}

#[cfg(test)]
#[test]
fn a_result_is_reused_only_for_the_same_screens_and_texts() {
    let log = "GET /health 200\n".repeat(MIN_BYTES / 8);
    let (start, end) = log.split_at(100);
    let is_screened = |screens: &[Screen], texts: &[&str]| {
        let mut is_screened = false;
        remembered_or(screens, texts, || {
            is_screened = true;
            Vec::new()
        });
        is_screened
    };
    assert!(is_screened(Screen::FOR_ANSWER, &[&log]));
    assert!(!is_screened(Screen::FOR_ANSWER, &[&log]));
    assert!(is_screened(Screen::FOR_TASK, &[&log]));
    assert!(is_screened(Screen::FOR_ANSWER, &[start, end]));
    assert!(is_screened(Screen::FOR_ANSWER, &[&log.replace("200", "500")]));
    assert!((0..2).all(|_| is_screened(&[Screen::HoldsSecret], &[&log])));
}
