use std::time::{Duration, Instant};

use super::patch::diff::write_hunks;
use super::patch::merge::merge;
use super::{apply, disk, names};

drawbridge_test_support::fuzz_targets!(patches);

thread_local! {
    static FOLDER: tempfile::TempDir = {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("a.txt"), "1\n2\n3\n4\n5\n6\n7\n8\n9\n").unwrap();
        folder
    };
}

/// Reads the input as a patch, which is planned but not applied, and then as two texts with a NUL
/// between them.
fn patches(input: &[u8]) {
    let root = FOLDER.with(|folder| disk::open_root(folder.path()).unwrap());
    for path in apply::plan(&root, input, &Default::default()).unwrap_or_default().keys() {
        let leaves = |name: &[u8]| matches!(name, b"" | b"." | b"..") || names::is_git(name);
        assert!(!path.names().any(leaves));
    }
    let [old, new] = input.splitn(2, |&byte| byte == 0).collect::<Vec<_>>()[..] else { return };
    let mut patch = b"--- a\n+++ b\n".to_vec();
    write_hunks(old, new, Instant::now() + Duration::from_secs(60), &mut patch);
    assert_eq!(merge(old, diffy::Patch::from_bytes(&patch).unwrap().hunks()).unwrap(), new);
}
