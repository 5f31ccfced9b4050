//! What the receipt lists, what the person is shown, and what a patch leaves out.

use drawbridge_model::limits::MAX_PATCH_NOTES;

use super::*;

pub const GIT_SPELLINGS: [&str; 10] = [
    ".git",
    ".GIT",
    ".git.",
    ".git ",
    "git~1",
    "GIT~1",
    ".git::$INDEX_ALLOCATION",
    ".g\u{200c}it",
    ".ｇit",
    "a\\.git",
];

#[test]
fn changes_are_listed_with_their_hashes_and_counted() {
    let task =
        Task::in_copy(&[("edited", file("a\nb\n")), ("gone", file("x\n")), ("same", file("s"))]);
    task.writes("edited", file("a\nc\nd\n"));
    task.deletes("gone");
    task.writes("new/link", link("../same"));
    task.writes("same", file("s"));
    let changes = task.survey();
    assert_eq!(
        listed(&changes),
        [
            ("edited", FileChange::Modified, hash("a\nc\nd\n")),
            ("gone", FileChange::Deleted, None),
            ("new/link", FileChange::Added, hash("../same")),
        ]
    );
    let (patch, bytes) = (changes.patch.unwrap(), fs::read(task.patch_file()).unwrap());
    assert_eq!((patch.sha256, patch.bytes), (Digest::of(&bytes), bytes.len() as u64));
    assert_eq!((patch.files, patch.added, patch.removed), (3, 3, 2));
    assert_eq!(task.shown(&patch).as_bytes(), bytes);
}

#[test]
fn a_reverted_change_leaves_no_patch() {
    let task = Task::in_copy(&[]);
    task.writes("a", file("a"));
    task.patch();
    task.deletes("a");
    let changes = task.survey();
    assert!(changes.files.is_empty() && changes.patch.is_none() && changes.no_patch.is_none());
}

#[test]
fn an_edit_with_the_old_size_and_time_is_seen() {
    let task = Task::new(true, &[("a", file(numbered(0..9000) + "a"))]);
    let time = std::time::UNIX_EPOCH + std::time::Duration::from_secs(1_000_000_000);
    let set_time = |top: &Path| fs::File::open(top.join("a")).unwrap().set_modified(time).unwrap();
    set_time(&task.folder);
    task.begin();
    // Otherwise a build tool could take the original's build folder to be up to date.
    assert!(task.work.join("a").metadata().unwrap().modified().unwrap() > time);
    fs::write(task.work.join("a"), numbered(0..9000) + "b").unwrap();
    set_time(&task.work);
    assert_eq!(task.patch().files, 1);
}

#[test]
fn only_the_persons_ignore_rules_count() {
    let task = Task::in_copy(&[(".gitignore", file("target/\n"))]);
    task.writes(".gitignore", file("hidden\n"));
    task.writes("hidden", file("x"));
    task.writes("target/out", file("x"));
    let expected = [
        (".gitignore", FileChange::Modified, hash("hidden\n")),
        ("hidden", FileChange::Added, hash("x")),
    ];
    assert_eq!(listed(&task.survey()), expected);
}

#[test]
fn binary_content_is_not_shown_and_hides_no_text() {
    let task = Task::in_copy(&[("script", file("safe()\n"))]);
    task.writes("image", file("\0picture"));
    task.writes("notes", file("GIT binary patch\nstill shown\n"));
    task.writes("script", file("//\0\nharm()\n"));
    let shown = task.shown(&task.patch());
    assert_eq!(shown.matches("Binary file").count(), 1);
    assert!(
        !shown.contains("literal") && shown.contains("+still shown") && shown.contains("+harm()")
    );
}

#[test]
fn a_changed_link_target_is_shown_as_a_link() {
    let task = Task::in_copy(&[("a", link("old"))]);
    task.writes("a", link("new"));
    assert!(task.shown(&task.patch()).contains("new file mode 120000"));
}

