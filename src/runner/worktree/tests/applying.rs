//! Applying a patch to a folder that has changed since the copy, and forged patches.

use drawbridge_model::limits::{MAX_PATCH_BYTES, MAX_PATCHED_BYTES};

use super::reviewing::GIT_SPELLINGS;
use super::*;
use crate::worktree::disk::{Blob, Mode};
use crate::worktree::journal::Journal;
use crate::worktree::patch::{PatchWriter, binary};
use crate::worktree::path::TreePath;
use crate::worktree::transaction::{FileUpdate, Transaction, create_staging_folder, execute};
use crate::worktree::{disk, journal};

#[test]
fn a_patch_with_another_hash_is_neither_shown_nor_applied() {
    let task = Task::in_copy(&[]);
    task.writes("a", file("approved\n"));
    let approved = task.patch();
    let swapped = task.shown(&approved).replace("approved", "swapped");
    fs::write(task.patch_file(), swapped).unwrap();
    task.assert_not_applied(&approved.sha256, "has changed since");
    assert_fails(read_patch(&task.patch_file(), &approved.sha256), "has changed since");
}

#[test]
fn the_patch_is_applied_and_not_the_copy() {
    let task = Task::in_copy(&[]);
    task.writes("a", file("approved\n"));
    let patch = task.patch();
    task.writes("a", file("later\n"));
    task.apply(&patch);
    assert_eq!(tree(&task.folder), [("a".into(), file("approved\n"))].into());
}

#[test]
fn the_persons_edits_elsewhere_are_kept() {
    let by_task = |text: &str| text.replace("line 10\n", "ten\n").replace("line 30\n", "");
    let original = numbered(0..40);
    let task = Task::in_copy(&[("a", file(&original))]);
    task.writes("a", file(by_task(&original)));
    let patch = task.patch();
    let edited = format!("first\n{}last\n", original.replace("line 20\n", ""));
    put(&task.folder, "a", &program(&edited));
    put(&task.folder, "b", &file("new"));
    task.apply(&patch);
    assert_eq!(
        tree(&task.folder),
        [("a".into(), program(by_task(&edited))), ("b".into(), file("new"))].into()
    );
}

#[test]
fn a_conflict_changes_nothing() {
    let text = numbered(0..20);
    let (old, new) = (Some(file(&text)), Some(file(text.replace("line 10", "ten"))));
    let edited = "edited where the task changed it";
    // What was copied, what the task made of it, and what the person did.
    let cases = [
        (old.clone(), new.clone(), Some(file(text.replace("line 10", "mine"))), edited),
        (old.clone(), new.clone(), Some(file(format!("moved\n{text}{text}"))), edited),
        (old.clone(), new.clone(), new.clone(), edited),
        (
            old.clone(),
            Some(file(format!("{text}end\n"))),
            Some(file(format!("{text}mine\n"))),
            edited,
        ),
        (
            old.clone(),
            Some(file(format!("top\n{text}"))),
            Some(file(format!("mine\n{text}"))),
            edited,
        ),
        (old.clone(), None, Some(file(format!("{text}mine\n"))), edited),
        (Some(file("")), None, Some(file("mine")), edited),
        (Some(file("\0a")), Some(file("\0b")), Some(file("\0c")), edited),
        (Some(link("x")), Some(link("y")), Some(link("z")), edited),
        (Some(file("x")), Some(file("y")), Some(link("x")), "changed places"),
        (old.clone(), new.clone(), None, "it is gone"),
        (old, new.clone(), Some(Item::Folder), "no longer a file"),
        (None, new.clone(), Some(file("mine")), "exists already"),
        (None, new, Some(link("nowhere")), "exists already"),
    ];
    for (copied, by_task, by_person, why) in cases {
        let set = |top: &Path, item: Option<Item>| match item {
            Some(item) => put(top, "z", &item),
            None => remove(&top.join("z")).unwrap(),
        };
        let task = Task::new(true, &[("a", file("a\n"))]);
        set(&task.folder, copied);
        task.begin();
        task.writes("a", file("b\n"));
        set(&task.work, by_task);
        set(&task.folder, by_person);
        task.assert_not_applied(&task.patch().sha256, why);
    }
}

#[test]
fn a_failure_at_the_last_step_undoes_every_kind_of_step() {
    let _unprivileged = Unprivileged::new();
    let task = Task::in_copy(&[
        ("edited", file("a\n")),
        ("file", file("a\n")),
        ("folder/deep/a", file("a\n")),
        ("gone/a", file("a\n")),
        ("z/kept", file("a\n")),
    ]);
    for path in ["edited", "file/a", "folder", "new/deep/a", "z/last"] {
        task.writes(path, file("b\n"));
    }
    task.deletes("gone");
    let patch = task.patch();
    chmod(&task.folder.join("z"), 0o500);
    task.assert_not_applied(&patch.sha256, "z/last cannot be written");
    chmod(&task.folder.join("z"), 0o700);
    task.apply(&patch);
    assert_eq!(tree(&task.folder), tree(&task.work));
}

