//! Computes the result of an edit.

use drawbridge_gate::as_text;

use super::file_content::MAX_FILE_BYTES;
use super::{Change, Hunk, Replacement};

pub struct Edited {
    pub text: String,
    /// The old text of any part of the edit that did not match. Clients match more loosely than
    /// this code, so the new text of that part is appended, which means that it is still checked.
    pub unmatched: Option<String>,
}

/// The most bytes that are searched and copied to apply one edit.
const MAX_WORK_BYTES: usize = 256 * 1024 * 1024;
/// The fixed cost of comparing two lines.
const LINE_COST_BYTES: usize = 16;

/// The file after the change, or `None` if the change deletes it.
pub fn apply(change: &Change, before: &str) -> Option<Edited> {
    match change {
        Change::Write(content) => Some(Edited::of(as_text(content.as_bytes()))),
        Change::Replace(replacements) => Some(replaced(before, replacements)),
        Change::Patch(hunks) => Some(patched(before, hunks)),
        Change::Delete => None,
    }
}

/// The file before the change, as far as that can be worked out from the change itself.
pub fn undo(change: &Change, after: &str) -> String {
    let reverse = match change.clone() {
        Change::Replace(replacements) => {
            let swap = |Replacement { old, new, all }| Replacement { old: new, new: old, all };
            Change::Replace(replacements.into_iter().rev().map(swap).collect())
        }
        Change::Patch(hunks) => {
            let swap = |hunk: Hunk| Hunk { old: hunk.new, new: hunk.old, ..hunk };
            Change::Patch(hunks.into_iter().map(swap).collect())
        }
        Change::Write(_) | Change::Delete => Change::Delete,
    };
    apply(&reverse, after).map(|before| before.text).unwrap_or_default()
}

impl Edited {
    fn of(text: String) -> Self {
        Self { text, unmatched: None }
    }

    fn add_unmatched(&mut self, old: &str, new: &str) {
        add_lines(self.unmatched.get_or_insert_default(), old);
        add_lines(&mut self.text, new);
    }
}

/// Appends `more`, starting on a new line.
pub fn add_lines(text: &mut String, more: &str) {
    text.extend([if text.is_empty() || text.ends_with('\n') { "" } else { "\n" }, more]);
}

fn replaced(before: &str, replacements: &[Replacement]) -> Edited {
    let mut edited = Edited::of(before.to_owned());
    let mut work = 0;
    for Replacement { old, new, all } in replacements {
        let old = as_text(old.as_bytes());
        let new = as_text(new.as_bytes());
        let text = &mut edited.text;
        work += text.len();
        let match_count = match old.is_empty() || work > MAX_WORK_BYTES {
            true => 0,
            false => text.matches(&old).take(if *all { usize::MAX } else { 1 }).count(),
        };
        if match_count > 0
            && text.len() + match_count.saturating_mul(new.len()) <= 2 * MAX_FILE_BYTES
        {
            *text = text.replacen(&old, &new, match_count);
        } else if old.is_empty() && text.is_empty() {
            *text = new;
        } else {
            edited.add_unmatched(&old, &new);
        }
    }
    edited
}

fn patched(before: &str, hunks: &[Hunk]) -> Edited {
    let mut file = Lines { all: before.lines().collect(), work: 0 };
    let mut kept = Vec::new();
    let mut copied = 0;
    let mut from = 0;
    let mut appended = Vec::new();
    let mut unmatched_hunks = Vec::new();
    for hunk in hunks {
        let [mut old, mut new] = [&hunk.old, &hunk.new].map(|text| Vec::from_iter(text.lines()));
        let below = match hunk.heading.as_str() {
            "" => Some(from),
            heading => file.find(&[heading], from).map(|at| at + 1),
        };
        if let (Some(below), []) = (below, &old[..]) {
            from = below;
            appended.append(&mut new);
            continue;
        }
        let mut place_of = |old: &[&str]| {
            let last = if hunk.is_at_end { file.all.len().saturating_sub(old.len()) } else { 0 };
            file.find(old, below?.max(last))
        };
        let mut place = place_of(&old);
        // A final blank line may be only a separator between hunks, or the file's last line break.
        if place.is_none() && old.pop_if(|line| line.is_empty()).is_some() {
            new.pop_if(|line| line.is_empty());
            place = place_of(&old);
        }
        match place {
            Some(at) => {
                kept.extend(file.all[copied..at].iter().copied().chain(new));
                copied = at + old.len();
                from = at + old.len();
            }
            None => unmatched_hunks.push(hunk),
        }
    }
    let lines = kept.iter().chain(&file.all[copied..]).chain(&appended);
    let mut edited = Edited::of(lines.flat_map(|line| [line, "\n"]).collect());
    unmatched_hunks.into_iter().for_each(|hunk| edited.add_unmatched(&hunk.old, &hunk.new));
    edited
}

struct Lines<'a> {
    all: Vec<&'a str>,
    work: usize,
}

impl Lines<'_> {
    /// Finds where these lines start, at or after line `from`. It matches as Codex does: first
    /// exactly, then ignoring trailing white space, then ignoring it at both ends.
    fn find(&mut self, wanted: &[&str], from: usize) -> Option<usize> {
        let normalisers: [fn(&str) -> &str; 3] = [|line| line, str::trim_end, str::trim];
        for normalise in normalisers {
            for at in from..=self.all.len().checked_sub(wanted.len())? {
                let is_same = self.all[at..].iter().zip(wanted).all(|(line, wanted)| {
                    self.work += LINE_COST_BYTES + line.len() + wanted.len();
                    normalise(line) == normalise(wanted)
                });
                match (is_same, self.work > MAX_WORK_BYTES) {
                    (_, true) => return None,
                    (true, _) => return Some(at),
                    _ => {}
                }
            }
        }
        None
    }
}
