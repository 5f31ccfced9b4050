//! Codex's `apply_patch` format.

use crate::hooks::{Change, Edit, Hunk};

/// Parses a patch into edits. Accepts at least everything that Codex accepts, so that the guard
/// misses no file that it would change.
pub fn edits_in(patch: &str) -> Vec<Edit> {
    let mut edits = Vec::<Edit>::new();
    // Drop what follows the patch, such as the end of a here-document, or it would join the last
    // file.
    let patch = patch
        .rsplit_once("\n*** End Patch")
        .filter(|(_, rest)| !rest.contains("*** "))
        .map_or(patch, |(inside, _)| inside);
    for line in patch.lines() {
        let heading = |name: &str| line.trim().strip_prefix("*** ")?.strip_prefix(name);
        if let Some(path) = heading("Add File:") {
            edits.push(Edit::new(path.trim(), Change::Write(String::new())));
        } else if let Some(path) = heading("Update File:") {
            edits.push(Edit::new(path.trim(), Change::Patch(Vec::new())));
        } else if let Some(path) = heading("Delete File:") {
            edits.push(Edit::new(path.trim(), Change::Delete));
        } else if let Some(edit) = edits.last_mut() {
            match heading("Move to:") {
                Some(path) => edit.moved_to = Some(path.trim().to_owned()),
                None if heading("End of File").is_some() => end_file(&mut edit.change),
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
        Change::Patch(hunks) => {
            if mark == "@" || hunks.is_empty() {
                let heading = line.strip_prefix("@@ ").unwrap_or_default().to_owned();
                hunks.push(Hunk { heading, ..Hunk::default() });
            }
            let Hunk { old, new, .. } = hunks.last_mut().expect("one was just added");
            if matches!(mark, " " | "-") {
                old.extend([text, "\n"]);
            }
            if matches!(mark, " " | "+") {
                new.extend([text, "\n"]);
            }
        }
        Change::Write(_) | Change::Replace(_) | Change::Delete => {}
    }
}

fn end_file(change: &mut Change) {
    if let Change::Patch(hunks) = change
        && let Some(last) = hunks.last_mut()
    {
        last.is_at_end = true;
    }
}
