//! Finds the files that git ignores, so that the sandbox can hide them from a run. Sending such a
//! file needs the person's approval, which a run could bypass by quoting the file.

use std::fs::{self, FileType};
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, ensure};
use drawbridge_files::{IgnoreRules, is_generated_folder, is_log};
use drawbridge_model::FileSource;
use tokio_util::sync::CancellationToken;

use super::layers::settings_with_tokens;
use crate::secrets::{SEARCH_TIME_LIMIT, Secrets};
use crate::view::{FilesystemView, Permission};
use crate::worktree::is_build_product;

#[derive(Default)]
pub struct IgnoredPaths {
    /// None of these is a symbolic link, since hiding one would hide its target.
    pub paths: Vec<PathBuf>,
    /// The folders among `paths` whose ignore rules could not be read, each with the cause.
    pub unknown: Vec<(PathBuf, String)>,
}

struct Search<'a> {
    project_roots: &'a [&'a Path],
    view: &'a FilesystemView,
    secrets: &'a Secrets,
    stop: &'a CancellationToken,
    deadline: Instant,
    found: IgnoredPaths,
}

/// Returns the ignored paths to hide below `project_roots`. Logs, build output and any path that
/// `view` names stay visible. This blocks the thread.
pub fn find(
    project_roots: &[&Path],
    view: &FilesystemView,
    secrets: &Secrets,
    stop: &CancellationToken,
) -> anyhow::Result<IgnoredPaths> {
    let deadline = Instant::now() + SEARCH_TIME_LIMIT;
    let mut search =
        Search { project_roots, view, secrets, stop, deadline, found: IgnoredPaths::default() };
    for top in project_roots {
        let base = top.to_str().context("a folder's path is not Unicode")?.to_owned();
        let source = FileSource { base, inside: String::new(), name: String::new(), shared: true };
        search.search_unignored_folder(top, top, &IgnoreRules::of(&source))?;
    }
    Ok(search.found)
}

impl Search<'_> {
    /// Finds the ignored paths below a folder that is not itself ignored.
    fn search_unignored_folder(
        &mut self,
        top: &Path,
        folder: &Path,
        rules: &IgnoreRules,
    ) -> anyhow::Result<()> {
        if let IgnoreRules::Unknown(cause) = rules {
            self.found.paths.push(folder.to_owned());
            self.found.unknown.push((folder.to_owned(), cause.to_string()));
            return Ok(());
        }
        for (path, kind) in self.entries(folder)? {
            // These paths are already hidden, searched separately, or given their own access.
            let is_already_handled = path.ends_with(".git")
                || self.secrets.paths.contains(&path)
                || self.project_roots.contains(&path.as_path())
                || self.view.sources.contains_key(&path)
                || self.view.permissions.get(&path).is_some_and(|own| *own != Permission::Read);
            if is_already_handled {
                continue;
            }
            if !rules.ignores(&path, kind.is_dir()) {
                if kind.is_dir() {
                    self.search_unignored_folder(top, &path, &rules.enter(&path))?;
                }
            } else if is_build_product(top, &path, kind.is_dir()) {
                self.found.paths.extend(settings_with_tokens(&path).flat_map(dunce::canonicalize));
            } else {
                self.add_ignored(path, kind)?;
            }
        }
        Ok(())
    }

    /// Records an ignored path as hidden, and returns whether anything at or below it stays
    /// visible. A folder with nothing visible is recorded as one path, instead of file by file.
    fn add_ignored(&mut self, path: PathBuf, kind: FileType) -> anyhow::Result<bool> {
        if self.view.permissions.contains_key(&path) || (kind.is_file() && is_log(&path)) {
            return Ok(true);
        }
        let is_searched = kind.is_dir()
            && !self.secrets.paths.contains(&path)
            && (!is_generated_folder(&path)
                || self.view.permissions.keys().any(|named| named.starts_with(&path)));
        if is_searched {
            let count_before = self.found.paths.len();
            let mut is_partly_visible = false;
            for (entry, kind) in self.entries(&path)? {
                is_partly_visible |= self.add_ignored(entry, kind)?;
            }
            if is_partly_visible || self.found.paths.len() == count_before {
                return Ok(is_partly_visible);
            }
            self.found.paths.truncate(count_before);
        }
        self.found.paths.push(path);
        Ok(false)
    }

    /// Lists a folder, without its symbolic links. An unreadable folder counts as empty, because
    /// the earlier search for secret files has already hidden it.
    fn entries(&self, folder: &Path) -> anyhow::Result<Vec<(PathBuf, FileType)>> {
        ensure!(!self.stop.is_cancelled(), "the run was stopped");
        ensure!(
            Instant::now() < self.deadline,
            "searching for ignored files took over {} s. Choose a smaller folder",
            SEARCH_TIME_LIMIT.as_secs()
        );
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        let entries = entries.filter_map(|entry| Some((entry.path(), entry.file_type().ok()?)));
        Ok(entries.filter(|(_, kind)| !kind.is_symlink()).collect())
    }
}
