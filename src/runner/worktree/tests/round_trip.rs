//! `apply` and the real `git apply` must both turn the folder into what the run left.

use proptest::prelude::*;

use super::*;

#[test]
fn text_with_any_line_endings() {
    let texts = ["", "\n", "a", "a\n", "a\nb", "a\r\nb\r\n", "a\r\nc\r", "a\rb \t\n\n"];
    assert_all_pairs_round_trip(&texts.map(file));
}

#[test]
fn text_that_looks_like_a_patch() {
    assert_all_pairs_round_trip(&[
        file("-- a/x\n++ b/x\n@@ -1 +1 @@\n"),
        file("diff --git a/x b/x\nGIT binary patch\nliteral 0\n"),
        file("\\ No newline at end of file\n"),
        file(b"Latin-1: \xe9\n"),
    ]);
}

#[test]
fn edits_near_and_far_from_each_other() {
    let edited = |gap: usize| {
        let lines = [numbered(0..10), numbered(11..11 + gap), numbered(12 + gap..40)];
        file(lines.join("edited\n"))
    };
    assert_all_pairs_round_trip(&[
        file(numbered(0..40)),
        edited(5),
        edited(6),
        edited(7),
        edited(20),
    ]);
}

#[test]
fn binary_files() {
    let noise =
        (0..300_u32).flat_map(|seed| Digest::of(&seed.to_be_bytes()).to_string().into_bytes());
    let long: Vec<_> = [0, 0xff].into_iter().chain(noise).collect();
    assert_all_pairs_round_trip(&[
        file(""),
        file("text\n"),
        file("\0"),
        file("a\n\0b\n"),
        file(long),
    ]);
}

#[test]
fn modes_and_links() {
    assert_all_pairs_round_trip(&[
        file(""),
        program(""),
        file("a\n"),
        program("a\n"),
        program("b\n"),
        program("\0"),
        file("there"),
        link("there"),
        link("./not/there"),
    ]);
}

#[test]
fn files_and_links_change_places_with_folders() {
    let flat = [("a", file("a\n")), ("a.txt", file("x\n")), ("b", link("a.txt")), ("c", file(""))];
    let deep =
        [("a/x/y", file("y\n")), ("a.txt", file("y\n")), ("b/z", file("z\n")), ("c/l", link(".."))];
    let [flat, deep] =
        [flat, deep].map(|items| items.map(|(path, item)| (path.into(), item)).into());
    assert_round_trip(&flat, &deep);
    assert_round_trip(&deep, &flat);
}

#[test]
fn odd_names() {
    let names = [
        "a b",
        " a",
        "a ",
        "a\tb",
        "a\nb",
        "a\r",
        "a\"b",
        "a\\b",
        "-a",
        "c d/e",
        "x b/x",
        "日本語",
        "*",
        "a:b",
        "dev/null",
        "...",
        "\u{7f}",
        "\u{202e}txt",
        ".gitx",
        "b/a",
    ];
    let mut names: Vec<_> = names.map(PathBuf::from).into();
    names.push("n".repeat(255).into());
    // Other systems take only Unicode.
    names.extend(cfg!(target_os = "linux").then(|| OsStr::from_bytes(b"\xff\xfe").into()));
    let all = |item: Item| names.iter().map(|name| (name.clone(), item.clone())).collect();
    let stages = [
        Tree::new(),
        all(file("a\n")),
        all(program("a\n")),
        all(file("")),
        all(file("\0")),
        Tree::new(),
    ];
    stages.windows(2).for_each(|pair| assert_round_trip(&pair[0], &pair[1]));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, ..drawbridge_test_support::seeded() })]

    #[test]
    fn any_tree_becomes_any_other(before in any_tree(), after in any_tree()) {
        assert_round_trip(&before, &after);
    }
}

/// Few names and few kinds of line, so that two trees have much in common.
fn any_tree() -> impl Strategy<Value = Tree> {
    let path = prop::sample::select(&["a", "a/b", "a/b/c", "a.b", "b", "c d", "é/f"][..]);
    let line = prop::sample::select(&["a\n", "a\n", "a\n", "a\n", "b\n", "\n", "c\r\n", "-"][..]);
    let text = prop::collection::vec(line, 0..60).prop_map(|lines| lines.concat());
    let item = prop_oneof![
        6 => text.clone().prop_map(file),
        1 => text.prop_map(program),
        1 => prop::collection::vec(prop_oneof![Just(0), any::<u8>()], 0..120).prop_map(file),
        1 => prop::sample::select(&["x", "y/z", "."][..]).prop_map(link),
    ];
    prop::collection::vec((path, item), 0..10).prop_map(|items| {
        let mut tree = Tree::new();
        for (path, item) in items {
            tree.retain(|other, _| !other.starts_with(path) && !Path::new(path).starts_with(other));
            tree.insert(path.into(), item);
        }
        tree
    })
}

/// Each item is also added and deleted.
fn assert_all_pairs_round_trip(items: &[Item]) {
    let (mut before, mut after) = (Tree::new(), Tree::new());
    for old in 0..=items.len() {
        for new in 0..=items.len() {
            let path = PathBuf::from(format!("{old}/{new}"));
            before.extend(items.get(old).map(|item| (path.clone(), item.clone())));
            after.extend(items.get(new).map(|item| (path, item.clone())));
        }
    }
    assert_round_trip(&before, &after);
}

fn assert_round_trip(before: &Tree, after: &Tree) {
    let task = Task::new(true, &[]);
    let askers = task.scratch.path().join("askers");
    git(task.scratch.path(), &["init", "--template=", "askers"]);
    for (path, item) in before {
        put(&task.folder, path, item);
        put(&askers, path, item);
    }
    task.begin();
    assert_eq!(tree(&task.work), *before);
    before.keys().for_each(|path| remove(&task.work.join(path)).unwrap());
    after.iter().for_each(|(path, item)| put(&task.work, path, item));
    if before == after {
        return assert!(task.survey().patch.is_none());
    }

    let (patch, patch_file) = (task.patch(), task.patch_file());
    assert_eq!(patch.refused, [""; 0]);
    task.apply(&patch);
    assert_eq!(tree(&task.folder), *after, "by Drawbridge");
    git(&askers, &["apply", patch_file.to_str().unwrap()]);
    assert_eq!(tree(&askers), *after, "by git");
}
