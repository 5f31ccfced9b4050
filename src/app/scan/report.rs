//! What a scan found. It says where a secret is, and never what.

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
    /// All that was left out, in sentences.
    pub fn notices(&self) -> Vec<String> {
        let Review { omitted, suppressed, notes, .. } = &self.review;
        let counts = [("Findings that are not listed", omitted), ("Suppressed", suppressed)];
        let counts = counts.into_iter().filter(|(_, count)| **count > 0);
        (counts.map(|(what, count)| format!("{what}: {count}.")))
            .chain(notes.iter().map(|it| format!("{}: {}", it.file, it.note)))
            .chain(self.review.skipped().map(ToString::to_string))
            .chain(self.unread.iter().map(|cause| format!("Not read: {cause}")))
            .collect()
    }

    /// What was not read is not known to be clean.
    pub(super) fn add_unread(&mut self, cause: impl Display) {
        self.review.verdict = self.review.verdict.max(GateVerdict::Warn);
        self.unread.push(shown(cause));
    }

    pub(super) fn absorb(&mut self, other: Self) {
        self.review.absorb(other.review);
        self.files += other.files;
        self.unread.extend(other.unread);
    }

    /// The order does not depend on which core read what.
    pub(super) fn sorted(mut self) -> Self {
        self.unread.sort();
        Self { review: self.review.finished(), ..self }
    }
}

/// A file's name can hold a secret too.
pub(super) fn shown(path: impl Display) -> String {
    screen::without_secrets(&path.to_string())
}
