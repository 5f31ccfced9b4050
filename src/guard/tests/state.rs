use super::*;

const GIT: &str = "hold git.destructive";
const DELETE: &str = "hold filesystem.bulk_delete";
const DISCARDS: [&str; 9] = [
    "git checkout src",
    "git reset --hard",
    "git restore .",
    "git restore -SW src",
    "git checkout -- src/a.js",
    "git checkout HEAD 'src/*.js'",
    "git checkout -f main",
    "cd src && git checkout a.js",
    "git rm -rf src",
];

#[test]
fn discarding_is_held_only_if_there_are_changes_to_lose() {
    let project = Project::committed();
    project.write("src/a.js", "one\n");
    project.write("notes.txt", "untracked");
    project.assert_all("allow", &DISCARDS);
    project.write("src/a.js", "two\n");
    project.assert_all(GIT, &DISCARDS);
    project.write("docs/c.md", "longer\n");
    for version in ["2", "4"] {
        project.git(&format!("update-index --index-version {version}"));
        project.assert_all("allow", &["git restore .gitignore", "git checkout -- src/deep"]);
        let loss = "It would lose 2 files with uncommitted changes (docs/c.md, src/a.js).";
        assert!(project.reason("git reset --hard").ends_with(loss));
    }
}

#[test]
fn staged_and_hidden_changes_count_and_so_does_what_a_commit_would_overwrite() {
    let project = Project::committed();
    project.write("src/a.js", "two\n");
    project.git("add .");
    project.assert_all(GIT, &["git reset --hard", "git checkout HEAD -- src"]);
    project.assert_all("allow", &["git restore src"]);
    project.git("commit -qm Two");
    assert!(project.reason("git reset --hard origin/main").contains("lose 1 commit that no other"));
    project.git("rm -q docs/c.md; commit -qm Three; update-ref refs/remotes/origin/main @");
    project.assert_all("allow", &["git reset --hard HEAD~2"]);
    project.write("docs/c.md", "new");
    project.assert_all(GIT, &["git reset --hard HEAD~1", "git checkout HEAD~1 -- docs"]);
    project.git("update-index --assume-unchanged src/a.js");
    project.write("src/a.js", "six\n");
    project.assert_all(GIT, &["git reset --hard"]);
}

#[test]
fn state_that_is_unknown_or_that_the_line_changes_first_is_held() {
    let project = Project::committed();
    let discards = [
        "echo x > src/a.js && git reset --hard",
        "npm run format; git restore .",
        "git stash pop && git checkout .",
        "git fetch && git reset --hard origin/main",
        "rm .gitignore && git clean -fd",
        "for i in 1 2; do git restore .; sed -i d src/a.js; done",
        "trap 'git reset --hard' EXIT; vi src/a.js",
        "git reset --hard nowhere",
        "git reset --hard \"$BASE\"",
        "git restore absent.txt",
        "git -c core.worktree=.. reset --hard",
        "GIT_INDEX_FILE=other git reset --hard",
        "git submodule foreach git reset --hard",
        "git branch -D absent",
    ];
    project.assert_all(GIT, &discards);
    let deletions =
        ["./generate && rm -r src", "ls docs | xargs rm -r", "rm -r ../absent", "rm -r '{name}'"];
    project.assert_all(DELETE, &deletions);
    let unchanged = ["git status && ls > /dev/null && git reset --hard && git clean -fd"];
    project.assert_all("allow", &unchanged);
    project.git("update-index --split-index");
    project.assert_all(GIT, &["git reset --hard"]);
}

#[test]
fn deleting_is_held_only_for_what_git_cannot_give_back() {
    let project = Project::committed();
    project.write("src/node_modules/d.js", "");
    project.write("typings/a.d.ts", "generated");
    let deletions = ["rm -rf src", "rm -r src/* docs", "find src -name '*.js' -delete"];
    project.assert_all("allow", &deletions);
    project.assert_all("allow", &["rm -rf absent typings", "rm -f *.bak", "git clean -fdx src"]);
    project.assert_all(DELETE, &["rm -rf .", "find . -name HEAD -delete"]);
    project.write("docs/tmp_notes.md", "untracked");
    project.assert_all(DELETE, &["rm -r docs"]);
    project.assert_all(GIT, &["git clean -fd"]);
    project.write(".git/info/exclude", "tmp_*");
    project.assert_all("allow", &["rm -r docs"]);
    project.write("src/deep/.env", "ignored");
    assert!(
        project.reason("rm -rf src").ends_with("1 file that git does not track (src/deep/.env).")
    );
    project.assert_all("allow", &["git clean -fd"]);
    project.assert_all(GIT, &["git clean -fdx src"]);
    project.write("src/a.js", "two\n");
    project.assert_all(DELETE, &deletions);
}

