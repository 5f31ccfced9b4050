//! New files that an ignore rule matches.

use super::*;

fn project() -> Task {
    let rules = "lib/\n__pycache__/\nnode_modules\n/target\n*.o\n*.log\n";
    Task::in_copy(&[(".gitignore", file(rules)), ("app.py", file("old\n"))])
}

fn rows(patch: &Patch) -> Vec<(&str, usize, usize)> {
    patch.ignored.iter().map(|row| (row.path.as_str(), row.other_paths, row.files)).collect()
}

fn include(task: &Task, patch: &Patch, ignored: &str) -> Patch {
    task.worktree.include(patch, ignored).unwrap().patch.unwrap()
}

#[test]
fn ignored_files_are_listed_in_groups_and_including_one_makes_a_second_patch() {
    let task = project();
    for path in ["app.py", "src/lib/util.py", "src/lib/__pycache__/util.pyc", "target/CACHEDIR.TAG"]
    {
        task.writes(path, file("new\n"));
    }
    for number in 0..60 {
        task.writes(format!("node_modules/{number}/lib/index.js"), file(""));
        task.writes(format!("p{number}/__pycache__/a.pyc"), file(""));
        task.writes(format!("p{number}/a.o"), file(""));
    }
    let first = task.patch();
    let generated = [("target/", 0, 1), ("p0/__pycache__/", 59, 60), ("node_modules/", 0, 60)];
    assert_eq!(rows(&first), [&[("src/lib/", 0, 2), ("p0/a.o", 59, 60)][..], &generated].concat());
    assert!(first.ignored[0].first_files.contains(&"src/lib/util.py".to_owned()));

    let second = include(&task, &first, "src/lib/");
    assert_eq!(second.revision.as_ref().unwrap().receipt_sha256, Some(first.sha256));
    assert!(rows(&second).contains(&("p0/__pycache__/", 60, 61)));
    assert!(!task.shown(&first).contains("util.py"));
    assert_fails(task.worktree.include(&second, "src/lib/"), "no such ignored files");
    task.apply(&second);
    assert_eq!(paths(&task.folder), [".gitignore", "app.py", "src/lib/util.py"]);
}

#[test]
fn ignored_files_alone_give_an_empty_patch_unless_they_are_generated() {
    let task = project();
    task.writes("__pycache__/app.pyc", file(""));
    assert!(task.survey().patch.is_none());
    task.writes("lib/util.py", file("new\n"));
    task.writes("notes.log", file("new\n"));
    let first = task.patch();
    assert!(first.is_empty());
    let third = include(&task, &include(&task, &first, "lib/"), "notes.log");
    assert_eq!((third.files, third.revision.unwrap().receipt_sha256), (2, None));
}

#[test]
fn an_ignored_file_beside_a_tracked_one_is_listed_and_never_replaces_an_existing_file() {
    let task = Task::new(true, &[(".gitignore", file("lib/\n")), ("lib/old", file("x"))]);
    git(&task.folder, &["init"]);
    git(&task.folder, &["add", "--force", "."]);
    put(&task.folder, "lib/mine", &file("mine"));
    task.begin();
    ["lib/mine", "lib/new"].iter().for_each(|path| task.writes(path, file("theirs")));
    let first = task.patch();
    assert_eq!(rows(&first), [("lib/mine", 0, 1), ("lib/new", 0, 1)]);
    let both = include(&task, &include(&task, &first, "lib/mine"), "lib/new");
    assert!(both.refused[0].starts_with("lib/mine was left out: your folder has"));
    task.apply(&both);
    assert_eq!(fs::read(task.folder.join("lib/mine")).unwrap(), b"mine");
    assert_eq!(fs::read(task.folder.join("lib/new")).unwrap(), b"theirs");
}
