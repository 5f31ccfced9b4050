//! A copy that is made from a commit.

use super::*;

/// Everything that the copy's repository stores, reachable or not.
fn all_objects(copy: &Path) -> String {
    git(copy, &["fsck", "--strict"]);
    let mut command = Command::new("git");
    command.args(["cat-file", "--batch-all-objects", "--batch"]).current_dir(copy);
    String::from_utf8_lossy(&command.output().unwrap().stdout).into_owned()
}

fn subjects(copy: &Path) -> String {
    git(copy, &["log", "--format=%s"]).trim().replace('\n', ", ")
}

fn monorepo() -> Task {
    let mut task = Task::in_repository(&[
        (".gitignore", file("*.log\n/apps/web/private\ndist\n")),
        ("apps/web/a", file(numbered(0..9))),
        ("apps/web-admin/b", file("elsewhere\n")),
    ]);
    commit(&task.folder, "Change web", &[("apps/web/c", file("c\n"))]);
    commit(&task.folder, "Plan elsewhere", &[("plans", file("elsewhere\n"))]);
    put(&task.folder, "node_modules/x/index.js", &file("x"));
    put(&task.folder, "apps/web/dist/index.js", &file("x"));
    task.worktree.folder = task.folder.join("apps/web");
    task
}

#[test]
fn the_copy_is_a_clean_repository_at_head_with_nothing_private() {
    for format in ["--object-format=sha1", "--object-format=sha256"] {
        let task = Task::new(true, &[("a", file("1\n")), ("run", program("x")), ("l", link("a"))]);
        git(&task.folder, &["init", "--initial-branch=main", format]);
        commit(&task.folder, "Start", &[]);
        git(&task.folder, &["switch", "--create", "other"]);
        commit(&task.folder, "Other", &[("a", file("private branch\n"))]);
        git(&task.folder, &["switch", "main"]);
        let head = commit(&task.folder, "Second", &[("a", file("2\n"))]);
        put(&task.folder, "a", &file("private stash\n"));
        git(&task.folder, &["stash"]);
        git(&task.folder, &["remote", "add", "origin", "https://private@example.invalid/x"]);
        let committed = tree(&task.folder);
        put(&task.folder, "a", &file("private edit\n"));
        put(&task.folder, "untracked", &file("private\n"));
        // Git refuses to run if it reads this.
        put(&task.folder, ".git/config", &file(read(&task.folder, ".git/config") + "[broken"));
        task.begin();

        assert_eq!(tree(&task.work), committed);
        assert_eq!(git(&task.work, &["status", "--short"]), "");
        assert_eq!(git(&task.work, &["show-ref"]), format!("{head} refs/heads/task\n"));
        assert!(git(&task.work, &["blame", "a"]).starts_with(&head[..7]));
        assert_eq!(subjects(&task.work), "Second, Start");
        assert!(!(all_objects(&task.work) + &read(&task.work, ".git/config")).contains("private"));

        assert!(task.survey().files.is_empty());
        commit(&task.work, "The agent's", &[("a", file("3\n"))]);
        let changes = task.survey();
        assert_eq!(listed(&changes), [("a", FileChange::Modified, hash("3\n"))]);
        assert_eq!((&changes.base, changes.had_uncommitted_work), (&Some(head), false));
        assert_eq!(changes.patch.unwrap().base, changes.base);
    }
}

#[test]
fn secrets_stay_out_of_the_history() {
    let task = Task::in_repository(&[("a", file("a\n")), ("old/.env", file("KEY=hunter1\n"))]);
    remove(&task.folder.join("old")).unwrap();
    let secrets = [(".env", link("settings")), ("settings", file("KEY=hunter2\n"))];
    commit(&task.folder, "Second", &secrets);
    let head = commit(&task.folder, "Third", &[("keys/id_rsa", file("hunter3\n"))]);
    task.begin();
    assert_eq!(paths(&task.work), [".env", "a"]);
    assert_eq!(git(&task.work, &["status", "--short"]), "");
    assert_eq!(subjects(&task.work), "Third, Second, Start");
    assert!(!all_objects(&task.work).contains("hunter"));
    assert_eq!(task.survey().base, Some(head));
}

