//! What a scan found. It says where each secret is, but never includes its value.

use std::fmt::Display;

use drawbridge_gate::{GateVerdict, Review};
use drawbridge_screen as screen;
use serde::Serialize;

#[derive(Default, Serialize)]
pub struct Report {
    #[serde(flatten)]
    pub review: Review,
    /// How many files were read.
    pub files: usize,
    /// What could not be read, and why.
    pub unread: Vec<String>,
}

impl Report {
    /// Sentences that describe everything that was left out.
    pub fn notices(&self) -> Vec<String> {
        let Review { omitted, suppressed, notes, .. } = &self.review;
        let counts = [("Findings that are not listed", omitted), ("Suppressed", suppressed)];
        let counts = counts.into_iter().filter(|(_, count)| **count > 0);
        (counts.map(|(what, count)| format!("{what}: {count}.")))
            .chain(notes.iter().map(|note| format!("{}: {}", note.file, note.note)))
            .chain(self.review.skipped().map(ToString::to_string))
            .chain(self.unread.iter().map(|cause| format!("Not read: {cause}")))
            .collect()
    }

    /// Records a file that could not be read. It is not known to be clean, so it causes a warning.
    pub(super) fn add_unread(&mut self, cause: impl Display) {
        self.review.verdict = self.review.verdict.max(GateVerdict::Warn);
        self.unread.push(redacted(cause));
    }

    pub(super) fn absorb(&mut self, other: Self) {
        self.review.absorb(other.review);
        self.files += other.files;
        self.unread.extend(other.unread);
    }

    /// Sorts the report, so that its order does not depend on thread timing.
    pub(super) fn sorted(mut self) -> Self {
        self.unread.sort();
        Self { review: self.review.finished(), ..self }
    }
}

/// Removes secrets from a path or a message, since a file's name can contain one too.
pub(super) fn redacted(path: impl Display) -> String {
    screen::without_secrets(&path.to_string())
}
