use std::os::unix::fs::{PermissionsExt, symlink};

use super::*;

struct Rig {
    root: PathBuf,
    snapshots: Snapshots,
    _scratch: tempfile::TempDir,
}

impl Rig {
    fn new() -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let root = resolve(scratch.path());
        let snapshots = Snapshots::at(root.join("store"), Seal(root.join("private/key")));
        Self { snapshots, root, _scratch: scratch }
    }

    /// As a guarded agent does it.
    fn edit(&self, name: &str, content: &str) {
        let path = self.root.join(name);
        if let Ok(before) = fs::read(&path) {
            self.snapshots.keep(&path, &before, Timestamp::now()).unwrap();
        }
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    fn versions(&self, name: &str) -> Vec<Version> {
        self.snapshots.history(&self.root.join(name)).versions
    }

    /// What the file then holds.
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
    let rig = Rig::new();
    assert!(rig.restore("a", None).unwrap_err().contains("no snapshot"));
    ["one", "two", "three", "three"].iter().for_each(|content| rig.edit("a", content));
    assert_eq!(rig.restore("a", None).unwrap(), "two");
    rig.edit("a", "four");
    assert_eq!(rig.restore("a", Some(1)).unwrap(), "one");
    assert_eq!(rig.restore("a", None).unwrap(), "four");
    assert!(rig.restore("a", Some(0)).unwrap_err().contains("no version 0"));
}

#[test]
fn a_deleted_file_returns_with_its_folder_and_its_mode() {
    let rig = Rig::new();
    let path = rig.root.join("bin/run");
    let set_mode = |mode| fs::set_permissions(&path, fs::Permissions::from_mode(mode)).unwrap();
    rig.edit("bin/run", "one");
    set_mode(0o750);
    rig.edit("bin/run", "two");
    set_mode(0o640);
    rig.restore("bin/run", None).unwrap();
    assert_eq!(mode_of(&path), Some(0o640));
    fs::remove_dir_all(rig.root.join("bin")).unwrap();
    assert_eq!(rig.restore("bin/run", Some(1)).unwrap(), "one");
    assert_eq!(mode_of(&path), Some(0o750));
}

#[test]
fn a_file_is_found_by_any_name_that_it_had() {
    let rig = Rig::new();
    rig.edit("real/a", "one");
    symlink("real/a", rig.root.join("link")).unwrap();
    rig.edit("link", "two");
    assert_eq!(rig.restore("real/../real/a", None).unwrap(), "one");
    assert_eq!(rig.restore("link", None).unwrap(), "two");
    assert!(rig.root.join("link").is_symlink());
}

#[test]
fn nothing_is_written_through_a_link_put_there_since() {
    for (replaced, by) in [("mine/a", "../other/a"), ("mine", "other")] {
        let rig = Rig::new();
        for content in ["one", "two"] {
            rig.edit("mine/a", content);
            rig.edit("other/a", &format!("other {content}"));
        }
        fs::rename(rig.root.join(replaced), rig.root.join("away")).unwrap();
        symlink(by, rig.root.join(replaced)).unwrap();
        assert!(rig.restore("mine/a", None).unwrap_err().contains("through a link"));
        assert_eq!(rig.read("other/a"), "other two");
    }
}

#[test]
fn damage_is_noticed_and_the_next_snapshot_heals_it() {
    let rig = Rig::new();
    ["one", "two"].iter().for_each(|content| rig.edit("a", content));
    fs::write(rig.snapshots.content_file(&rig.versions("a")[0]), "eno").unwrap();
    assert!(rig.restore("a", None).unwrap_err().contains("damaged"));
    assert_eq!(rig.read("a"), "two");
    ["one", "three"].iter().for_each(|content| rig.edit("b", content));
    assert_eq!(rig.restore("a", None).unwrap(), "one");
    fs::write(rig.snapshots.folder.join("usage"), "").unwrap();
    rig.edit("a", "four");
    assert_eq!(rig.versions("a").len(), 3);
}

#[test]
fn a_damaged_list_names_no_file_outside_the_store() {
    let rig = Rig::new();
    ["one", "two"].iter().for_each(|content| rig.edit("a", content));
    let list = rig.snapshots.list_file(rig.versions("a")[0].generation, &rig.root.join("a"));
    fs::write(list, "{\"at\":1,\"bytes\":3,\"hash\":\"../../a\"}\n{\"at\":").unwrap();
    rig.edit("a", "three");
    assert_eq!(rig.versions("a").len(), 1);
}

#[test]
fn what_is_too_large_to_keep_is_not_overwritten() {
    let rig = Rig::new();
    let large = "x".repeat(MAX_SNAPSHOT_BYTES as usize + 1);
    ["one", &large].iter().for_each(|content| rig.edit("a", content));
    assert!(rig.restore("a", None).unwrap_err().contains("Move it away"));
    assert!(rig.snapshots.keep(&rig.root, large.as_bytes(), Timestamp::now()).is_err());
}

#[test]
fn the_store_is_private_and_drops_its_oldest_at_the_cap() {
    let mut rig = Rig::new();
    rig.snapshots.generation_bytes = 64 * 1024;
    ["one", "two"].iter().for_each(|content| rig.edit("old", content));
    (0..200).for_each(|number| rig.edit("a", &format!("{number:10000}")));
    assert!(rig.stored().map(|file| file.len()).sum::<u64>() <= GENERATIONS * 64 * 1024);
    assert!(rig.stored().all(|file| file.permissions().mode() & 0o077 == 0));
    assert!(rig.versions("old").is_empty());
    assert!(rig.versions("a").len() > 20);
    assert_eq!(rig.restore("a", None).unwrap().trim(), "198");
}

#[test]
fn parallel_hooks_lose_neither_a_snapshot_nor_the_count() {
    let rig = Rig::new();
    std::thread::scope(|scope| {
        for thread in 0..8 {
            let (snapshots, path) = (&rig.snapshots, rig.root.join("a"));
            scope.spawn(move || {
                for content in (0..25).map(|number| [thread, number]) {
                    snapshots.keep(&path, &content, Timestamp::now()).unwrap();
                }
            });
        }
    });
    assert_eq!(rig.versions("a").len(), 200);
    let (_, used) = rig.snapshots.read_usage(&mut rig.snapshots.lock().unwrap());
    let files = rig.stored().filter(|file| file.is_file()).map(|file| file.len() + BYTES_PER_FILE);
    assert_eq!(used, files.sum::<u64>() - (41 + BYTES_PER_FILE));
}
