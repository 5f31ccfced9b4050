//! The changed lines of a file with their context, and without secrets.

use std::collections::BTreeSet;
use std::time::Instant;

use aho_corasick::{AhoCorasick, MatchKind};
use drawbridge_screen as screen;
use similar::ChangeTag;

use crate::Draft;
use crate::draft::DIFF_TIMEOUT;

pub(super) struct Line {
    pub tag: ChangeTag,
    /// The line's number in the new file, counted from 1. A removed line has the number of the line
    /// that took its place.
    pub number: usize,
    pub text: String,
}

/// Changed lines that are close together, with the lines around them.
pub(super) type Hunk = Vec<Line>;

/// The secrets of a change. Only one occurrence of a password may be recognisable as such, so each
/// is removed wherever it appears.
pub(super) struct Secrets(Option<AhoCorasick>);

const CONTEXT_LINES: usize = 8;
/// A secret of at least this length is also removed wherever else it appears.
const MIN_REPEATED_BYTES: usize = 6;

/// The hunks of the diff between two whole files.
pub(super) fn hunks(before: &str, after: &str) -> Vec<Hunk> {
    let [old, new] = [before, after].map(|text| Vec::from_iter(text.lines()));
    let deadline = Some(Instant::now() + DIFF_TIMEOUT);
    let steps = similar::capture_diff_slices_deadline(Default::default(), &old, &new, deadline);
    let lines_of = |step: &similar::DiffOp| {
        let first = step.new_range().start;
        let lines = step.iter_changes(&old, &new).map(|change| Line {
            tag: change.tag(),
            number: (change.new_index().unwrap_or(first) + 1).min(new.len().max(1)),
            text: change.value().to_owned(),
        });
        Vec::from_iter(lines)
    };
    let groups = similar::group_diff_ops(steps, CONTEXT_LINES);
    groups.iter().map(|group| group.iter().flat_map(lines_of).collect()).collect()
}

/// The hunks of each draft without their secrets. Secrets are looked for in the whole files, since
/// a hunk may show only the middle of a key.
pub(super) fn redacted_hunks(drafts: &[&Draft]) -> Result<(Vec<Vec<Hunk>>, Secrets), String> {
    let mut found = BTreeSet::new();
    let mut redact = |text: &str| {
        let (mut kept, mut position) = (String::new(), 0);
        for span in screen::secrets_in(text) {
            let secret = &text[span.start..span.end];
            kept.extend([&text[position..span.start], screen::REMOVED]);
            // The line numbers must stay the same.
            kept.extend(secret.matches('\n'));
            position = span.end;
            let parts = secret.lines().map(str::trim);
            found.extend(parts.filter(|part| part.len() >= MIN_REPEATED_BYTES).map(str::to_owned));
        }
        kept + &text[position..]
    };
    let files =
        drafts.iter().map(|draft| hunks(&redact(draft.old_text()), &redact(&draft.after.text)));
    let mut files = Vec::from_iter(files);
    let search = (!found.is_empty())
        .then(|| AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(found));
    let secrets =
        Secrets(search.transpose().map_err(|_| "The change has too many secrets to show.")?);
    for line in files.iter_mut().flatten().flatten() {
        line.text = secrets.removed_from(&line.text);
    }
    Ok((files, secrets))
}

impl Secrets {
    pub fn removed_from(&self, text: &str) -> String {
        let Some(search) = &self.0 else { return text.to_owned() };
        let mut kept = String::new();
        search.replace_all_with(text, &mut kept, |_, _, kept| {
            kept.push_str(screen::REMOVED);
            true
        });
        kept
    }
}

impl Draft {
    pub(super) fn old_text(&self) -> &str {
        self.before.as_ref().map_or("", |before| &before.text)
    }
}

pub(super) fn without_white_space(text: &str) -> String {
    text.split_whitespace().collect()
}