#[test]
fn a_secret_that_was_taken_out_of_a_file_is_not_in_its_earlier_versions() {
    let url = |password| format!("url = \"postgres://shop:{password}@db.internal/shop\"\n");
    let (former, fixture) = (url("Zq8vLw3xTn5k"), url("Bm4rHy7cJd2p"));
    let mut packed = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    std::io::Write::write_all(&mut packed, former.as_bytes()).unwrap();
    let task = Task::in_repository(&[
        ("settings.py", file(format!("{former}{fixture}retries = 1\n"))),
        ("dump.gz", file(packed.finish().unwrap())),
    ]);
    remove(&task.folder.join("dump.gz")).unwrap();
    let settings = file(format!("{fixture}retries = 2\n"));
    commit(&task.folder, &format!("Remove it\n\n{former}"), &[("settings.py", settings)]);
    task.begin();
    assert!(!all_objects(&task.work).contains("Zq8vLw3xTn5k"));
    assert_eq!(git(&task.work, &["ls-tree", "--name-only", "HEAD~"]), "settings.py\n");
    let earlier = git(&task.work, &["show", "HEAD~:settings.py"]);
    assert!(earlier.ends_with(&format!("{fixture}retries = 1\n")), "{earlier}");
    assert_eq!(subjects(&task.work), "Remove it, Start");
}

#[test]
fn a_base_is_a_public_commit() {
    let mut task = Task::in_repository(&[("a", file("first"))]);
    let first = git(&task.folder, &["rev-parse", "HEAD"]).trim().to_owned();
    git(&task.folder, &["tag", "--annotate", "--message=One", "v1"]);
    git(&task.folder, &["branch", "fix/it"]);
    git(&task.folder, &["update-ref", "refs/remotes/origin/theirs", "HEAD"]);
    let dropped = commit(&task.folder, "Dropped", &[("a", file("dropped"))]);
    git(&task.folder, &["update-ref", "refs/backup/x", "HEAD"]);
    git(&task.folder, &["reset", "--hard", "HEAD~"]);
    commit(&task.folder, "Second", &[("a", file("second"))]);
    put(&task.folder, "a", &file("stashed"));
    git(&task.folder, &["stash"]);
    let stash = git(&task.folder, &["rev-parse", "stash"]);

    let private = ["stash", "refs/stash", stash.trim(), &dropped, "backup/x", "refs/backup/x"];
    for base in private.iter().chain(&["ORIG_HEAD", "HEAD@{1}", "--all", "none", "HEAD~9"]) {
        task.worktree.base = Some((*base).into());
        assert_does_not_begin(&task.worktree, RunFault::UnknownBase, "no branch, tag or commit");
        assert!(task.survey().files.is_empty());
    }
    put(&task.folder, "a", &file("uncommitted, on another commit"));
    task.worktree.include_uncommitted = true;
    for base in ["v1", "fix/it", "origin/theirs", "theirs", "HEAD~1", &first[..9]] {
        task.worktree.base = Some(base.into());
        task.begin();
        assert_eq!(read(&task.work, "a"), "first", "{base}");
        assert_eq!(task.survey().base.as_ref(), Some(&first));
        remove(&task.worktree.store).unwrap();
    }
    git(&task.folder, &["checkout", "--orphan", "empty"]);
    let at_head = Worktree { base: None, include_uncommitted: false, ..task.worktree.clone() };
    assert_does_not_begin(&at_head, RunFault::UnknownBase, "no commit yet");
    task.worktree.own_copy = false;
    assert_does_not_begin(&task.worktree, RunFault::UnknownBase, "in the folder itself");
    task.worktree.own_copy = true;
    remove(&task.folder.join(".git")).unwrap();
    assert_does_not_begin(&task.worktree, RunFault::UnknownBase, "not in a git repository");
    remove(&task.folder).unwrap();
    assert_does_not_begin(&task.worktree, RunFault::NoFolder, "cannot be read");
}

