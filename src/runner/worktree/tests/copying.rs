//! What a task's own copy holds.

use drawbridge_model::limits::{MAX_COPY_BYTES, MAX_IGNORE_BYTES, MAX_IGNORE_FILE_BYTES};

use super::*;

#[test]
fn the_copy_holds_what_git_lists_whatever_the_format_of_the_index() {
    for (hashes, version) in
        [("sha1", "2"), ("sha1", "3"), ("sha1", "4"), ("sha256", "2"), ("sha256", "4")]
    {
        let task = Task::new(
            true,
            &[
                (".gitignore", file("\u{feff}.env\r\n*.log\n/build/\n{{name}}/key\n*.{a,b}\n")),
                ("src/.gitignore", file("!kept.log\n")),
                (".git/info/exclude", file("!*\nmine\n")),
            ],
        );
        let long = format!("build/{}", "n".repeat(200));
        let others = [
            ".env",
            "mine",
            "a.log",
            "src/kept.log",
            "src/build/x",
            "build/out",
            "{{name}}/key",
            "x.a",
            "x.{a,b}",
        ];
        for path in others.iter().chain(&[&long, "build/pinned", "pinned.log", "later.log"]) {
            put(&task.folder, path, &file("x"));
        }
        git(&task.folder, &["init", "--object-format", hashes]);
        git(&task.folder, &["add", "--force", &long, "build/pinned", "pinned.log"]);
        if version != "2" {
            // Gives an entry the extended flags.
            git(&task.folder, &["add", "--force", "--intent-to-add", "later.log"]);
        }
        git(&task.folder, &["update-index", "--index-version", version]);
        task.begin();

        let listed = git(&task.folder, &["ls-files", "--cached", "--others", "--exclude-standard"]);
        let mut listed: Vec<_> = listed.lines().collect();
        listed.sort_by_key(|&path| Path::new(path));
        assert_eq!(paths(&task.work), listed, "{hashes}, version {version}");
        assert!(task.survey().files.is_empty());
    }
}

#[test]
fn a_linked_working_tree_is_copied_without_its_pointer() {
    let mut task = Task::new(true, &[("pinned", file("x")), (".git/info/exclude", file("*\n"))]);
    git(&task.folder, &["init"]);
    git(&task.folder, &["add", "--force", "pinned"]);
    git(&task.folder, &["commit", "--message", "Start"]);
    git(&task.folder, &["worktree", "add", "../linked"]);
    task.worktree.folder = task.scratch.path().join("linked");
    put(&task.worktree.folder, "ignored", &file("x"));
    std::fs::create_dir(task.scratch.path().join(".git")).unwrap();
    task.begin();
    assert_eq!(paths(&task.work), ["pinned"]);
    assert!(task.work.join(".git").is_dir());
}

#[test]
fn split_and_sparse_indexes_are_read() {
    for setup in [
        &["update-index", "--split-index"][..],
        &["sparse-checkout", "set", "--cone", "--sparse-index"],
    ] {
        let mut task = Task::new(
            true,
            &[(".gitignore", file("pinned\n")), ("pinned", file("x")), ("sub/a", file("x"))],
        );
        git(&task.folder, &["init"]);
        git(&task.folder, &["add", "--force", "."]);
        git(&task.folder, &["commit", "--message", "Start"]);
        git(&task.folder, setup);
        put(&task.folder, "later/pinned", &file("x"));
        git(&task.folder, &["add", "--force", "--sparse", "later"]);
        task.worktree.include_uncommitted = true;
        task.begin();
        assert_eq!(paths(&task.work)[..3], [".gitignore", "later/pinned", "pinned"], "{setup:?}");
    }
}

/// An earlier task that worked in place can have written any of these files.
#[test]
fn git_lists_tracked_files_without_reading_the_repositorys_configuration() {
    let task = Task::new(true, &[(".gitignore", file("pinned\n")), ("pinned", file("x"))]);
    git(&task.folder, &["init"]);
    git(&task.folder, &["add", "--force", "pinned"]);
    git(&task.folder, &["config", "extensions.worktreeConfig", "true"]);
    // Git refuses to run if it reads one of these.
    for config in [".git/config", ".git/config.worktree"] {
        put(&task.folder, config, &file("[broken"));
    }
    task.begin();
    assert_eq!(paths(&task.work), [".gitignore", "pinned"]);
}

#[test]
fn a_damaged_index_leaves_the_ignore_rules_to_decide() {
    let task = Task::new(true, &[(".gitignore", file("pinned\n")), ("pinned", file("x"))]);
    git(&task.folder, &["init"]);
    git(&task.folder, &["add", "--force", "pinned"]);
    let index = fs::read(task.folder.join(".git/index")).unwrap();
    let endless = [&index[..8], &[0xff; 4], &index[12..]].concat();
    for damaged in [&index[..3], &index[..12], &index[..73], &index[..78], &endless] {
        put(&task.folder, ".git/index", &file(damaged));
        remove(&task.worktree.store).unwrap();
        task.begin();
        assert_eq!(paths(&task.work), [".gitignore"]);
    }
}

