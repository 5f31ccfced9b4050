//! The index changes how long a review takes, and never what it finds.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::*;
use crate::IndexStore;

#[test]
fn callers_are_found_before_during_and_after_the_build_and_after_files_change() {
    let caller = "import shared\ndef run():\n    shared.private_helper()\n";
    let large = "def filler():\n    return 1\n".repeat(2_000);
    let project = Project::of(&[("one.py", caller), ("large.py", &large)]);
    let (store, builds) = (tempfile::tempdir().unwrap(), Arc::new(AtomicUsize::new(0)));
    let projects = || {
        let builds = builds.clone();
        let start_build =
            Arc::new(move |_: &std::path::Path| _ = builds.fetch_add(1, Ordering::Relaxed));
        Projects::new(IndexStore::Folder { folder: store.path().join("index"), start_build })
    };
    let callers_in = |projects| {
        let draft = project.draft("shared.py", "def private_helper():\n    pass\n", "x = 1\n");
        let review = gate().in_projects(projects).review(vec![draft]);
        let files = review.findings.into_iter().flat_map(|finding| finding.callers);
        (Vec::from_iter(files.map(|caller| caller.file)).join(" "), builds.load(Ordering::Relaxed))
    };
    let callers = || callers_in(projects());
    let callers_in_scan = || callers_in(projects().for_scan(Default::default()));
    assert_eq!(callers_in_scan(), ("one.py".into(), 0));
    assert!(!store.path().join("index").exists());
    assert_eq!(callers(), ("one.py".into(), 1));
    assert_eq!(projects().build_index(project.0.path()).unwrap(), Some(2));
    assert_eq!(callers(), ("one.py".into(), 1));

    // A file with the same content is not parsed again, and a small change needs no build.
    project.write("large.py", &large);
    project.write("one.py", "");
    project.write("two.py", caller);
    assert_eq!(callers_in_scan(), ("two.py".into(), 1));
    assert_eq!(callers(), ("two.py".into(), 1));

    for file in fs::read_dir(store.path().join("index")).unwrap().map(|entry| entry.unwrap().path())
    {
        let bytes = fs::read(&file).unwrap();
        assert!(!String::from_utf8_lossy(&bytes).contains("private_helper"));
        fs::write(file, &bytes[..bytes.len() / 2]).unwrap();
    }
    assert_eq!(callers(), ("two.py".into(), 2));
}

#[test]
fn a_caller_is_found_among_many_that_use_the_same_names() {
    let project = Project::of(&[]);
    for number in 0..80 {
        project
            .write(&format!("f{number}/service.ts"), "import { find } from './store';\nfind();\n");
    }
    let draft = || project.draft("f79/store.ts", "export function find() {}\n", "let a;\n");
    for store in [IndexStore::None, IndexStore::Memory(Arc::default())] {
        let review = gate().in_projects(Projects::new(store)).review(vec![draft()]);
        assert_eq!(
            review.findings[0].message,
            "`find` is gone, but is still used in f79/service.ts."
        );
    }
}