#[test]
fn uncommitted_work_is_a_commit_of_its_own_and_not_in_the_patch() {
    let mut task = Task::in_repository(&[
        ("edited", file(numbered(0..20))),
        ("gone", file("x")),
        ("windows", file("a\nb\n")),
        ("vault", file("\0GITCRYPT\0sealed")),
    ]);
    put(&task.folder, "edited", &file(numbered(0..21)));
    put(&task.folder, "new file", &file("new\n"));
    put(&task.folder, "windows", &file("a\r\nb\r\n"));
    put(&task.folder, "vault", &file("decrypted"));
    put(&task.folder, ".env", &file("KEY=1"));
    remove(&task.folder.join("gone")).unwrap();
    task.worktree.include_uncommitted = true;
    task.begin();
    assert_eq!(git(&task.work, &["status", "--short"]), "");
    let committed = git(&task.work, &["show", "--format=", "--name-status"]);
    assert_eq!(committed, "M\tedited\nD\tgone\nA\tnew file\n");
    assert!(read(&task.work, "vault").ends_with("sealed"));

    task.writes("windows", file("a\nc\n"));
    task.writes("edited", file(numbered(0..22)));
    assert!(task.survey().had_uncommitted_work);
    let patch = task.patch();
    assert_eq!((patch.added, patch.removed), (2, 1));
    assert_fails(task.worktree.apply_at_home(&patch, Some("b"), "Fix"), "your uncommitted work");
    task.apply(&patch);
    assert_eq!(read(&task.folder, "windows"), "a\r\nc\r\n");
}

#[test]
fn a_subfolder_sees_nothing_of_the_rest_and_its_patch_starts_at_the_top() {
    for include_uncommitted in [false, true] {
        let mut task = monorepo();
        task.worktree.include_uncommitted = include_uncommitted;
        put(&task.folder, "apps/web/private", &file("elsewhere"));
        put(&task.folder, "plans", &file("elsewhere, uncommitted"));
        let checkout = task.worktree.begin().unwrap();
        assert!(checkout.real_path.ends_with("apps/web") && checkout.subfolder == Path::new(""));
        assert_eq!(checkout.dependencies, [Path::new("dist")]);
        assert_eq!(paths(&task.work), ["a", "c", "dist"]);
        assert_eq!(subjects(&task.work), "Change web, Start");
        assert!(!all_objects(&task.work).contains("elsewhere"));

        ["c", "debug.log", "dist/new.js"].iter().for_each(|path| task.writes(path, file("new\n")));
        assert_eq!(git(&task.work, &["status", "--short"]), " M c\n");
        let patch = task.patch();
        assert!(patch.files == 1 && task.shown(&patch).contains("+++ b/apps/web/c\n"));
        let for_tests = task.worktree.checkout_for_tests(Some(&patch)).unwrap().files;
        assert_eq!(paths(&for_tests), ["a", "c", "dist"]);
        assert_eq!(git(&for_tests, &["status", "--short"]), " M c\n");
        git(&task.folder, &["apply", "--check", task.patch_file().to_str().unwrap()]);
        task.apply(&patch);
        assert_eq!(read(&task.folder, "apps/web/c"), "new\n");
    }
}

#[test]
fn a_subfolder_can_have_the_whole_repository() {
    let mut task = monorepo();
    task.worktree.whole_repository = true;
    let checkout = task.worktree.begin().unwrap();
    assert_eq!(checkout.real_path, task.folder.canonicalize().unwrap());
    assert_eq!(checkout.subfolder, Path::new("apps/web"));
    assert_eq!(checkout.dependencies, ["apps/web/dist", "node_modules"].map(Path::new));
    assert_eq!(subjects(&task.work), "Plan elsewhere, Change web, Start");
    task.writes("plans", file("new\n"));
    task.apply(&task.patch());
    assert_eq!(read(&task.folder, "plans"), "new\n");

    task.writes("apps", link(task.folder.join("apps")));
    assert_does_not_begin(&task.worktree, RunFault::NoFolder, "no longer a folder");
}

#[test]
fn only_known_dependencies_are_provided_and_none_is_in_the_patch() {
    let rules = "target\n/data\n.env\nCargo.lock\nbuild\n";
    let task = Task::in_repository(&[(".gitignore", file(rules)), ("py/a.py", file("a"))]);
    for path in ["target/x", "data/x", ".env", "Cargo.lock", "py/env/pyvenv.cfg", "dist/draft"] {
        put(&task.folder, path, &file("x"));
    }
    put(&task.folder, "build", &link("data"));
    assert_eq!(task.worktree.begin().unwrap().dependencies, ["py/env", "target"].map(Path::new));
    assert_eq!(paths(&task.work), [".gitignore", "Cargo.lock", "py/a.py", "py/env", "target"]);
    for path in ["target/y", "py/env/y", "Cargo.lock", "node_modules/y", "py/__pycache__/a.pyc"] {
        task.writes(path, file("y"));
    }
    let changes = task.survey();
    assert!(changes.files.is_empty() && changes.patch.is_none());

    task.writes("target", link(task.folder.join("data")));
    assert_eq!(task.worktree.begin().unwrap().dependencies, [Path::new("py/env")]);
}

