//! The hunks that turn one text into another.

use std::convert::Infallible;
use std::ops::Range;
use std::time::Instant;

use similar::algorithms::{DiffHook, myers};

use super::lines;

const CONTEXT_LINES: usize = 3;

/// Lines of the old text, and the lines of the new one that take their place.
struct Edit {
    old: Range<usize>,
    new: Range<usize>,
}

/// Collects the edits, which are the gaps between runs of equal lines.
#[derive(Default)]
struct Edits {
    found: Vec<Edit>,
    old_end: usize,
    new_end: usize,
}

/// Appends the hunks to `patch`. Returns the numbers of added and removed lines. After the
/// deadline, the hunks are still correct but larger.
pub fn write_hunks(
    old: &[u8],
    new: &[u8],
    deadline: Instant,
    patch: &mut Vec<u8>,
) -> (usize, usize) {
    let (old, new): (Vec<_>, Vec<_>) = (lines(old).collect(), lines(new).collect());
    let mut edits = Edits::default();
    let Ok(()) =
        myers::diff_deadline(&mut edits, &old, 0..old.len(), &new, 0..new.len(), Some(deadline));
    let Ok(()) = edits.equal(old.len(), new.len(), 0);

    for hunk in edits.found.chunk_by(|one, next| next.old.start - one.old.end <= 2 * CONTEXT_LINES)
    {
        let (first, last) = (&hunk[0], &hunk[hunk.len() - 1]);
        let before = first.old.start.min(CONTEXT_LINES);
        let after = (old.len() - last.old.end).min(CONTEXT_LINES);
        let old_span = span(first.old.start - before..last.old.end + after);
        let new_span = span(first.new.start - before..last.new.end + after);
        patch.extend(format!("@@ -{old_span} +{new_span} @@\n").bytes());
        let mut next = first.old.start - before;
        for edit in hunk {
            write_lines(b' ', &old[next..edit.old.start], patch);
            write_lines(b'-', &old[edit.old.clone()], patch);
            write_lines(b'+', &new[edit.new.clone()], patch);
            next = edit.old.end;
        }
        write_lines(b' ', &old[next..next + after], patch);
    }
    let added = edits.found.iter().map(|edit| edit.new.len()).sum();
    (added, edits.found.iter().map(|edit| edit.old.len()).sum())
}

impl DiffHook for Edits {
    type Error = Infallible;

    fn equal(&mut self, old: usize, new: usize, length: usize) -> Result<(), Infallible> {
        if (old, new) != (self.old_end, self.new_end) {
            self.found.push(Edit { old: self.old_end..old, new: self.new_end..new });
        }
        (self.old_end, self.new_end) = (old + length, new + length);
        Ok(())
    }
}

/// Formats a range for a hunk's header. Lines count from 1, and an empty range is given by the line
/// before it.
fn span(lines: Range<usize>) -> String {
    format!("{},{}", lines.start + usize::from(!lines.is_empty()), lines.len())
}

fn write_lines(sign: u8, lines: &[&[u8]], patch: &mut Vec<u8>) {
    for line in lines {
        patch.push(sign);
        patch.extend(*line);
        if !line.ends_with(b"\n") {
            patch.extend(b"\n\\ No newline at end of file\n");
        }
    }
}
