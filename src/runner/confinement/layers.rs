//! Overlays. They let a run write in dependency folders and package caches without changing the
//! person's own, and they hide any number of files in a folder.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use drawbridge_clients::wake::{RunScope, TaskCopy};
use drawbridge_model::limits::MIN_FREE_BYTES;
use drawbridge_model::{Digest, RunFailure};
use tokio_util::sync::CancellationToken;
use walkdir::WalkDir;

use super::cannot_hide_secrets;
use super::toolchains::has_token;
use crate::secrets::Secrets;
use crate::state::LAYERS;
use crate::view::{FilesystemView, Permission, Source};
use crate::worktree::remove;

pub struct Layers {
    root: PathBuf,
    /// Each overlaid folder with its layer, which is the folder that stores the run's changes to
    /// it.
    overlays: Vec<(PathBuf, PathBuf)>,
    /// The folders whose overlay only hides files.
    read_only: Vec<PathBuf>,
}

/// A folder to go under an overlay, and the paths in it that the run must not see.
type LowerFolder = (PathBuf, Vec<PathBuf>);

/// People add tokens to these files of a virtual environment.
const ENVIRONMENT_SETTINGS: [&str; 3] = ["pip.conf", "bin/activate", "bin/postactivate"];
/// The time limit for copying all of a run's dependency folders, where they must be copied.
const COPYING_TIME_LIMIT: Duration = Duration::from_secs(120);

impl Layers {
    pub(super) fn new(state: &Path) -> Self {
        Self { root: state.join(LAYERS), overlays: Vec::new(), read_only: Vec::new() }
    }

    pub fn show_in(&self, view: &mut FilesystemView, scope: &RunScope) {
        for (folder, layer) in &self.overlays {
            let writes = scope.writes && !self.read_only.contains(folder);
            let permission = if writes { Permission::Write } else { Permission::Read };
            view.replace(folder, Source::Overlay(layer.clone()), permission);
        }
    }

    /// Adds an overlay for each dependency folder. Where there are no overlays, the folders are
    /// copied into the task's copy. Returns a warning for each folder that could not be copied.
    pub(super) fn add_dependencies(
        &mut self,
        copy: &TaskCopy,
        scope: &RunScope,
        stop: CancellationToken,
    ) -> Result<Vec<String>, RunFailure> {
        let mut folders = Vec::new();
        for folder in copy.dependencies.iter().map(|relative| copy.original.join(relative)) {
            let mut secrets =
                Secrets::in_dependencies(&folder, stop.clone()).map_err(cannot_hide_secrets)?;
            secrets.extend(settings_with_tokens(&folder));
            if !secrets.contains(&folder) {
                folders.push((folder, secrets));
            }
        }
        let deadline = Instant::now() + COPYING_TIME_LIMIT;
        let should_continue = || Instant::now() < deadline && !stop.is_cancelled();
        let without_overlay = self.add(folders).into_iter().filter(|_| scope.commands);
        let failures = without_overlay.filter_map(|lower| {
            let target = copy.files.join(lower.0.strip_prefix(&copy.original).ok()?);
            let error = self.copy_once(&lower, &target, &should_continue).err()?;
            Some(format!(
                "The run does without {}, which could not be copied: {error}.",
                lower.0.display()
            ))
        });
        Ok(failures.collect())
    }

    /// Adds an overlay for each cache, and returns the caches that the run can now write in. The
    /// others stay read-only.
    pub(super) fn add_caches(&mut self, mut caches: Vec<PathBuf>) -> Vec<PathBuf> {
        let without_overlay =
            self.add(caches.iter().map(|cache| (cache.clone(), Vec::new())).collect());
        caches.retain(|cache| without_overlay.iter().all(|(folder, _)| folder != cache));
        caches
    }

    /// Adds a read-only overlay in which the `hidden` paths do not exist. Returns false if the
    /// folder cannot have one.
    pub(super) fn add_read_only(&mut self, folder: &Path, hidden: Vec<PathBuf>) -> bool {
        let is_added = self.add(vec![(folder.to_owned(), hidden)]).is_empty();
        self.read_only.extend(is_added.then(|| folder.to_owned()));
        is_added
    }

