//! Codex's `apply_patch` format.

use crate::guard::{Change, Edit, Replacement};

/// At least as lenient as Codex, so that no file which it would change is missed.
pub fn edits_in(patch: &str) -> Vec<Edit> {
    let mut edits = Vec::<Edit>::new();
    for line in patch.lines() {
        let heading = |name: &str| line.trim().strip_prefix("*** ")?.strip_prefix(name);
        if let Some(path) = heading("Add File:") {
            edits.push(Edit::new(path.trim(), Change::Write(String::new())));
        } else if let Some(path) = heading("Update File:") {
            edits.push(Edit::new(path.trim(), Change::Replace(Vec::new())));
        } else if let Some(path) = heading("Delete File:") {
            edits.push(Edit::new(path.trim(), Change::Delete));
        } else if let Some(edit) = edits.last_mut() {
            match heading("Move to:") {
                Some(path) => edit.moved_to = Some(path.trim().to_owned()),
                None if line.starts_with("*** ") => {}
                None => add_line(&mut edit.change, line),
            }
        }
    }
    edits
}

fn add_line(change: &mut Change, line: &str) {
    let (mark, text) = line.split_at_checked(1).unwrap_or((" ", ""));
    match change {
        Change::Write(content) if mark == "+" => content.extend([text, "\n"]),
        Change::Replace(hunks) => {
            if mark == "@" || hunks.is_empty() {
                hunks.push(Replacement::default());
            }
            let Replacement { old, new, .. } = hunks.last_mut().expect("one was just added");
            if matches!(mark, " " | "-") {
                old.extend([text, "\n"]);
            }
            if matches!(mark, " " | "+") {
                new.extend([text, "\n"]);
            }
        }
        Change::Write(_) | Change::Delete => {}
    }
}
