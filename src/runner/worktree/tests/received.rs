//! Applying a patch in the asker's clone.

use super::*;
use crate::worktree::disk::{Blob, Mode};
use crate::worktree::patch::PatchWriter;
use crate::worktree::path::TreePath;
use crate::worktree::{ApplyOutcome, ReceivedPatch};

/// A task that has begun, and the asker's clone.
fn task_and_clone() -> (Task, PathBuf) {
    let task = Task::in_repository(&[("src/a", file(numbered(0..9))), ("b", file("b\n"))]);
    git(task.scratch.path(), &["clone", "folder", "clone"]);
    task.begin();
    let clone = task.scratch.path().join("clone");
    (task, clone)
}

fn with_lines(changed: &[(usize, &str)]) -> String {
    let change = |text: String, (line, new): &(usize, &str)| {
        text.replace(&format!("line {line}\n"), &format!("{new}\n"))
    };
    changed.iter().fold(numbered(0..9), change)
}

/// Applies the first of a thread's patches, and describes the outcome.
fn apply_in(task: &Task, folder: &Path, thread: &[&Patch], needs_base: bool) -> String {
    let files: Vec<_> = thread.iter().map(|patch| task.worktree.file_of(patch)).collect();
    let patch = ReceivedPatch {
        file: &files[0],
        sha256: thread[0].sha256,
        base: thread[0].base.as_deref(),
        earlier: files
            .iter()
            .zip(thread)
            .skip(1)
            .map(|(file, patch)| (&**file, patch.sha256))
            .collect(),
    };
    match patch.apply(folder, needs_base, TempDir::new().unwrap().path()).unwrap() {
        ApplyOutcome::Conflict { conflicts, .. } => {
            conflicts.iter().map(|file| format!("{}: {}. ", file.path, file.reason)).collect()
        }
        other => serde_json::json!(other)["status"].as_str().unwrap().to_owned(),
    }
}

#[test]
fn a_patch_merges_with_nearby_edits_from_any_subfolder_and_only_once() {
    for ending in ["\n", "\r\n"] {
        let (task, clone) = task_and_clone();
        task.writes("src/a", program(with_lines(&[(4, "theirs")])));
        task.deletes("b");
        let patch = task.patch();
        put(&clone, "src/a", &file(with_lines(&[(2, "mine")]).replace('\n', ending)));
        put(&clone, "b", &file(format!("b{ending}")));
        let merged = with_lines(&[(2, "mine"), (4, "theirs")]).replace('\n', ending);
        for outcome in ["applied", "already_applied"] {
            assert_eq!(apply_in(&task, &clone.join("src"), &[&patch], true), outcome);
            assert_eq!(tree(&clone), [("src/a".into(), program(&merged))].into());
        }
    }
}

#[test]
fn every_conflict_is_named_and_nothing_changes() {
    let (task, clone) = task_and_clone();
    task.writes("src/a", file(with_lines(&[(4, "theirs")])));
    task.deletes("b");
    ["c", "fine"].iter().for_each(|path| task.writes(path, file("theirs")));
    put(&clone, "src/a", &file(with_lines(&[(4, "mine")])));
    ["b", "c"].iter().for_each(|path| put(&clone, path, &file("mine")));
    let before = tree(&clone);
    assert_eq!(
        apply_in(&task, &clone, &[&task.patch()], true),
        "b: it was edited, and the task deleted it. c: it exists already, with other content. \
         src/a: both sides changed the lines near line 5. "
    );
    assert_eq!(tree(&clone), before);
}

#[test]
fn a_missing_base_is_reported_until_it_is_fetched() {
    let (task, clone) = task_and_clone();
    remove(&task.worktree.store).unwrap();
    commit(&task.folder, "Not pushed", &[("c", file("c"))]);
    task.begin();
    task.writes("b", file("new\n"));
    let patch = task.patch();
    assert_eq!(apply_in(&task, task.scratch.path(), &[&patch], true), "not_a_repository");
    assert_eq!(apply_in(&task, &clone, &[&patch], true), "missing_base");
    assert_eq!(apply_in(&task, &clone.join("src"), &[&patch], false), "applied");
    git(&clone, &["fetch"]);
    assert_eq!(apply_in(&task, &clone, &[&patch], true), "already_applied");
}

#[test]
fn a_follow_up_gives_the_same_files_whether_or_not_the_earlier_patch_was_applied() {
    for (has_base, applies_first) in [(true, true), (true, false), (false, true), (false, false)] {
        let (task, clone) = task_and_clone();
        task.writes("src/a", file(with_lines(&[(1, "kept"), (4, "first")])));
        ["b", "dropped", "new"].iter().for_each(|path| task.writes(path, file("first\n")));
        let first = task.patch();
        task.writes("src/a", file(with_lines(&[(1, "kept"), (4, "second")])));
        task.writes("b", file("b\n"));
        task.writes("new", file("second\n"));
        task.deletes("dropped");
        let [first, second] = [first, task.patch()]
            .map(|patch| Patch { base: patch.base.clone().filter(|_| has_base), ..patch });
        if applies_first {
            assert_eq!(apply_in(&task, &clone, &[&first], true), "applied");
        }
        for outcome in ["applied", "already_applied"] {
            assert_eq!(apply_in(&task, &clone, &[&second, &first], true), outcome);
            assert_eq!(tree(&clone), tree(&task.work), "{has_base}, {applies_first}");
        }
    }
}

#[test]
fn a_forged_patch_writes_nothing_outside_or_in_git() {
    let (task, clone) = task_and_clone();
    put(&clone, "out", &link("../folder"));
    let base = task.survey().base;
    let state = || (tree(task.scratch.path()), tree(&clone.join(".git")));
    let (before, elsewhere) = (state(), TempDir::new().unwrap());
    let forged = elsewhere.path().join("patch");
    for (path, mode) in [
        ("../escaped", Mode::Plain),
        (".git/hooks/pre-commit", Mode::Executable),
        ("out/escaped", Mode::Plain),
        ("out/b", Mode::Plain),
        ("link", Mode::Link),
    ] {
        let mut writer = PatchWriter::new();
        let blob = Blob { mode, bytes: b"../folder".into() };
        writer.add(&TreePath(path.into()), None, Some(&blob)).unwrap();
        fs::write(&forged, &writer.bytes).unwrap();
        let sha256 = Digest::of(&writer.bytes);
        let mut patch =
            ReceivedPatch { file: &forged, sha256, base: base.as_deref(), earlier: vec![] };
        let outcome = patch.apply(&clone, true, elsewhere.path());
        assert!(matches!(outcome, Err(_) | Ok(ApplyOutcome::Conflict { .. })), "{path}");
        assert_eq!(state(), before, "{path}");
        patch.sha256 = Digest::of(b"the receipt's");
        assert_fails(patch.apply(&clone, true, elsewhere.path()), "has changed");
    }
}