#[test]
fn a_name_cannot_show_as_another() {
    let task = Task::in_copy(&[]);
    [" ", "a\nb", "é", "\u{202e}a"].iter().for_each(|name| task.writes(name, file("")));
    let changes = task.survey();
    let shown: Vec<_> = changes.files.iter().map(|file| file.path.as_str()).collect();
    assert_eq!(shown, [r#"" ""#, r#""a\012b""#, "é", r#""\342\200\256a""#]);
}

#[test]
fn git_is_left_out_in_any_spelling() {
    let task = Task::in_copy(&[]);
    for (index, name) in GIT_SPELLINGS.iter().enumerate() {
        task.writes(format!("{index}/{name}/hooks/pre-commit"), program("x"));
    }
    task.writes(".git", file("gitdir: elsewhere"));
    task.writes("fine", file(""));
    let patch = task.patch();
    let refused = patch.refused.iter().filter(|note| note.contains("git's own data"));
    assert_eq!((patch.files, refused.count()), (1, GIT_SPELLINGS.len() + 1));
}

#[test]
fn a_repository_that_the_run_made_runs_nothing() {
    let task = Task::in_copy(&[]);
    let trace = task.scratch.path().join("ran");
    git(&task.work, &["init"]);
    git(&task.work, &["config", "core.fsmonitor", &format!("touch '{}'; :", trace.display())]);
    task.assert_left_out(&[(".git", "git's own data")]);
    assert!(!trace.exists());
    git(&task.work, &["status"]);
    assert!(trace.exists(), "git would have run it");
}

#[test]
fn links_that_escape_are_left_out() {
    let task = Task::in_copy(&[("out", link("..")), ("sub/top", link(".."))]);
    let links = [
        ("absolute", "/nowhere", "out of the folder"),
        ("up", "../x", "out of the folder"),
        ("sub/up", "../../x", "out of the folder"),
        ("back-in", "../work/sub", "out of the folder"),
        ("through", "out/x", "out of the folder"),
        ("backslash", "..\\x", "out of the folder"),
        ("drive", "C:/x", "out of the folder"),
        ("after", "sub/top/..", "`..` after a name"),
        ("hooks", ".Git/hooks", "into git's own data"),
        ("circle", "circle", "in a circle"),
        (".gitmodules", "sub", "no link by this name"),
    ];
    links.iter().for_each(|(path, target, _)| task.writes(path, link(target)));
    task.assert_left_out(&links.map(|(path, _, why)| (path, why)));
}

#[test]
fn nothing_is_read_through_a_link_in_a_folders_place() {
    let task = Task::in_copy(&[("sub/key", file("public\n"))]);
    put(task.scratch.path(), "private/key", &file("secret\n"));
    task.writes("sub", link("../../private"));
    let expected =
        [("sub", FileChange::Added, hash("../../private")), ("sub/key", FileChange::Deleted, None)];
    assert_eq!(listed(&task.survey()), expected);
    assert!(!task.shown(&task.patch()).contains("secret"));
}

#[test]
fn a_hard_link_is_left_out() {
    let task = Task::in_copy(&[]);
    put(task.scratch.path(), "private", &file("secret\n"));
    fs::hard_link(task.scratch.path().join("private"), task.work.join("stolen")).unwrap();
    task.assert_left_out(&[("stolen", "hard link")]);
}

#[test]
fn refused_changes_alone_give_no_patch_but_are_listed() {
    let task = Task::in_copy(&[]);
    task.writes("up", link(".."));
    let changes = task.assert_no_patch("up was left out");
    assert_eq!(listed(&changes), [("up", FileChange::Added, hash(".."))]);
}

#[test]
fn configuration_is_flagged_at_any_depth_and_in_any_spelling() {
    let mut flagged = [
        ".claude/settings.json",
        ".codex/config.toml",
        ".mcp.json",
        "AGENTS.md",
        "a/b/CLAUDE.md",
        "c/Claude.MD.",
        "d/.ｃlaude/x",
        "e\\.claude\\x",
        "CLAUDE~1/x",
        ".cursorrules",
        ".github/workflows/ci.yml",
        ".vscode/tasks.json",
        ".envrc",
        ".gitattributes",
        "bare/HEAD",
    ];
    let task =
        Task::in_copy(&[(".drawbridge.toml", file("deleted")), (".husky/pre-commit", file("x"))]);
    let plain = ["README.md", "src/claude.rs", "agents/mod.rs", "head/x", "notes~", ".gitignore"];
    flagged.iter().chain(&plain).for_each(|path| task.writes(path, file("x")));
    flagged.sort_unstable();
    assert_eq!(task.patch().configuration, flagged);

    task.deletes(".drawbridge.toml");
    chmod(&task.work.join(".husky/pre-commit"), 0o755);
    assert_eq!(task.patch().configuration.len(), flagged.len() + 2);
}

#[test]
fn what_configuration_links_to_is_flagged() {
    let task = Task::in_copy(&[
        ("CLAUDE.md", link("docs/guide.md")),
        (".claude", link("shared")),
        ("shared/settings.json", link("../settings.json")),
        ("AGENTS.md", link("missing/notes.md")),
    ]);
    for path in ["docs/guide.md", "docs/other.md", "shared/hook", "settings.json", "new/notes.md"] {
        task.writes(path, file("x"));
    }
    task.writes("missing", link("new"));
    let expected = ["docs/guide.md", "missing", "new/notes.md", "settings.json", "shared/hook"];
    assert_eq!(task.patch().configuration, expected);
}

#[test]
fn a_link_that_stays_in_the_real_folder_still_has_its_target_flagged() {
    let task = Task::in_copy(&[("CLAUDE.md", link("guide.md"))]);
    task.writes("CLAUDE.md", link("/left-out"));
    task.writes("guide.md", file("x"));
    assert_eq!(task.patch().configuration, ["guide.md"]);
}

#[test]
fn a_long_list_ends_with_a_count() {
    let task = Task::in_copy(&[]);
    (0..MAX_PATCH_NOTES + 3).for_each(|name| task.writes(format!(".claude/{name}"), file("")));
    assert_eq!(task.patch().configuration[MAX_PATCH_NOTES..], ["And 3 more."]);
}