#[test]
fn a_plain_folders_dependencies_are_not_copied() {
    let task = Task::new(true, &[("a.js", file("a")), ("node_modules/x/index.js", file("x"))]);
    assert_eq!(task.worktree.begin().unwrap().dependencies, [Path::new("node_modules")]);
    assert_eq!(paths(&task.work), ["a.js", "node_modules"]);
}

#[test]
fn shallow_and_partial_clones_give_the_history_that_they_have() {
    for (option, history) in [("--depth=2", "Third, Second"), ("--filter=blob:none", "Third")] {
        let mut task = Task::in_repository(&[("a", file("1"))]);
        commit(&task.folder, "Second", &[("a", file("2"))]);
        commit(&task.folder, "Third", &[("a", file("3"))]);
        git(&task.folder, &["config", "uploadpack.allowFilter", "true"]);
        let url = format!("file://{}", task.folder.display());
        git(task.scratch.path(), &["clone", option, &url, "clone"]);
        task.worktree.folder = task.scratch.path().join("clone");
        let objects = tree(&task.worktree.folder.join(".git/objects"));
        task.begin();
        assert_eq!(subjects(&task.work), history);
        all_objects(&task.work);
        assert_eq!(tree(&task.worktree.folder.join(".git/objects")), objects);
    }
}

#[test]
fn a_submodule_is_a_plain_folder_at_its_recorded_commit() {
    let task = Task::new(true, &[("sub/a", file("recorded\n")), ("absent/a", file("x"))]);
    for folder in ["sub", "absent", ""] {
        git(&task.folder.join(folder), &["init"]);
        commit(&task.folder.join(folder), "Start", &[]);
    }
    remove(&task.folder.join("absent")).unwrap();
    commit(&task.folder.join("sub"), "Later", &[("b", file("later"))]);
    task.begin();
    assert_eq!(paths(&task.work), ["sub/a"]);
    assert_eq!(git(&task.work, &["status", "--short"]), "");
    task.writes("sub/a", file("changed\n"));
    let patch = task.patch();
    assert_eq!(
        patch.refused,
        ["absent was not in the task's copy: your clone has not fetched it."]
    );
    assert_fails(task.worktree.apply_at_home(&patch, Some("b"), "Fix"), "in a submodule");
    task.apply(&patch);
    assert_eq!(read(&task.folder, "sub/a"), "changed\n");
}

#[test]
fn a_branch_gets_one_commit_on_the_base_and_nothing_else_changes() {
    let task = monorepo();
    task.begin();
    task.writes("a/now a folder", program("x\n"));
    task.deletes("c");
    let patch = task.patch();
    commit(&task.folder, "Meanwhile", &[("apps/web/a", file("mine\n"))]);
    git(&task.folder, &["config", "user.name", "Owner"]);
    put(&task.folder, ".git/hooks/reference-transaction", &program("#!/bin/sh\nexit 1\n"));
    let state = || (tree(&task.folder), fs::read(task.folder.join(".git/index")).unwrap());
    let before = state();

    task.worktree.apply_at_home(&patch, Some("fix/it"), "Fix it\n").unwrap();
    assert!(state() == before);
    let shown = git(&task.folder, &["show", "--format=%P %an %s", "--name-status", "fix/it"]);
    let changes = "D\tapps/web/a\nA\tapps/web/a/now a folder\nD\tapps/web/c\n";
    assert_eq!(shown, format!("{} Owner Fix it\n\n{changes}", patch.base.as_ref().unwrap()));
    assert_eq!(git(&task.folder, &["branch"]), "  fix/it\n* main\n");
    for (branch, why) in [("main", "exists already"), ("a~1", "no branch"), ("fix", "not be made")]
    {
        assert_fails(task.worktree.apply_at_home(&patch, Some(branch), "Fix it\n"), why);
    }
}