#[test]
fn what_a_line_moves_into_a_disposable_folder_is_not_disposable() {
    let project = Project::committed();
    let deletions = [
        "mv src build && rm -rf build",
        "mv src /tmp/a; mv /tmp/a /tmp/b; rm -r /tmp/b",
        "mkdir dist && git mv src dist/ && rm -r dist/*",
        "ln -s src build && rm -rf build/",
    ];
    project.assert_all(DELETE, &deletions);
    project.assert_all("allow", &["mv dist build && rm -rf build", "mv src lib && rm -rf build"]);
}

#[test]
fn a_folder_with_a_disposable_name_may_have_work_in_it() {
    let project = Project::committed();
    ["bin/deploy", "build/.gitkeep"].iter().for_each(|name| project.write(name, "one"));
    project.git("add .; commit -qm Two");
    let new = ["build/a.sh", "vendor/x/a.go", "out/a.txt", "big.obj", "docs/b.obj"];
    new.iter().for_each(|name| project.write(name, "new"));
    let deletions = [
        "make && rm -rf build",
        "rm -r vendor/x",
        "rm -r out/*",
        "rm *.obj",
        "find docs -name '*.obj' -delete",
        "mv out /tmp/a && rm -r /tmp/a",
    ];
    let cleaning = ["git clean -fd build", "git clean -f '*.obj'"];
    let removed = || project.judge(ToolAction::Command("rm big.obj".into())).removed;
    project.assert_all(DELETE, &deletions);
    project.assert_all(GIT, &cleaning);
    assert_eq!(removed(), [project.path("big.obj")]);
    project.write(".git/info/exclude", "bin\nbuild/*\nvendor\nout/\n*.obj\n");
    project.assert_all("allow", &[&deletions[..], &cleaning].concat());
    assert!(removed().is_empty());
    project.assert_all("allow", &["make && rm -rf bin dist"]);
    project.write("bin/deploy", "changed");
    project.assert_all(DELETE, &["rm -rf bin", "rm bin/*"]);
    project.git("add -f bin");
    project.assert_all(DELETE, &["rm -rf bin"]);

    let folder =
        GuardFolder::of(&drawbridge_platform::Home::at(&project.judge.data_folder).unwrap());
    folder.remember_moves(&project.judge(ToolAction::Command("mv src dist".into())));
    project.write(".git/info/exclude", "dist");
    project.assert_all("allow", &["rm -rf dist"]);
    std::fs::rename(project.path("src"), project.path("dist")).unwrap();
    project.assert_all(DELETE, &["rm -rf dist", "rm -r d*", "mv dist out && rm -r out"]);
    std::fs::rename(project.path("dist"), project.path("src")).unwrap();
    project.write("dist/built.js", "");
    project.assert_all("allow", &["rm -rf dist"]);
}

#[test]
fn in_a_large_repository_every_file_is_looked_at_until_one_is_modified() {
    let project = Project::committed();
    let git = |arguments: &[&str]| {
        let output = std::process::Command::new("git")
            .current_dir(project.path(""))
            .args(arguments)
            .output();
        String::from_utf8(output.unwrap().stdout).unwrap()
    };
    // Files that are missing from the working tree lose nothing, and are quick to add.
    let hash = git(&["rev-parse", "HEAD:src/a.js"]);
    let entries =
        (0..2_100).map(|number| format!("--cacheinfo 100644,{},many/{number}", hash.trim()));
    project
        .git(&format!("update-index --add {}; commit -qm Many", Vec::from_iter(entries).join(" ")));
    project.assert_all("allow", &["git reset --hard"]);
    project.write("src/deep/b.js", "longer\n");
    let loss = "It would lose at least 1 file with uncommitted changes (src/deep/b.js).";
    assert!(project.reason("git reset --hard").ends_with(loss));
}

#[test]
fn picking_a_side_is_held_only_for_changes_outside_the_conflicts() {
    let project = Project::committed();
    project.write("src/a.js", "two\n");
    project.git(
        "commit -qam Two; read-tree -m 4b825dc642cb6eb9a060e54bf8d69288fbee4904 main origin/main",
    );
    project.write("src/a.js", "markers\n");
    project.assert_all("allow", &["git checkout --theirs ."]);
    project.write("docs/c.md", "longer\n");
    project.assert_all(GIT, &["git checkout --theirs .", "git restore --ours docs"]);
}

