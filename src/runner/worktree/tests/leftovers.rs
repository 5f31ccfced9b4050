//! What a run can leave behind to stall or exhaust the node.

use cap_fs_ext::DirExt;
use drawbridge_model::limits::*;

use super::*;
use crate::worktree::disk;
use crate::worktree::path::TreePath;

#[test]
fn pipes_are_left_out_and_never_waited_for() {
    let task = Task::in_copy(&[("was-a-file", file(""))]);
    task.deletes("was-a-file");
    put_pipe(&task.work.join("was-a-file"));
    put_pipe(&task.work.join(".gitignore"));
    task.assert_left_out(&[(".gitignore", "not a file"), ("was-a-file", "not a file")]);
}

/// As when a file is swapped after it was listed.
#[test]
fn neither_a_pipe_nor_a_link_opens_as_a_file() {
    let task =
        Task::in_copy(&[("sub/a", file("a")), ("to-file", link("sub/a")), ("to-sub", link("sub"))]);
    put_pipe(&task.work.join("pipe"));
    let root = disk::open_root(&task.work).unwrap();
    let opens = |path: &str| disk::open_file(&root, &TreePath(path.into())).is_ok();
    assert_eq!(["sub/a", "pipe", "to-file", "to-sub/a"].map(opens), [true, false, false, false]);
}

#[test]
fn a_huge_file_is_listed_unread_and_left_out() {
    let task = Task::in_copy(&[("grown", file("a"))]);
    put_sparse(&task.work.join("grown"), 1 << 40);
    put_sparse(&task.work.join("huge"), MAX_HASHED_BYTES + 1);
    task.assert_left_out(&[("grown", "too large"), ("huge", "too large")]);
    assert_eq!(
        listed(&task.survey()),
        [
            ("fine", FileChange::Added, hash("fine\n")),
            ("grown", FileChange::Modified, None),
            ("huge", FileChange::Added, None),
        ]
    );
}

#[test]
fn what_would_replace_something_left_out_is_left_out_too() {
    let task = Task::new(true, &[("folder", Item::Folder)]);
    put_sparse(&task.folder.join("large"), MAX_PATCH_BYTES + 1);
    put_sparse(&task.folder.join("folder/large"), MAX_PATCH_BYTES + 1);
    task.begin();
    task.writes("large/new", file(""));
    task.writes("folder", file(""));
    task.assert_left_out(&[
        ("large", "too large"),
        ("large/new", "takes the place"),
        ("folder/large", "too large"),
        ("folder", "takes the place"),
    ]);
}

#[test]
fn a_very_deep_tree_is_left_out_and_can_be_removed() {
    let task = Task::in_copy(&[]);
    let mut folder = disk::open_root(&task.work).unwrap();
    for _ in 0..5000 {
        folder.create_dir("d").unwrap();
        folder = folder.open_dir_nofollow("d").unwrap();
    }
    folder.write("file", "x").unwrap();
    drop(folder);
    task.assert_left_out(&[(&["d"; MAX_DEPTH + 1].join("/"), "too deep")]);
    remove(&task.worktree.store).unwrap();
    assert!(!task.worktree.store.exists());
}

#[test]
fn what_the_run_made_unreadable_is_not_treated_as_deleted_and_can_be_removed() {
    let _unprivileged = Unprivileged::new();
    let task =
        Task::in_copy(&[("folder/a", file("a")), ("file", file("a")), ("read-only/a", file("a"))]);
    for (path, mode) in [("folder", 0), ("file", 0), ("read-only", 0o500)] {
        chmod(&task.work.join(path), mode);
    }
    assert_eq!(
        listed(&task.survey()),
        [("file", FileChange::Modified, None), ("folder", FileChange::Modified, None)]
    );
    task.assert_left_out(&[("file", "cannot be read"), ("folder", "cannot be read")]);
    chmod(&task.work, 0);
    assert!(task.worktree.survey().is_err());
    remove(&task.worktree.store).unwrap();
    assert!(!task.worktree.store.exists());
}

#[test]
fn a_link_in_the_copys_place_is_not_followed() {
    let task = Task::in_copy(&[("a", file("a"))]);
    put(&task.worktree.store, "work", &link("base"));
    assert_does_not_begin(&task.worktree, RunFault::NoFolder, "no longer a folder");
    assert_fails(task.worktree.survey(), "no longer a folder");
}

#[test]
fn removal_follows_no_link() {
    let task = Task::in_copy(&[("a", file("a"))]);
    task.writes("out", link(&task.folder));
    put(task.scratch.path(), "alias", &link("folder"));
    remove(&task.worktree.store).unwrap();
    remove(&task.scratch.path().join("alias")).unwrap();
    assert_eq!(paths(task.scratch.path()), ["folder/a"]);
}

#[test]
fn too_many_changes_give_no_patch_and_a_short_list() {
    let task = Task::in_copy(&[]);
    fill(&task.work, MAX_PATCH_FILES + 1, 1);
    let changes = task.assert_no_patch("the limit for a patch");
    assert_eq!(changes.files.len(), MAX_CHANGED_FILES);
    assert_eq!(changes.files_left_out, MAX_PATCH_FILES + 1 - MAX_CHANGED_FILES);
}

#[test]
fn too_many_entries_stop_the_survey() {
    let task = Task::in_copy(&[]);
    fill(&task.work, MAX_ENTRIES + 1, 1);
    assert_fails(task.worktree.survey(), "has more than");
}

#[test]
fn too_many_bytes_of_paths_stop_the_survey() {
    let task = Task::in_copy(&[]);
    let folder = task.work.join(vec!["n".repeat(200); 3].join("/"));
    fs::create_dir_all(&folder).unwrap();
    fill(&folder, MAX_PATHS_BYTES / 850 + 1, 250);
    assert_fails(task.worktree.survey(), "too long in total");
}

#[test]
fn too_many_bytes_or_lines_give_no_patch() {
    let half = |unit: &str, limit: usize| unit.repeat(limit / 2 + 1);
    for text in [half("x", MAX_PATCH_BYTES as usize), half("\n", MAX_PATCH_LINES)] {
        let task = Task::in_copy(&[]);
        task.writes("a", file(&text));
        task.writes("b", file(&text));
        task.assert_no_patch("The changes are too large");
    }
    let task = Task::in_copy(&[]);
    task.writes("a", file("\n".repeat(MAX_PATCH_LINES + 1)));
    task.assert_no_patch("a is too large");
}

#[test]
fn small_changes_to_too_much_content_give_no_patch() {
    let task = Task::new(true, &[]);
    let names = || (0..=MAX_PATCHED_BYTES / (2 * MAX_PATCH_BYTES)).map(|name| name.to_string());
    names().for_each(|name| put_sparse(&task.folder.join(name), MAX_PATCH_BYTES));
    task.begin();
    names().for_each(|name| chmod(&task.work.join(name), 0o755));
    task.assert_no_patch("The changed files are too large");
}

/// Fills the folder with hard links, which are the cheapest entries to create.
fn fill(folder: &Path, entries: usize, name_bytes: usize) {
    const NAMES_PER_FILE: usize = 10_000;
    let folder = disk::open_root(folder).unwrap();
    let name = |index: usize| format!("{index:0name_bytes$}");
    for index in 0..entries {
        match index % NAMES_PER_FILE {
            0 => folder.write(name(index), "").unwrap(),
            since => folder.hard_link(name(index - since), &folder, name(index)).unwrap(),
        }
    }
}
