//! Lists what a folder holds, from metadata alone.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::path::Path;

use anyhow::{Context, ensure};
use cap_fs_ext::DirExt;
use cap_std::fs::{Dir, Metadata};
use drawbridge_model::FileChange;
use drawbridge_model::limits::{MAX_ENTRIES, MAX_PATHS_BYTES};
use serde::{Deserialize, Serialize};

use super::disk::Mode;
use super::names::{is_git, is_too_deep};
use super::path::TreePath;
use super::scope::WorktreeScope;

/// Like git, it has no entry for a folder that could be entered.
pub type Listing = BTreeMap<TreePath, Entry>;

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    pub kind: Kind,
    pub bytes: u64,
    pub to_stored: Stamp,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    Blob(Mode),
    /// A pipe, a socket or a device.
    Special,
    Git,
    /// Unreadable or too deep, so what it holds is unknown.
    Closed,
}

/// Differs after any write. On Unix a program cannot set it back.
#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp {
    pub seconds: i64,
    nanoseconds: i64,
    inode: u64,
}

/// A file or folder that is not listed, and nor is anything in it.
#[derive(Clone)]
pub struct Ignored {
    pub path: TreePath,
    pub is_folder: bool,
}

pub struct Walk<'a> {
    pub scope: &'a mut WorktreeScope,
    /// Where the folder is, if the scope is still to be learned from it.
    pub learn_from: Option<&'a Path>,
    /// A run in place can change what a copy would not hold. So this also lists ignored files
    /// outside ignored folders, such as `.env`, and the parts of `.git` that name programs.
    pub in_place: bool,
}

struct Descent<'a> {
    walk: Walk<'a>,
    listing: Listing,
    ignored: Vec<Ignored>,
    entries: usize,
    path_bytes: usize,
}

/// What is listed of a folder.
#[derive(Clone, Copy, PartialEq)]
enum Sight {
    Unignored,
    Tracked,
    GitPrograms,
    Everything,
}

impl Walk<'_> {
    pub fn run(self, root: &Dir) -> anyhow::Result<Listing> {
        self.run_noting_ignored(root).map(|(listing, _)| listing)
    }

    pub fn run_noting_ignored(self, root: &Dir) -> anyhow::Result<(Listing, Vec<Ignored>)> {
        let (listing, ignored) = Default::default();
        let mut descent = Descent { walk: self, listing, ignored, entries: 0, path_bytes: 0 };
        let names = names(root).context("The folder cannot be read")?;
        descent.enter(root, names, &TreePath::default(), Sight::Unignored)?;
        Ok((descent.listing, descent.ignored))
    }
}

impl Descent<'_> {
    fn enter(
        &mut self,
        folder: &Dir,
        names: Vec<OsString>,
        path: &TreePath,
        sight: Sight,
    ) -> anyhow::Result<()> {
        self.entries += names.len();
        self.path_bytes += names.iter().map(|name| path.0.len() + name.len()).sum::<usize>();
        ensure!(
            self.entries <= MAX_ENTRIES && self.path_bytes <= MAX_PATHS_BYTES,
            "The folder holds more than {MAX_ENTRIES} files and folders, or too much in their \
             names, outside the folders that git ignores"
        );
        if let Some(top) = self.walk.learn_from {
            self.walk.scope.learn(top, path, folder)?;
        }
        for name in names {
            let path = path.join(name.as_encoded_bytes());
            let metadata = folder.symlink_metadata(&name).ok();
            let is_folder = metadata.as_ref().is_some_and(Metadata::is_dir);
            let Some(sight) = self.sight_of(&path, is_folder, sight) else {
                self.ignored.push(Ignored { path, is_folder });
                continue;
            };
            let kind = match &metadata {
                _ if !self.walk.in_place && is_git(path.name()) => Kind::Git,
                _ if is_too_deep(&path) => Kind::Closed,
                None => Kind::Closed,
                Some(metadata) if !is_folder => {
                    Mode::of(metadata).map_or(Kind::Special, Kind::Blob)
                }
                Some(_) => match open(folder, &name) {
                    Err(_) => Kind::Closed,
                    Ok((inner, names)) => {
                        self.enter(&inner, names, &path, sight)?;
                        continue;
                    }
                },
            };
            let (bytes, to_stored) =
                metadata.map(|it| (it.len(), Stamp::of(&it))).unwrap_or_default();
            self.listing.insert(path, Entry { kind, bytes, to_stored });
        }
        Ok(())
    }

    /// `None` if it is not listed at all.
    fn sight_of(&self, path: &TreePath, is_folder: bool, around: Sight) -> Option<Sight> {
        let Walk { scope, in_place, .. } = &self.walk;
        match around {
            Sight::Everything => Some(around),
            Sight::GitPrograms => {
                let names = [&b"commondir"[..], b"config", b"config.worktree", b"hooks"];
                names.contains(&path.name()).then_some(Sight::Everything)
            }
            _ if is_git(path.name()) => Some(Sight::GitPrograms),
            _ if scope.included.contains_key(path) => Some(Sight::Unignored),
            Sight::Unignored if (*in_place && !is_folder) || !scope.ignores(path, is_folder) => {
                Some(around)
            }
            _ => scope.tracks(path, is_folder).then_some(Sight::Tracked),
        }
    }
}

impl Stamp {
    #[cfg(unix)]
    fn of(metadata: &Metadata) -> Self {
        use cap_std::fs::MetadataExt;
        Self {
            seconds: metadata.ctime(),
            nanoseconds: metadata.ctime_nsec(),
            inode: metadata.ino(),
        }
    }

    #[cfg(not(unix))]
    fn of(metadata: &Metadata) -> Self {
        let modified = metadata.modified().ok().map(|time| time.into_std());
        let since = modified.and_then(|time| time.duration_since(std::time::UNIX_EPOCH).ok());
        let since = since.unwrap_or_default();
        Self {
            seconds: since.as_secs().cast_signed(),
            nanoseconds: since.subsec_nanos().into(),
            inode: 0,
        }
    }
}

/// For a path that `before` does not list. A folder that was there, and is now closed, is not new.
pub fn arrival(before: &Listing, path: &TreePath, entry: &Entry) -> FileChange {
    let was_open = entry.kind == Kind::Closed && before.range(path.below()).next().is_some();
    if was_open { FileChange::Modified } else { FileChange::Added }
}

/// The paths that are gone. What lies in a closed folder may still be there.
pub fn deleted<'a>(before: &'a Listing, after: &'a Listing) -> impl Iterator<Item = &'a TreePath> {
    let is_closed = |path| after.get(&path).is_some_and(|entry| entry.kind == Kind::Closed);
    before.keys().filter(move |path| !after.contains_key(path) && !path.above().any(is_closed))
}

fn open(parent: &Dir, name: &OsString) -> io::Result<(Dir, Vec<OsString>)> {
    let folder = parent.open_dir_nofollow(name)?;
    names(&folder).map(|names| (folder, names))
}

fn names(folder: &Dir) -> io::Result<Vec<OsString>> {
    folder.entries()?.take(MAX_ENTRIES + 1).map(|entry| Ok(entry?.file_name())).collect()
}
