//! A task's store between its turns, and after an upgrade.

use super::*;

#[test]
fn a_shrunk_copy_keeps_only_the_tasks_work_and_is_restored() {
    let task = Task::in_repository(&[
        (".gitignore", file("*.log\n")),
        ("AGENTS.md", file("at the base")),
        ("CLAUDE.md", link("AGENTS.md")),
        ("gone", file("x")),
        ("same/a", program("x")),
    ]);
    task.begin();
    commit(&task.work, "The agent's", &[("AGENTS.md", file("edited"))]);
    task.deletes("gone");
    task.writes("notes.log", file("ignored"));
    let (left, first) = (tree(&task.work), task.patch());
    task.writes("node_modules/x", file("installed"));
    task.worktree.checkout_for_tests(Some(&first)).unwrap();

    (0..2).for_each(|_| task.worktree.shrink().unwrap());
    assert_eq!(paths(&task.work), ["AGENTS.md", "notes.log"]);
    assert!(!paths(&task.work.join(".git")).iter().any(|path| path.ends_with(".pack")));
    let included = task.worktree.with_files(|| task.worktree.include(&first, "notes.log"));
    assert_eq!(included.unwrap().patch.unwrap().files, 3);
    assert_eq!(paths(&task.work), ["AGENTS.md", "notes.log"]);

    commit(&task.folder, "Meanwhile", &[("same/a", file("the person's"))]);
    task.begin();
    assert_eq!(tree(&task.work), left);
    assert_eq!(git(&task.work, &["log", "--format=%s"]), "The agent's\nStart\n");
    assert_eq!(task.worktree.file_at_base("CLAUDE.md".as_ref()).unwrap(), b"at the base");
    task.writes("more", file("x"));
    assert_eq!(task.patch().files, 3);
    assert!(!task.shown(&first).contains("more"));

    task.worktree.shrink().unwrap();
    remove(&task.folder.join(".git")).unwrap();
    task.begin();
    assert!(task.patch().files == 3 && !task.work.join(".git").exists());
}

#[test]
fn a_store_of_format_1_gives_its_patch_and_can_be_continued() {
    let task = Task::new(true, &[("greeting.txt", file("Hello\n"))]);
    let fixture = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../../tests/fixtures/format-1/home/runs/d5d41ec28464fe0bb898/task");
    tree(&fixture).iter().for_each(|(path, item)| put(&task.worktree.store, path, item));
    let first = task.patch();
    assert_eq!(task.shown(&first), read(&fixture, "changes.patch"));
    remove(&task.worktree.file_of(&first)).unwrap();

    task.worktree.shrink().unwrap();
    task.begin();
    task.writes("more", file("x"));
    assert_eq!(task.patch().files, 2);
    task.apply(&first);
    assert_eq!(tree(&task.folder), [("greeting.txt".into(), file("Bonjour\n"))].into());
}