#[test]
fn a_folder_with_ignored_files_is_not_replaced() {
    let task = Task::in_copy(&[
        (".gitignore", file(".env\n")),
        ("a/b", file("")),
        ("a/c/.env", file("key")),
    ]);
    task.writes("a", file("now a file"));
    task.assert_not_applied(&task.patch().sha256, "exists already");
}

#[test]
fn nothing_is_written_through_a_link_that_the_person_made() {
    for (path, why) in [("sub/old", "behind a link"), ("sub/new", "not a folder")] {
        for target in ["../outside", "inside", ".git"] {
            let task = Task::in_copy(&[("sub/old", file("a\n"))]);
            task.writes(path, file("b\n"));
            put(&task.folder.join(target), "old", &file("a\n"));
            put(&task.folder, "sub", &link(target));
            task.assert_not_applied(&task.patch().sha256, why);
        }
    }
}

#[test]
fn a_link_that_escapes_only_in_the_real_folder_is_refused() {
    let task = Task::in_copy(&[(".gitignore", file("cache\n")), ("cache", link("../outside"))]);
    task.writes("a", link("cache/key"));
    task.assert_not_applied(&task.patch().sha256, "out of the folder");
}

#[test]
fn an_edit_while_the_patch_is_applied_is_not_lost() {
    let task = Task::new(true, &[("a", file("saved just now"))]);
    let step = FileUpdate { old: Some(blob(Mode::Plain, "as planned")), new: None };
    let plan = [(TreePath("a".into()), step)].into();
    let (root, journal) =
        (disk::open_root(&task.folder).unwrap(), task.scratch.path().join("journal"));
    assert_fails(execute(&task.folder, &root, &plan, &journal), "edited just now");
    assert_eq!(tree(&task.folder), [("a".into(), file("saved just now"))].into());
}

#[test]
fn an_interrupted_patch_is_undone_except_for_later_edits() {
    for is_edited in [false, true] {
        let task = Task::in_copy(&[("a", file("a\n")), ("b/c", file("c\n")), ("d", file("d\n"))]);
        for path in ["a", "b", "d/e", "new/f", "z"] {
            task.writes(path, file("new\n"));
        }
        let patch = task.patch();
        // The last file stops the transaction, and nothing tidies up, as if the node had died there.
        put(&task.folder, "z", &file("new\n"));
        let before = tree(&task.folder);
        let root = disk::open_root(&task.folder).unwrap();
        let plan =
            apply::plan(&root, &fs::read(task.patch_file()).unwrap(), &Default::default()).unwrap();
        let journal = Journal::new(&task.folder, &root, &plan);
        disk::save(&task.worktree.store.join(journal::FILE), &journal).unwrap();
        assert_fails(Transaction { root: &root, journal: &journal }.run(&plan), "exists already");
        assert_eq!(fs::read(task.folder.join("a")).unwrap(), b"new\n");

        if is_edited {
            put(&task.folder, "a", &file("edited\n"));
            assert_fails(journal::recover(&task.worktree.store), "earlier files are in");
            assert_eq!(fs::read(task.folder.join("a")).unwrap(), b"edited\n");
            assert_eq!(fs::read(task.folder.join(&journal.stage).join("old/a")).unwrap(), b"a\n");
        } else {
            let again = task.apply_file(&patch.sha256);
            assert_fails(again, "conflicts with z");
            assert_eq!(tree(&task.folder), before);
        }
    }
}

#[test]
fn permissions_are_kept_except_for_the_executable_bit() {
    let cases =
        [("a", 0o600, 0o666, 0o600), ("b", 0o640, 0o4777, 0o750), ("c", 0o777, 0o644, 0o666)];
    let task = Task::new(true, &cases.map(|(path, ..)| (path, file("a\n"))));
    cases.iter().for_each(|&(path, before, ..)| chmod(&task.folder.join(path), before));
    task.begin();
    for (path, _, by_task, _) in cases {
        task.writes(path, file("b\n"));
        chmod(&task.work.join(path), by_task);
    }
    task.apply(&task.patch());
    assert_eq!(
        cases.map(|(path, ..)| mode(&task.folder.join(path))),
        cases.map(|(.., after)| after)
    );
}

#[test]
fn files_pass_through_a_private_folder() {
    let task = Task::new(true, &[]);
    create_staging_folder(&disk::open_root(&task.folder).unwrap(), "stage").unwrap();
    assert_eq!(mode(&task.folder.join("stage")), 0o700);
}

