use std::os::unix::fs::{PermissionsExt, symlink};

use super::*;

struct Fixture {
    root: PathBuf,
    snapshots: Snapshots,
    _scratch: tempfile::TempDir,
}

impl Fixture {
    fn new() -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let root = resolve(scratch.path());
        let snapshots = Snapshots::at(root.join("store"), FileCipher(root.join("private/key")));
        Self { snapshots, root, _scratch: scratch }
    }

    /// Edits a file in the way that a guarded agent does.
    fn edit(&self, name: &str, content: &str) {
        let path = self.root.join(name);
        if let Ok(before) = fs::read(&path) {
            self.snapshots.keep(&path, &before, Timestamp::now()).unwrap();
        }
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    fn versions(&self, name: &str) -> Vec<SnapshotVersion> {
        self.snapshots.history(&self.root.join(name)).versions
    }

    /// Restores a snapshot, and returns the file's content afterwards.
    fn restore(&self, name: &str, number: Option<usize>) -> Result<String, String> {
        let history = self.snapshots.history(&self.root.join(name));
        let restored = self.snapshots.restore(&history, number, Timestamp::now());
        restored.map(|_| self.read(name)).map_err(|error| format!("{error:#}"))
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.root.join(name)).unwrap()
    }

    fn stored(&self) -> impl Iterator<Item = fs::Metadata> {
        let entries = walkdir::WalkDir::new(&self.snapshots.folder).into_iter();
        entries.map(|entry| entry.unwrap().metadata().unwrap())
    }
}

#[test]
fn a_restore_takes_the_newest_that_differs_and_can_be_undone() {
    let fixture = Fixture::new();
    assert!(fixture.restore("a", None).unwrap_err().contains("no snapshot"));
    ["one", "two", "three", "three"].iter().for_each(|content| fixture.edit("a", content));
    assert_eq!(fixture.restore("a", None).unwrap(), "two");
    fixture.edit("a", "four");
    assert_eq!(fixture.restore("a", Some(1)).unwrap(), "one");
    assert_eq!(fixture.restore("a", None).unwrap(), "four");
    assert!(fixture.restore("a", Some(0)).unwrap_err().contains("no version 0"));
}

#[test]
fn a_deleted_file_returns_with_its_folder_and_its_mode() {
    let fixture = Fixture::new();
    let path = fixture.root.join("bin/run");
    let set_mode = |mode| fs::set_permissions(&path, fs::Permissions::from_mode(mode)).unwrap();
    fixture.edit("bin/run", "one");
    set_mode(0o750);
    fixture.edit("bin/run", "two");
    set_mode(0o640);
    fixture.restore("bin/run", None).unwrap();
    assert_eq!(mode_of(&path), Some(0o640));
    fs::remove_dir_all(fixture.root.join("bin")).unwrap();
    assert_eq!(fixture.restore("bin/run", Some(1)).unwrap(), "one");
    assert_eq!(mode_of(&path), Some(0o750));
}

#[test]
fn a_file_is_found_by_any_name_that_it_had() {
    let fixture = Fixture::new();
    fixture.edit("real/a", "one");
    symlink("real/a", fixture.root.join("link")).unwrap();
    fixture.edit("link", "two");
    assert_eq!(fixture.restore("real/../real/a", None).unwrap(), "one");
    assert_eq!(fixture.restore("link", None).unwrap(), "two");
    assert!(fixture.root.join("link").is_symlink());
}

#[test]
fn nothing_is_written_through_a_link_put_there_since() {
    for (replaced, by) in [("mine/a", "../other/a"), ("mine", "other")] {
        let fixture = Fixture::new();
        for content in ["one", "two"] {
            fixture.edit("mine/a", content);
            fixture.edit("other/a", &format!("other {content}"));
        }
        fs::rename(fixture.root.join(replaced), fixture.root.join("away")).unwrap();
        symlink(by, fixture.root.join(replaced)).unwrap();
        assert!(fixture.restore("mine/a", None).unwrap_err().contains("through a link"));
        assert_eq!(fixture.read("other/a"), "other two");
    }
}

#[test]
fn damage_is_noticed_and_the_next_snapshot_heals_it() {
    let fixture = Fixture::new();
    ["one", "two"].iter().for_each(|content| fixture.edit("a", content));
    fs::write(fixture.snapshots.content_file(&fixture.versions("a")[0]), "eno").unwrap();
    assert!(fixture.restore("a", None).unwrap_err().contains("damaged"));
    assert_eq!(fixture.read("a"), "two");
    ["one", "three"].iter().for_each(|content| fixture.edit("b", content));
    assert_eq!(fixture.restore("a", None).unwrap(), "one");
    fs::write(fixture.snapshots.folder.join("usage"), "").unwrap();
    fixture.edit("a", "four");
    assert_eq!(fixture.versions("a").len(), 3);
}

#[test]
fn a_damaged_list_names_no_file_outside_the_store() {
    let fixture = Fixture::new();
    ["one", "two"].iter().for_each(|content| fixture.edit("a", content));
    let list =
        fixture.snapshots.list_file(fixture.versions("a")[0].generation, &fixture.root.join("a"));
    fs::write(list, "{\"at\":1,\"bytes\":3,\"hash\":\"../../a\"}\n{\"at\":").unwrap();
    fixture.edit("a", "three");
    assert_eq!(fixture.versions("a").len(), 1);
}

#[test]
fn what_is_too_large_to_keep_is_not_overwritten() {
    let fixture = Fixture::new();
    let large = "x".repeat(MAX_SNAPSHOT_BYTES as usize + 1);
    ["one", &large].iter().for_each(|content| fixture.edit("a", content));
    assert!(fixture.restore("a", None).unwrap_err().contains("Move it away"));
    assert!(fixture.snapshots.keep(&fixture.root, large.as_bytes(), Timestamp::now()).is_err());
}

#[test]
fn the_store_is_private_and_drops_its_oldest_at_the_cap() {
    let mut fixture = Fixture::new();
    fixture.snapshots.generation_bytes = 64 * 1024;
    ["one", "two"].iter().for_each(|content| fixture.edit("old", content));
    (0..50).for_each(|number| fixture.edit("a", &format!("{number:10000}")));
    assert!(fixture.stored().map(|file| file.len()).sum::<u64>() <= GENERATIONS * 64 * 1024);
    assert!(fixture.stored().all(|file| file.permissions().mode() & 0o077 == 0));
    assert!(fixture.versions("old").is_empty());
    assert!(fixture.versions("a").len() > 20);
    assert_eq!(fixture.restore("a", None).unwrap().trim(), "48");
}

#[test]
fn parallel_hooks_lose_neither_a_snapshot_nor_the_count() {
    let fixture = Fixture::new();
    std::thread::scope(|scope| {
        for thread in 0..8 {
            let snapshots = &fixture.snapshots;
            let path = fixture.root.join("a");
            scope.spawn(move || {
                for content in (0..25).map(|number| [thread, number]) {
                    snapshots.keep(&path, &content, Timestamp::now()).unwrap();
                }
            });
        }
    });
    assert_eq!(fixture.versions("a").len(), 200);
    let (_, used) = fixture.snapshots.read_usage(&mut fixture.snapshots.lock().unwrap());
    let files =
        fixture.stored().filter(|file| file.is_file()).map(|file| file.len() + BYTES_PER_FILE);
    assert_eq!(used, files.sum::<u64>() - (41 + BYTES_PER_FILE));
}
