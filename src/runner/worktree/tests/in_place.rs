//! What is listed for a task that works in the wake folder itself.

use std::os::unix::fs::{FileExt, MetadataExt};

use drawbridge_model::limits::MAX_HASHED_BYTES;

use super::*;
use crate::worktree::disk;

fn in_place(items: &[(&str, Item)]) -> Task {
    let task = Task::new(false, items);
    task.begin();
    task
}

#[test]
fn changes_are_listed_and_there_is_no_patch() {
    let task = in_place(&[
        ("edited", file("a")),
        ("gone", file("a")),
        ("mode", file("a")),
        ("same", file("a")),
    ]);
    assert_eq!(task.work, task.folder);
    fs::write(task.work.join("edited"), "b").unwrap();
    task.deletes("gone");
    chmod(&task.work.join("mode"), 0o755);
    task.writes("new/é", link("../same"));
    put_pipe(&task.work.join("pipe"));
    let changes = task.survey();
    assert_eq!(
        listed(&changes),
        [
            ("edited", FileChange::Modified, hash("b")),
            ("gone", FileChange::Deleted, None),
            ("mode", FileChange::Modified, hash("a")),
            ("new/é", FileChange::Added, hash("../same")),
            ("pipe", FileChange::Added, None),
        ]
    );
    assert!(changes.patch.is_none() && changes.no_patch.is_none());
    assert_eq!(task.survey().files, changes.files);
}

#[test]
fn what_the_person_does_between_turns_is_not_the_tasks() {
    let task = in_place(&[("theirs", file("a"))]);
    task.writes("first", file("1"));
    task.worktree.end_turn().unwrap();
    put(&task.folder, "theirs", &file("edited"));
    put(&task.folder, "first", &file("edited"));
    task.begin();
    task.writes("second", file("2"));
    task.worktree.end_turn().unwrap();
    put(&task.folder, "afterwards", &file(""));
    let expected =
        [("first", FileChange::Added, hash("1")), ("second", FileChange::Added, hash("2"))];
    assert_eq!(listed(&task.survey()), expected);
}

#[test]
fn turns_add_up_even_if_one_was_never_ended() {
    let task = in_place(&[("restored", file("a")), ("dropped", file("a"))]);
    task.deletes("restored");
    ["dropped", "passing", "new"].iter().for_each(|path| task.writes(path, file("1")));
    task.begin();
    ["dropped", "passing"].iter().for_each(|path| task.deletes(path));
    ["restored", "new"].iter().for_each(|path| task.writes(path, file("2")));
    assert_eq!(
        listed(&task.survey()),
        [
            ("dropped", FileChange::Deleted, None),
            ("new", FileChange::Added, hash("2")),
            ("restored", FileChange::Modified, hash("2")),
        ]
    );
}

#[test]
fn ignored_files_and_gits_programs_are_listed_but_not_ignored_folders() {
    let task = in_place(&[(".gitignore", file(".env\ntarget/\n"))]);
    for path in [".env", ".git/config", ".git/hooks/pre-commit", ".git/objects/a", "target/out"] {
        task.writes(path, file("x"));
    }
    let expected = [".env", ".git/config", ".git/hooks/pre-commit"];
    assert_eq!(listed(&task.survey()), expected.map(|path| (path, FileChange::Added, hash("x"))));
}

#[test]
fn a_rule_from_one_turn_hides_nothing_in_the_next() {
    let task = in_place(&[]);
    task.writes(".gitignore", file("hidden/\n"));
    task.begin();
    task.writes("hidden/a", file("x"));
    assert_eq!(listed(&task.survey())[1..], [("hidden/a", FileChange::Added, hash("x"))]);
}

#[test]
fn an_edit_within_one_tick_of_the_clock_is_seen() {
    let task = in_place(&[("a", file("a"))]);
    let change_log_file = task.worktree.store.join("ledger.json");
    let load = || disk::load::<serde_json::Value>(&change_log_file).unwrap().unwrap();
    let mut change_log = load();
    fs::write(task.work.join("a"), "b").unwrap();
    // On a coarse clock, the snapshot has the same stamps as one taken after the edit.
    task.begin();
    change_log["snapshot"]["listing"] = load()["snapshot"]["listing"].take();
    disk::save(&change_log_file, &change_log).unwrap();
    assert_eq!(listed(&task.survey()), [("a", FileChange::Modified, hash("b"))]);
}

#[test]
fn an_unreadable_folder_is_neither_new_nor_emptied() {
    let _unprivileged = Unprivileged::new();
    let task = in_place(&[("folder/a", file("a"))]);
    chmod(&task.work.join("folder"), 0);
    assert_eq!(listed(&task.survey()), [("folder", FileChange::Modified, None)]);
    remove(&task.folder).unwrap();
}

#[test]
fn a_folder_that_is_gone_is_an_error_and_not_an_empty_list() {
    let task = in_place(&[("a", file("a"))]);
    remove(&task.folder).unwrap();
    assert_fails(task.worktree.end_turn(), "cannot be listed");
    assert_fails(task.worktree.survey(), "cannot be listed");
}

/// The snapshot has no hash of these files, as it has none of old ones.
#[test]
fn an_edit_with_the_old_size_and_time_is_seen_without_a_hash() {
    let task = Task::new(false, &[]);
    ["edited", "same"]
        .iter()
        .for_each(|name| put_sparse(&task.work.join(name), MAX_HASHED_BYTES + 1));
    task.begin();
    let file = fs::File::options().write(true).open(task.work.join("edited")).unwrap();
    let before = file.metadata().unwrap();
    let change_time = |metadata: &fs::Metadata| (metadata.ctime(), metadata.ctime_nsec());
    while change_time(&file.metadata().unwrap()) == change_time(&before) {
        file.write_all_at(b"x", 0).unwrap();
        file.set_modified(before.modified().unwrap()).unwrap();
    }
    assert_eq!(listed(&task.survey()), [("edited", FileChange::Modified, None)]);
}
