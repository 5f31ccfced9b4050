//! Lists a folder's contents from metadata alone, without following symbolic links.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::path::Path;
use std::time::Instant;

use anyhow::{Context, ensure};
use cap_fs_ext::DirExt;
use cap_std::fs::{Dir, Metadata};
use drawbridge_model::FileChange;
use drawbridge_model::limits::{MAX_ENTRIES, MAX_PATHS_BYTES};
use serde::{Deserialize, Serialize};

use super::dependencies::is_generated_folder;
use super::disk::Mode;
use super::names::{is_git, is_too_deep};
use super::path::TreePath;
use super::scope::WorktreeScope;

/// The files below a folder. As in git, a folder has no entry of its own, unless it could not be
/// read.
pub type TreeListing = BTreeMap<TreePath, FileState>;

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileState {
    pub kind: FileKind,
    pub bytes: u64,
    pub stamp: ChangeStamp,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum FileKind {
    Blob(Mode),
    /// A pipe, a socket or a device.
    Special,
    /// A `.git` file or folder, which is not entered.
    Git,
    /// Unreadable or nested too deeply, so its contents are unknown.
    Closed,
}

/// A file's change time and inode. Changes on every write. On Unix, a program cannot set it back.
#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ChangeStamp {
    pub seconds: i64,
    nanoseconds: i64,
    inode: u64,
}

/// An ignored file or folder. Neither it nor its contents are listed.
#[derive(Clone)]
pub struct IgnoredPath {
    pub path: TreePath,
    pub is_folder: bool,
}

/// The options for listing one folder and everything below it.
pub struct Walk<'a> {
    pub scope: &'a mut WorktreeScope,
    /// The folder's path, if the scope is to be loaded from it during this walk.
    pub load_rules_from: Option<&'a Path>,
    /// Whether to also list ignored files outside ignored folders, such as `.env`, and the parts of
    /// `.git` that can name programs. A run that works in place can change these, though a copy
    /// would not contain them.
    pub in_place: bool,
}

struct Walker<'a> {
    walk: Walk<'a>,
    listing: TreeListing,
    ignored: Vec<IgnoredPath>,
    entries: usize,
    path_bytes: usize,
    /// One deadline covers all the repositories in the folder, however many there are.
    git_deadline: Instant,
}

/// Which of a folder's entries are listed.
#[derive(Clone, Copy, PartialEq)]
enum ListingMode {
    Unignored,
    Tracked,
    /// The entries of `.git` that can name programs: its configuration and hooks.
    GitPrograms,
    Everything,
}

impl Walk<'_> {
    pub fn run(self, root: &Dir) -> anyhow::Result<TreeListing> {
        self.run_with_ignored_paths(root).map(|(listing, _)| listing)
    }

    pub fn run_with_ignored_paths(
        self,
        root: &Dir,
    ) -> anyhow::Result<(TreeListing, Vec<IgnoredPath>)> {
        let mut walker = Walker {
            walk: self,
            listing: TreeListing::new(),
            ignored: Vec::new(),
            entries: 0,
            path_bytes: 0,
            git_deadline: Instant::now() + drawbridge_files::GIT_TIME_LIMIT,
        };
        let names = names(root).context("The folder cannot be read")?;
        walker.enter(root, names, &TreePath::default(), ListingMode::Unignored)?;
        Ok((walker.listing, walker.ignored))
    }
}