#[test]
fn the_copy_shares_nothing_with_the_folder() {
    let task =
        Task::in_copy(&[("a", file("a")), ("inner/.git/config", file("")), ("inner/b", file("b"))]);
    assert!(!task.work.join(".git").exists() && !task.work.join("inner/.git").exists());
    assert_eq!(mode(&task.worktree.store), 0o700);
    fs::write(task.work.join("a"), "b").unwrap();
    assert_eq!(fs::read(task.folder.join("a")).unwrap(), b"a");
    assert_eq!(listed(&task.survey()), [("a", FileChange::Modified, hash("b"))]);
}

#[test]
fn links_are_copied_as_links_and_pipes_not_at_all() {
    let task =
        Task::new(true, &[("out", link("../private")), (".gitignore", link("../private/rules"))]);
    put(task.scratch.path(), "private/rules", &file("*\n"));
    put_pipe(&task.folder.join("pipe"));
    task.begin();
    assert_eq!(tree(&task.work), tree(&task.folder));
    assert!(!task.work.join("pipe").exists());
    assert!(task.survey().files.is_empty());
}

#[test]
fn unreadable_files_are_skipped() {
    let _unprivileged = Unprivileged::new();
    let task = Task::new(true, &[("a", file("a")), ("closed", file("b"))]);
    chmod(&task.folder.join("closed"), 0);
    task.begin();
    assert_eq!(paths(&task.work), ["a"]);
    task.writes("a", file("new"));
    assert_eq!(task.patch().refused, ["closed was not in the task's copy: it could not be read."]);
}

#[test]
fn a_secret_is_not_copied_and_is_neither_deleted_nor_replaced() {
    let task = Task::new(
        true,
        &[
            (".env", file("KEY=1\n")),
            (".env.example", file("KEY=\n")),
            ("app/.env.local", link("../settings")),
            ("deploy/.ssh/known", file("x")),
            ("deploy/run", file("x")),
            ("settings", file("KEY=2\n")),
        ],
    );
    fs::hard_link(task.folder.join(".env"), task.folder.join("twin")).unwrap();
    git(&task.folder, &["init"]);
    git(&task.folder, &["add", "."]);
    task.begin();
    assert_eq!(paths(&task.work), [".env.example", "app/.env.local", "deploy/run"]);
    assert!(task.survey().files.is_empty());

    task.writes(".env", file("KEY=theirs\n"));
    task.writes("deploy/.ssh/new", file("x"));
    let (replaces, secret) = ("would replace something", "counts as a secret");
    task.assert_left_out(&[
        (".env", replaces),
        ("deploy/.ssh/new", replaces),
        (".env", secret),
        ("deploy/.ssh", secret),
        ("settings", secret),
        ("twin", secret),
    ]);
}

#[test]
fn a_later_turn_continues_in_the_same_copy() {
    let task = Task::in_copy(&[("a", file("a"))]);
    task.writes("first", file("1"));
    task.worktree.end_turn().unwrap();
    put(&task.folder, "a", &file("the person's"));
    task.begin();
    task.writes("second", file("2"));
    let expected =
        [("first", FileChange::Added, hash("1")), ("second", FileChange::Added, hash("2"))];
    assert_eq!(listed(&task.survey()), expected);
}

#[test]
fn an_interrupted_copy_is_made_again() {
    let task = Task::new(true, &[("a", file("whole"))]);
    task.writes("a", file("wh"));
    task.writes("stale", file(""));
    assert!(task.survey().files.is_empty());
    task.begin();
    assert_eq!(tree(&task.work), tree(&task.folder));
}

#[test]
fn a_folder_that_holds_the_store_is_refused() {
    for own_copy in [true, false] {
        let mut task = Task::new(own_copy, &[]);
        put(task.scratch.path(), "alias", &link("folder"));
        task.worktree.store = task.scratch.path().join("alias/home/task");
        assert_does_not_begin(
            &task.worktree,
            RunFault::NoFolder,
            "contains Drawbridge's data folder",
        );
    }
}

#[test]
fn too_large_a_folder_is_refused_before_anything_is_copied() {
    let task = Task::new(true, &[("a", file("a"))]);
    put_sparse(&task.folder.join("large"), MAX_COPY_BYTES);
    assert_does_not_begin(&task.worktree, RunFault::NoFolder, "the limit for a copy");
    assert_eq!(paths(&task.worktree.store), ["lock"]);
}

#[test]
fn ignore_rules_over_their_limits_stop_the_copy() {
    let comment = "#".repeat(MAX_IGNORE_FILE_BYTES as usize);
    let task = Task::new(true, &[(".gitignore", file(format!("{comment}\n.env\n")))]);
    assert_does_not_begin(&task.worktree, RunFault::NoFolder, "rules in .gitignore cannot be read");

    let task = Task::new(true, &[]);
    for folder in 0..=MAX_IGNORE_BYTES / comment.len() {
        put(&task.folder, format!("{folder}/.gitignore"), &file(&comment));
    }
    assert_does_not_begin(&task.worktree, RunFault::NoFolder, "too many ignore rules");
}