#[test]
fn no_file_is_staged_through_a_link() {
    let task = Task::new(true, &[("sub", Item::Folder), ("to-sub", link("sub"))]);
    let root = disk::open_root(&task.folder).unwrap();
    let creates = |path: &str| disk::create_file(&root, &TreePath(path.into()), 0o600).is_ok();
    assert_eq!(["sub/a", "to-sub/b"].map(creates), [true, false]);
}

#[test]
fn a_forged_patch_cannot_reach_git_or_leave_the_folder() {
    let task = Task::in_copy(&[]);
    for name in GIT_SPELLINGS {
        for path in [format!("{name}/hooks/pre-commit"), format!("sub/{name}")] {
            assert_forgery_refused(
                &task,
                &creating(&[(&path, Mode::Plain, "x")]),
                "git's own data",
            );
        }
    }
    let absolute = task.scratch.path().join("x");
    for path in ["../x", "a/../../x", "a//b", "./a", "a\0", absolute.to_str().unwrap()] {
        assert_forgery_refused(&task, &creating(&[(path, Mode::Plain, "x")]), "stay inside");
    }
    for path in ["d/".repeat(64) + "x", "n".repeat(1025)] {
        assert_forgery_refused(
            &task,
            &creating(&[(&path, Mode::Plain, "x")]),
            "too long or too deep",
        );
    }
    for (target, why) in
        [("..", "out of the folder"), ("", "out of the folder"), (".git", "git's own")]
    {
        assert_forgery_refused(&task, &creating(&[("a", Mode::Link, target)]), why);
    }
}

#[test]
fn a_forged_patch_cannot_write_through_its_own_links() {
    let patch = creating(&[
        ("a", Mode::Link, "."),
        ("a/a/b", Mode::Link, "../.."),
        ("b/x", Mode::Plain, "x"),
    ]);
    assert_forgery_refused(&Task::in_copy(&[]), &patch, "Nothing was changed");
}

#[test]
fn what_drawbridge_never_writes_is_refused() {
    let task = Task::in_copy(&[("a", file("a\n"))]);
    let mut packed = Vec::new();
    binary::encode(&[0; 100], &mut packed);
    let packed = String::from_utf8(packed).unwrap();
    let mut nothing = Vec::new();
    binary::encode(&[], &mut nothing);
    let binary = |forward: &str| {
        let reverse = str::from_utf8(&nothing).unwrap();
        format!("diff --git a/b b/b\nnew file mode 100644\nGIT binary patch\n{forward}{reverse}")
    };
    let mut bomb = Vec::new();
    binary::encode(&vec![0; MAX_PATCH_BYTES as usize + 1], &mut bomb);
    for patch in [
        "",
        "diff --git a/a b/b\nrename from a\nrename to b\n",
        "diff --git a/a b/b\n--- a/a\n+++ b/b\n@@ -1 +1 @@\n-a\n+b\n",
        "diff --git a/a b/a\n--- a/a\n+++ b/a\n@@ -1,2 +1,2 @@\n-a\n",
        "diff --git a/b b/b\nnew file mode 160000\n",
        "diff --git a/a b/a\nBinary files a/a and b/a differ\n",
        &"diff --git a/b b/b\nnew file mode 100644\n".repeat(2),
        &binary(&packed.replace("literal 100", "literal 99")),
        &binary(&packed.replace("literal", "delta")),
        &binary("literal 100\nA00000\n\n"),
        &binary(str::from_utf8(&bomb).unwrap()),
    ] {
        assert_forgery_refused(&task, patch.as_bytes(), "not a patch that Drawbridge wrote");
    }
}

#[test]
fn files_that_have_grown_too_large_are_not_read() {
    let names: Vec<_> =
        (0..=MAX_PATCHED_BYTES / MAX_PATCH_BYTES).map(|number| number.to_string()).collect();
    let task = Task::in_copy(&names.iter().map(|name| (&**name, file(""))).collect::<Vec<_>>());
    names.iter().for_each(|name| task.writes(name, program("")));
    let patch = task.patch();
    let fails = |why| assert_fails(task.apply_file(&patch.sha256), why);
    names.iter().for_each(|name| put_sparse(&task.folder.join(name), MAX_PATCH_BYTES));
    fails("the files are too large");
    put_sparse(&task.folder.join("0"), MAX_PATCH_BYTES + 1);
    fails("grown too large");
}

fn blob(mode: Mode, content: &str) -> Blob {
    Blob { mode, bytes: content.into() }
}

fn creating(files: &[(&str, Mode, &str)]) -> Vec<u8> {
    let mut writer = PatchWriter::new();
    for &(path, mode, content) in files {
        writer.add(&TreePath(path.into()), None, Some(&blob(mode, content))).unwrap();
    }
    writer.bytes
}

#[track_caller]
fn assert_forgery_refused(task: &Task, patch: &[u8], why: &str) {
    fs::write(task.patch_file(), patch).unwrap();
    task.assert_not_applied(&Digest::of(patch), why);
}