impl Walker<'_> {
    fn enter(
        &mut self,
        folder: &Dir,
        names: Vec<OsString>,
        path: &TreePath,
        listing_mode: ListingMode,
    ) -> anyhow::Result<()> {
        self.entries += names.len();
        self.path_bytes += names.iter().map(|name| path.0.len() + name.len()).sum::<usize>();
        ensure!(
            self.entries <= MAX_ENTRIES && self.path_bytes <= MAX_PATHS_BYTES,
            "The folder has more than {MAX_ENTRIES} files and folders, or their paths are too long \
             in total, not counting the folders that git ignores"
        );
        if let Some(top) = self.walk.load_rules_from {
            self.walk.scope.load_folder_rules(top, path, folder, self.git_deadline)?;
        }
        for name in names {
            let path = path.join(name.as_encoded_bytes());
            if self.walk.scope.provided.contains(&path) {
                continue;
            }
            let metadata = folder.symlink_metadata(&name).ok();
            let is_folder = metadata.as_ref().is_some_and(Metadata::is_dir);
            let listing_mode = self.mode_for(&path, is_folder, listing_mode);
            let Some(listing_mode) =
                listing_mode.filter(|_| !(is_folder && self.is_generated(folder, &path)))
            else {
                self.ignored.push(IgnoredPath { path, is_folder });
                continue;
            };
            let kind = match &metadata {
                _ if !self.walk.in_place && is_git(path.name()) => FileKind::Git,
                _ if is_too_deep(&path) => FileKind::Closed,
                None => FileKind::Closed,
                Some(metadata) if !is_folder => {
                    Mode::of(metadata).map_or(FileKind::Special, FileKind::Blob)
                }
                Some(_) => match open(folder, &name) {
                    Err(_) => FileKind::Closed,
                    Ok((inner, names)) => {
                        self.enter(&inner, names, &path, listing_mode)?;
                        continue;
                    }
                },
            };
            let (bytes, stamp) = metadata
                .map(|metadata| (metadata.len(), ChangeStamp::of(&metadata)))
                .unwrap_or_default();
            self.listing.insert(path, FileState { kind, bytes, stamp });
        }
        Ok(())
    }

    /// Whether this is an untracked folder that only tools write to. In a copy, such a folder
    /// counts as ignored even if no rule says so, for example in a project without git.
    fn is_generated(&self, parent: &Dir, path: &TreePath) -> bool {
        let Walk { scope, in_place, .. } = &self.walk;
        !in_place
            && !scope.tracks(path, true)
            && !scope.included.contains_key(path)
            && is_generated_folder(parent, &TreePath(path.name().into()))
    }

    /// Returns the listing mode for a path, or `None` if the path is not listed at all.
    fn mode_for(
        &self,
        path: &TreePath,
        is_folder: bool,
        parent_mode: ListingMode,
    ) -> Option<ListingMode> {
        let Walk { scope, in_place, .. } = &self.walk;
        match parent_mode {
            ListingMode::Everything => Some(parent_mode),
            ListingMode::GitPrograms => {
                let names = [&b"commondir"[..], b"config", b"config.worktree", b"hooks"];
                names.contains(&path.name()).then_some(ListingMode::Everything)
            }
            _ if is_git(path.name()) => Some(ListingMode::GitPrograms),
            _ if scope.included.contains_key(path) => Some(ListingMode::Unignored),
            ListingMode::Unignored
                if (*in_place && !is_folder) || !scope.ignores(path, is_folder) =>
            {
                Some(parent_mode)
            }
            _ => scope.tracks(path, is_folder).then_some(ListingMode::Tracked),
        }
    }
}

impl ChangeStamp {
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

/// Classifies a path that `before` does not list. A folder that existed and has become unreadable
/// is modified, not added.
pub fn change_for_new_path(before: &TreeListing, path: &TreePath, entry: &FileState) -> FileChange {
    let was_readable =
        entry.kind == FileKind::Closed && before.range(path.descendants_range()).next().is_some();
    if was_readable { FileChange::Modified } else { FileChange::Added }
}

/// The paths that no longer exist. Paths inside an unreadable folder are left out, since they may
/// still be there.
pub fn deleted<'a>(
    before: &'a TreeListing,
    after: &'a TreeListing,
) -> impl Iterator<Item = &'a TreePath> {
    let is_closed = |path| after.get(&path).is_some_and(|entry| entry.kind == FileKind::Closed);
    before.keys().filter(move |path| !after.contains_key(path) && !path.ancestors().any(is_closed))
}

fn open(parent: &Dir, name: &OsString) -> io::Result<(Dir, Vec<OsString>)> {
    let folder = parent.open_dir_nofollow(name)?;
    names(&folder).map(|names| (folder, names))
}

fn names(folder: &Dir) -> io::Result<Vec<OsString>> {
    folder.entries()?.take(MAX_ENTRIES + 1).map(|entry| Ok(entry?.file_name())).collect()
}
