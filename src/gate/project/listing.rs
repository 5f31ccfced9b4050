//! Lists a project's own code files. It follows no link, and reads no ignore file, since an agent
//! could use one to hide code.

use std::fs::{self, Metadata};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use drawbridge_model::is_dependency_folder;

use super::index::in_parallel;
use crate::Language;

/// A code file that the walk found. Its name is relative to the project.
pub struct Listed {
    pub name: String,
    pub size: u64,
    /// When the file last changed, in nanoseconds since 1970.
    pub changed_at: u64,
}

/// Yields the files of many folders at a time, in no order. The folders are read in parallel.
pub struct Walk<'a> {
    root: &'a Path,
    deadline: Instant,
    is_wanted: fn(Language) -> bool,
    /// Whether the root is, or contains, the home folder or the temporary folder. Its subfolders
    /// are then not read.
    is_shared: bool,
    /// The folders that have not been read. Each but the root ends in a slash.
    pending: Vec<String>,
}

#[derive(Default)]
struct Contents {
    files: Vec<Listed>,
    folders: Vec<String>,
}

const FOLDERS_AT_ONCE: usize = 1024;
const GENERATED_FOLDERS: [&str; 7] =
    ["__pycache__", "dist", "build", "target", "coverage", "vendor", "bower_components"];
const LISTING_TIME: Duration = Duration::from_secs(1);

/// The relative paths of the code files that were written at or after `time`, as far as they can
/// be listed in a second.
pub fn changed_since(root: &Path, time: SystemTime) -> Vec<PathBuf> {
    let files = Walk::new(root, Instant::now() + LISTING_TIME, |_| true).flatten();
    let changed = files.filter(|file| file.changed_at >= nanoseconds(time));
    let mut names = Vec::from_iter(changed.map(|file| file.name));
    names.sort_unstable();
    names.iter().map(|name| name.split('/').collect()).collect()
}

/// Returns the files sorted by name, and whether the list is complete.
pub fn list(
    root: &Path,
    deadline: Instant,
    is_wanted: fn(Language) -> bool,
) -> (Vec<Listed>, bool) {
    let mut walk = Walk::new(root, deadline, is_wanted);
    let mut files = Vec::from_iter(walk.by_ref().flatten());
    files.sort_unstable_by(|a, b| a.name.cmp(&b.name));
    (files, walk.pending.is_empty())
}

impl<'a> Walk<'a> {
    pub fn new(root: &'a Path, deadline: Instant, is_wanted: fn(Language) -> bool) -> Self {
        // These folders contain projects, but are not projects themselves.
        let shared = [std::env::home_dir().unwrap_or_default(), std::env::temp_dir()];
        let is_shared = shared.iter().any(|folder| folder.starts_with(root));
        Self { root, deadline, is_wanted, is_shared, pending: vec![String::new()] }
    }

    fn read(&self, folder: &str) -> Contents {
        let mut contents = Contents::default();
        for entry in fs::read_dir(self.root.join(folder)).into_iter().flatten().flatten() {
            let (Ok(name), Ok(kind)) = (entry.file_name().into_string(), entry.file_type()) else {
                continue;
            };
            if name == "pyvenv.cfg" && !folder.is_empty() {
                return Contents::default();
            } else if name.starts_with('.') {
            } else if kind.is_dir() {
                let is_generated =
                    GENERATED_FOLDERS.contains(&&*name) || is_dependency_folder(name.as_ref());
                let is_entered = !self.is_shared && !is_generated;
                contents.folders.extend(is_entered.then(|| format!("{folder}{name}/")));
            } else if kind.is_file()
                && Language::of(Path::new(&name)).is_some_and(self.is_wanted)
                && let Ok(metadata) = entry.metadata()
            {
                contents.files.push(Listed {
                    name: [folder, &name].concat(),
                    size: metadata.len(),
                    changed_at: changed_at(&metadata),
                });
            }
        }
        contents
    }
}

impl Iterator for Walk<'_> {
    type Item = Vec<Listed>;

    fn next(&mut self) -> Option<Vec<Listed>> {
        if self.pending.is_empty() || Instant::now() >= self.deadline {
            return None;
        }
        let folders = self.pending.drain(self.pending.len().saturating_sub(FOLDERS_AT_ONCE)..);
        let mut batch = Vec::from_iter(folders.map(|folder| (folder, None)));
        in_parallel(&mut batch, |(folder, contents)| {
            *contents = (Instant::now() < self.deadline).then(|| self.read(folder));
        });
        let mut files = Vec::new();
        for (folder, contents) in batch {
            // A folder that was not read before the deadline stays pending.
            let contents = contents.unwrap_or(Contents { files: vec![], folders: vec![folder] });
            files.extend(contents.files);
            self.pending.extend(contents.folders);
        }
        Some(files)
    }
}

/// Returns when the file last changed. `cp -p` and `mv` keep a file's modification time, but not
/// its status change time.
#[cfg(unix)]
fn changed_at(metadata: &Metadata) -> u64 {
    use std::os::unix::fs::MetadataExt;
    let seconds = metadata.ctime().cast_unsigned();
    seconds.wrapping_mul(1_000_000_000).wrapping_add(metadata.ctime_nsec().cast_unsigned())
}

#[cfg(not(unix))]
fn changed_at(metadata: &Metadata) -> u64 {
    metadata.modified().map_or(0, nanoseconds)
}

fn nanoseconds(time: SystemTime) -> u64 {
    time.duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos() as u64
}

#[cfg(test)]
#[test]
fn every_folder_is_listed_unless_time_runs_out() {
    let project = tempfile::tempdir().unwrap();
    let mut own = Vec::from_iter((0..=FOLDERS_AT_ONCE).map(|number| format!("{number}/a.py")));
    own.extend(["7/deep/er/b.py".to_owned(), "top.py".to_owned()]);
    own.sort();
    for name in own.iter().map(String::as_str).chain(["env/pyvenv.cfg", "env/lib/a.py"]) {
        let path = project.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, "").unwrap();
    }
    let names = |time| {
        let (files, is_complete) = list(project.path(), Instant::now() + time, |_| true);
        (Vec::from_iter(files.into_iter().map(|file| file.name)), is_complete)
    };
    assert_eq!(names(Duration::from_secs(600)), (own, true));
    assert_eq!(names(Duration::ZERO), (vec![], false));
}