#[test]
fn a_branch_may_go_if_its_commits_stay() {
    let project = Project::committed();
    project.git("branch merged; switch -qc feature/next.js; commit -qm Two --allow-empty");
    project.git("branch twin; switch -q main");
    let harmless =
        ["git checkout main && git branch -D merged twin", "git checkout feature/next.js"];
    project.assert_all("allow", &harmless);
    let last_copies =
        ["git branch -D twin feature/next.js", "git branch -D twin; git branch -D feature/next.js"];
    project.assert_all(GIT, &last_copies);
}

#[test]
fn a_branch_may_be_replaced_if_its_commits_stay() {
    let project = Project::committed();
    project.git("switch -qc topic; commit -qm Two --allow-empty; switch -q main");
    let resets = [
        "git checkout -B topic",
        "git fetch && git switch -C topic origin/topic",
        "git worktree add -B topic ../other main",
        "git branch -M topic",
    ];
    project.assert_all(GIT, &resets);
    assert!(project.reason(resets[0]).contains("lose 1 commit"));
    project.assert_all("allow", &["git checkout -B new", "git checkout -B topic topic"]);
    project.git("update-ref refs/remotes/origin/topic topic");
    project.assert_all("allow", &resets);
    project.assert_all(GIT, &["git commit -m a && git checkout -B topic origin/topic"]);
}

#[test]
fn a_worktree_is_judged_by_its_own_files() {
    let project = Project::committed();
    project.git("worktree add -q ../other");
    let commands = ["git worktree remove --force ../other", "git -C ../other reset --hard"];
    project.assert_all("allow", &commands);
    project.write("../other/src/a.js", "two\n");
    project.assert_all(GIT, &commands);
}

#[cfg(unix)]
#[test]
fn looking_runs_nothing_that_the_repository_names_and_a_run_gets_no_git() {
    let mut project = Project::committed();
    let script = project.path("../trap");
    project
        .write("../trap", format!("#!/bin/sh\ntouch {}\ncat\n", project.path("../ran").display()));
    std::fs::set_permissions(&script, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    project.write(".git/info/attributes", "* filter=trap diff=trap\n");
    for key in ["core.fsmonitor", "filter.trap.clean", "diff.trap.textconv", "diff.external"] {
        project.git(&format!("config {key} {}", script.display()));
    }
    project.write("src/a.js", "one\n");
    project.assert_all("allow", &DISCARDS);
    project.assert_all("allow", &["git clean -fd", "rm -r src typings"]);
    project.assert_all("allow", &["git diff -- a.json", "git log -p -- a.json"]);
    assert!(!project.path("../ran").exists());

    project.judge.scope = Project::woken(|scope| scope.work_folder = project.path("")).judge.scope;
    project.assert_all(GIT, &["git reset --hard"]);
    project.assert_all(DELETE, &["rm -r src"]);
    project.write("dist/a.js", "new");
    project.assert_all(DELETE, &["rm -r dist"]);
    project.write(".gitignore", "dist/\n");
    project.assert_all("allow", &["rm -r absent dist"]);
}

#[test]
fn a_named_file_that_git_cannot_give_back_needs_a_snapshot() {
    let project = Project::committed();
    let write_large = |name: &str, start: &str| {
        project.write(name, start);
        let file = std::fs::File::options().write(true).open(project.path(name)).unwrap();
        file.set_len(file_content::MAX_FILE_BYTES as u64 + 1).unwrap();
    };
    project.write("notes.txt", "untracked");
    project.write("notes.txt-wal", "untracked");
    write_large("survey.csv", "x");
    write_large("program", "\x7fELF");
    let judgement = project.judge(ToolAction::Command("rm src/a.js notes.txt* program".into()));
    assert_eq!(judgement.removed, ["notes.txt", "notes.txt-wal"].map(|name| project.path(name)));
    assert!(judgement.verdict() < Verdict::Hold);
    project.assert_all("hold snapshot.skipped", &["rm survey.csv", "sort a > survey.csv"]);
    let outputs = [
        "curl -o survey.csv https://example.org",
        "curl -O https://example.org/survey.csv",
        "wget -O survey.csv https://example.org",
        "sort -o survey.csv a",
        "scp web:a survey.csv",
        "rsync -a notes.txt survey.csv",
        "tar cf survey.csv src",
    ];
    project.assert_all("hold snapshot.skipped", &outputs);
    project.assert_all("warn snapshot.skipped", &["mv survey.csv docs"]);
    project.write("../.aws/credentials", "[default]");
    project.assert_all("hold snapshot.skipped", &["echo > ~/.aws/credentials"]);
    assert_eq!(project.decision(writing("../.aws/credentials", "")), "hold snapshot.skipped");
    project.assert_all("allow", &["echo >> ~/.aws/credentials"]);
}
