//! Keeps the screens informed of the values in the projects' secret files, such as `.env`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use drawbridge_platform::read_regular;
use drawbridge_screen::{KnownSecrets, is_secret_by_name};
use ignore::WalkBuilder;

use crate::categories::{is_generated_folder, is_history};

/// How often each project is searched in full. In between, only the folders nearest to its top are
/// watched.
const SEARCH_INTERVAL: Duration = Duration::from_secs(240);
const WATCHED_DEPTH: usize = 2;
/// This limit and the next two apply to each project separately.
const MAX_WATCHED_FOLDERS: usize = 100;
const MAX_SEARCHED_ENTRIES: usize = 200_000;
const MAX_FILES: usize = 200;
const MAX_FILE_BYTES: u64 = 256 * 1024;

/// A path's length and modification time, or `None` if the path is gone.
type Stamp = Option<(u64, SystemTime)>;

#[derive(Default)]
pub struct ProjectSecrets {
    projects: Vec<String>,
    searched_at: Option<Instant>,
    watched: BTreeMap<PathBuf, Stamp>,
    files: BTreeMap<PathBuf, Stamp>,
}

impl ProjectSecrets {
    /// Returns the current secret values if they may have changed. Otherwise, no file is read.
    pub fn refresh(&mut self, projects: Vec<String>) -> Option<KnownSecrets> {
        let before = self.files.clone();
        if self.searched_at.is_none() || projects != self.projects {
            *self = Self { searched_at: Some(Instant::now()), ..Self::default() };
            projects.iter().for_each(|folder| self.search(Path::new(folder), None));
            self.projects = projects;
        }
        for (folder, earlier) in self.watched.clone() {
            if stamp(&folder) != earlier {
                self.search(&folder, Some(1));
            }
        }
        self.files.iter_mut().for_each(|(path, known)| *known = stamp(path));
        (self.files != before).then(|| {
            let mut known = KnownSecrets::default();
            let contents = self.files.keys().flat_map(|path| read_regular(path, MAX_FILE_BYTES));
            contents.for_each(|content| known.add_file(&content));
            known
        })
    }

    /// If the last full search is old, makes the next refresh search in full.
    pub fn expire_search(&mut self) {
        self.searched_at.take_if(|at| at.elapsed() > SEARCH_INTERVAL);
    }

    pub fn is_empty(&self) -> bool {
        self.projects.is_empty()
    }

    fn search(&mut self, top: &Path, max_depth: Option<usize>) {
        // The stamp is taken first, so that a file that appears during the search is not missed.
        self.watched.insert(top.to_owned(), stamp(top));
        let mut walk = WalkBuilder::new(top);
        walk.standard_filters(false).max_depth(max_depth).filter_entry(|entry| {
            let is_folder = entry.file_type().is_some_and(|kind| kind.is_dir());
            !(is_folder && (is_history(entry.path(), false) || is_generated_folder(entry.path())))
        });
        let (mut folders, mut files) = (Vec::new(), Vec::new());
        for entry in walk.build().flatten().take(MAX_SEARCHED_ENTRIES) {
            if !entry.file_type().is_some_and(|kind| kind.is_dir()) {
                files.extend(
                    is_secret_by_name(entry.path()).then(|| (entry.depth(), entry.into_path())),
                );
            } else if entry.depth() <= WATCHED_DEPTH {
                folders.push((entry.depth(), entry.into_path()));
            }
        }
        folders.sort();
        files.sort();
        let room = (MAX_WATCHED_FOLDERS * self.projects.len()).saturating_sub(self.watched.len());
        let room = if max_depth.is_some() { room } else { MAX_WATCHED_FOLDERS };
        for (_, folder) in folders.into_iter().take(room) {
            // A folder that has no stamp yet is searched once more at the next refresh.
            self.watched.entry(folder).or_default();
        }
        self.files.extend(files.into_iter().take(MAX_FILES).map(|(_, path)| (path, None)));
    }
}

fn stamp(path: &Path) -> Stamp {
    let metadata = path.metadata().ok()?;
    Some((metadata.len(), metadata.modified().ok()?))
}

#[cfg(test)]
#[test]
fn the_values_are_read_again_only_when_a_secret_file_changes() {
    let folder = tempfile::tempdir().unwrap();
    let write = |path: &str, content: &str| {
        let path = folder.path().join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    };
    let mut secrets = ProjectSecrets::default();
    let projects = vec![folder.path().to_str().unwrap().to_owned()];
    write("a/b/c/.env", "A=1");
    write("node_modules/a/.env", "A=1");
    assert!(secrets.refresh(projects.clone()).is_some());
    assert_eq!(Vec::from_iter(secrets.files.keys()), [&folder.path().join("a/b/c/.env")]);
    assert!(secrets.refresh(projects.clone()).is_none());
    write("a/b/c/.env", "A=22");
    assert!(secrets.refresh(projects).is_some());
    assert!(secrets.refresh(Vec::new()).is_some() && secrets.files.is_empty());
}
