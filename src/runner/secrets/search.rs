//! Finds what a run must not read in a folder, from names alone.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::io::{self, ErrorKind};
#[cfg(unix)]
use std::os::unix::fs::{DirEntryExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::ensure;
use drawbridge_files::VERSION_CONTROL_FOLDERS;
use drawbridge_screen::{is_secret_by_name, secret_places};
use tokio_util::sync::CancellationToken;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HideReason {
    Secret,
    /// A repository's history. It contains every secret that was ever committed, and often a token
    /// for the remote.
    History,
    /// A folder that could not be listed. A run could still open a file in it by guessing the name.
    Unreadable,
}

/// Files and folders, with links resolved.
pub type FoundPaths = BTreeMap<PathBuf, HideReason>;

pub struct SecretSearch {
    deadline: Instant,
    stop: CancellationToken,
    found: FoundPaths,
    /// The inode of each secret that has a hard link, with the devices on which that inode is a
    /// secret.
    hard_linked: HashMap<u64, Vec<u64>>,
}

struct Entry {
    path: PathBuf,
    /// 0 for the top of the search.
    depth: usize,
    is_folder: bool,
    #[cfg(unix)]
    inode: u64,
}

pub const SEARCH_TIME_LIMIT: Duration = Duration::from_secs(60);
/// A longer path could not be given to the sandbox.
const MAX_FOLDER_PATH_BYTES: usize = 2048;

impl SecretSearch {
    pub fn new(stop: CancellationToken) -> Self {
        let deadline = Instant::now() + SEARCH_TIME_LIMIT;
        Self { deadline, stop, found: FoundPaths::new(), hard_linked: HashMap::new() }
    }

    /// Adds the known secret places for which `is_wanted` is false, and the secret files directly
    /// in the home folder.
    pub fn in_home(mut self, home: &Path, is_wanted: impl Fn(&Path) -> bool) -> Self {
        let places = secret_places(home).into_iter().flat_map(dunce::canonicalize);
        for place in places.filter(|place| !is_wanted(place)) {
            // A key in `~/.ssh` is often a link into a folder of dotfiles.
            children(&place).for_each(|child| self.add_file(&child));
            self.add_file(&place);
            if place.is_dir() {
                self.found.insert(place, HideReason::Secret);
            }
        }
        let named = children(home).filter(|path| is_secret_by_name(path));
        named.for_each(|path| self.add_file(&path));
        self
    }

    /// Searches the folders, and returns the outermost of all the paths found. The folders' paths
    /// must contain no links. A folder for which `skips` is true is not entered.
    pub fn in_folders(
        mut self,
        folders: &[&Path],
        skips: impl Fn(&Path) -> bool,
    ) -> anyhow::Result<FoundPaths> {
        for folder in folders {
            self.walk(folder, &skips, Self::check_name)?;
        }
        if !self.hard_linked.is_empty() {
            for folder in folders {
                self.walk(folder, &skips, Self::check_inode)?;
            }
        }
        let is_outermost =
            |path: &Path| !path.ancestors().skip(1).any(|above| self.found.contains_key(above));
        let outermost = self.found.iter().filter(|(path, _)| is_outermost(path));
        Ok(outermost.map(|(path, reason)| (path.clone(), *reason)).collect())
    }

    /// Calls `check` on each file below `top`, and records the folders to hide. A skipped folder is
    /// not even opened, which matters where there are thousands.
    fn walk(
        &mut self,
        top: &Path,
        skips: impl Fn(&Path) -> bool,
        check: fn(&mut Self, &Entry),
    ) -> anyhow::Result<()> {
        let mut pending = Vec::from_iter(self.unless_unreadable(top, Entry::top(top)));
        while let Some(entry) = pending.pop() {
            ensure!(!self.stop.is_cancelled(), "the run was stopped");
            ensure!(
                Instant::now() < self.deadline,
                "searching {} for secrets took over {} s. Choose a smaller folder",
                top.display(),
                SEARCH_TIME_LIMIT.as_secs()
            );
            if !entry.is_folder {
                check(self, &entry);
            } else if entry.depth > 0 && skips(&entry.path) {
                continue;
            } else if let Some(reason) = reason_for_folder(&entry) {
                self.found.insert(entry.path, reason);
            } else if !self.found.contains_key(&entry.path) {
                let listing = self.unless_unreadable(&entry.path, fs::read_dir(&entry.path));
                for child in listing.into_iter().flatten() {
                    let child = child.and_then(|child| Entry::of(&child, entry.depth + 1));
                    pending.extend(self.unless_unreadable(&entry.path, child));
                }
            }
        }
        Ok(())
    }

    /// Hides the path if reading it failed, unless the error is that it no longer exists.
    fn unless_unreadable<T>(&mut self, path: &Path, read: io::Result<T>) -> Option<T> {
        if read.as_ref().is_err_and(|error| error.kind() != ErrorKind::NotFound) {
            self.found.insert(path.to_owned(), HideReason::Unreadable);
        }
        read.ok()
    }

    /// Records a file that has a secret's name, or the bare repository whose `HEAD` it is.
    fn check_name(&mut self, file: &Entry) {
        if is_secret_by_name(&file.path) {
            self.add_file(&file.path);
        } else if file.path.ends_with("HEAD")
            && file.depth > 1
            && let Some(folder) = file.path.parent()
            && ["objects", "refs"].iter().all(|name| folder.join(name).is_dir())
        {
            self.found.insert(folder.to_owned(), HideReason::History);
        }
    }

    /// Records a file that is a hard link to a secret.
    #[cfg(unix)]
    fn check_inode(&mut self, file: &Entry) {
        // The folder's listing gives the inode, so most files need no call of their own.
        if let Some(devices) = self.hard_linked.get(&file.inode)
            && file.path.symlink_metadata().is_ok_and(|metadata| devices.contains(&metadata.dev()))
        {
            self.found.insert(file.path.clone(), HideReason::Secret);
        }
    }

    #[cfg(not(unix))]
    fn check_inode(&mut self, _file: &Entry) {}

    /// Records a secret file or, for a link, its target. Named pipes count too, because password
    /// managers serve `.env` through one.
    fn add_file(&mut self, path: &Path) {
        let Ok(real) = dunce::canonicalize(path) else { return };
        let Ok(metadata) = real.metadata() else { return };
        if metadata.is_dir() || real.starts_with("/dev") {
            return;
        }
        #[cfg(unix)]
        if metadata.nlink() > 1 && metadata.len() > 0 {
            self.hard_linked.entry(metadata.ino()).or_default().push(metadata.dev());
        }
        self.found.insert(real, HideReason::Secret);
    }
}

impl Entry {
    fn top(path: &Path) -> io::Result<Self> {
        let metadata = path.symlink_metadata()?;
        Ok(Self {
            path: path.to_owned(),
            depth: 0,
            is_folder: metadata.is_dir(),
            #[cfg(unix)]
            inode: metadata.ino(),
        })
    }

    fn of(listed: &fs::DirEntry, depth: usize) -> io::Result<Self> {
        Ok(Self {
            path: listed.path(),
            depth,
            is_folder: listed.file_type()?.is_dir(),
            #[cfg(unix)]
            inode: listed.ino(),
        })
    }
}

fn reason_for_folder(folder: &Entry) -> Option<HideReason> {
    if folder.depth > 0 && VERSION_CONTROL_FOLDERS.iter().any(|name| folder.path.ends_with(name)) {
        Some(HideReason::History)
    } else if folder.path.as_os_str().len() > MAX_FOLDER_PATH_BYTES {
        Some(HideReason::Unreadable)
    } else {
        // In a folder such as `.ssh`, a file of any name is a secret.
        is_secret_by_name(&folder.path.join("file")).then_some(HideReason::Secret)
    }
}

fn children(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_search_that_runs_out_of_time_gives_no_result() {
        let folder = tempfile::tempdir().unwrap();
        let search = SecretSearch {
            deadline: Instant::now(),
            ..SecretSearch::new(CancellationToken::new())
        };
        let error = search.in_folders(&[folder.path()], |_| false).unwrap_err();
        assert!(error.to_string().contains("Choose a smaller folder"));
    }
}