    /// Adds an overlay for each folder, and returns the folders that cannot have one.
    #[cfg(target_os = "linux")]
    pub fn add(&mut self, mut folders: Vec<LowerFolder>) -> Vec<LowerFolder> {
        use crate::sandbox::overlay;
        if folders.is_empty() {
            return folders;
        }
        let layers: Vec<_> = folders.iter().map(|(folder, _)| self.layer_of(folder)).collect();
        let is_prepared = (folders.iter().zip(&layers))
            .all(|((folder, hidden), layer)| overlay::prepare(folder, layer, hidden).is_ok());
        let overlays = folders
            .iter()
            .zip(&layers)
            .map(|((folder, _), layer)| (folder.as_path(), layer.as_path()));
        if is_prepared && overlay::can_mount(&overlays.collect::<Vec<_>>()) {
            self.overlays.extend(folders.drain(..).map(|(folder, _)| folder).zip(layers));
        } else if folders.len() > 1 {
            return folders.into_iter().flat_map(|lower| self.add(vec![lower])).collect();
        }
        folders
    }

    #[cfg(not(target_os = "linux"))]
    pub fn add(&mut self, folders: Vec<LowerFolder>) -> Vec<LowerFolder> {
        folders
    }

    #[cfg_attr(not(target_os = "linux"), allow(dead_code))]
    fn layer_of(&self, folder: &Path) -> PathBuf {
        self.root.join(&Digest::of(folder.as_os_str().as_encoded_bytes()).to_string()[..16])
    }

    /// Copies a folder to `target`, completely or not at all. Does nothing if an earlier turn has
    /// already filled `target`.
    fn copy_once(
        &self,
        lower: &LowerFolder,
        target: &Path,
        should_continue: &dyn Fn() -> bool,
    ) -> io::Result<()> {
        if fs::read_dir(target)?.next().is_some() {
            return Ok(());
        }
        let staging = self.root.join("copying");
        remove(&staging)?;
        let copied = copy_folder(lower, &staging, should_continue)
            .and_then(|()| fs::remove_dir(target))
            .and_then(|()| fs::rename(&staging, target));
        remove(&staging).and(copied)
    }
}

pub(super) fn settings_with_tokens(environment: &Path) -> impl Iterator<Item = PathBuf> {
    ENVIRONMENT_SETTINGS.iter().map(|name| environment.join(name)).filter(|file| has_token(file))
}

/// Copies a folder without its hidden paths. The system clones each file if it can, which takes no
/// space.
fn copy_folder(
    (folder, hidden): &LowerFolder,
    target: &Path,
    should_continue: &dyn Fn() -> bool,
) -> io::Result<()> {
    let entries = WalkDir::new(folder).follow_root_links(false).into_iter();
    for entry in entries.filter_entry(|entry| !hidden.iter().any(|path| path == entry.path())) {
        let entry = entry?;
        let metadata = entry.metadata()?;
        let copy = target.join(entry.path().strip_prefix(folder).map_err(io::Error::other)?);
        if !should_continue() {
            return Err(ErrorKind::TimedOut.into());
        } else if metadata.is_dir() {
            fs::create_dir_all(&copy)?;
        } else if metadata.is_symlink() {
            #[cfg(unix)]
            std::os::unix::fs::symlink(fs::read_link(entry.path())?, &copy)?;
        } else if metadata.is_file() {
            if fs4::available_space(target)? < metadata.len() + MIN_FREE_BYTES {
                return Err(ErrorKind::StorageFull.into());
            }
            fs::copy(entry.path(), &copy)?;
            // With a new modification time, an old build product would seem to have been built from
            // the task's sources.
            fs::File::options()
                .read(true)
                .write(cfg!(windows))
                .open(&copy)?
                .set_modified(metadata.modified()?)?;
        }
    }
    Ok(())
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn a_copied_dependency_folder_keeps_links_and_times_and_has_no_secret() {
        let scratch = tempfile::tempdir().unwrap();
        let at = |path: &str| scratch.path().join(path);
        for folder in ["original/bin", "copy", "late"] {
            fs::create_dir_all(at(folder)).unwrap();
        }
        fs::write(at("original/.env"), "").unwrap();
        let old = std::time::UNIX_EPOCH + Duration::from_secs(1000);
        fs::File::create(at("original/built")).unwrap().set_modified(old).unwrap();
        std::os::unix::fs::symlink("../built", at("original/bin/link")).unwrap();
        let layers = Layers::new(&at("state"));
        let lower = (at("original"), vec![at("original/.env")]);

        layers.copy_once(&lower, &at("copy"), &|| true).unwrap();
        assert!(at("copy/bin/link").is_symlink() && !at("copy/.env").exists());
        assert_eq!(at("copy/bin/link").metadata().unwrap().modified().unwrap(), old);
        layers.copy_once(&lower, &at("late"), &|| false).unwrap_err();
        assert!(fs::read_dir(at("late")).unwrap().next().is_none());
    }
}
