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
    let task = Task::new(true, &[("a", file("old\n")), ("b", link("a"))]);
    let store = &task.worktree.store;
    for copy in ["base", "work"] {
        put(store, format!("{copy}/a"), &file("old\n"));
        put(store, format!("{copy}/b"), &link("a"));
    }
    let scope = r#"{"rules":{"":"*.log"},"rule_bytes":5,"tracked":["a"],"withheld":{}}"#;
    put(store, "scope.json", &file(scope));
    task.writes("a", file("new\n"));
    task.writes("x.log", file(""));
    let patch = task.patch();
    assert_eq!((patch.files, patch.ignored.len(), &patch.base), (1, 1, &None));
    fs::rename(task.worktree.file_of(&patch), store.join("changes.patch")).unwrap();

    task.worktree.shrink().unwrap();
    task.begin();
    assert_eq!(paths(&task.work), ["a", "b", "x.log"]);
    task.apply(&patch);
    assert_eq!(read(&task.folder, "a"), "new\n");
}
