//! Finds a file's snapshots and puts one back.

use std::fs;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use drawbridge_model::Timestamp;
use drawbridge_platform::{read_regular, resolve};

use super::{MAX_SNAPSHOT_BYTES, SnapshotVersion, Snapshots, mode_of};

pub struct SnapshotHistory {
    /// The file's path, with links resolved as they were at the time.
    pub path: PathBuf,
    /// Oldest first. Versions are numbered by their position here, starting at 1.
    pub versions: Vec<SnapshotVersion>,
}

impl Snapshots {
    /// The snapshots of a file. Links are resolved one at a time, so if a file or folder has been
    /// replaced by a link, this finds the snapshots of the original rather than those of the link's
    /// target.
    pub fn history(&self, file: &Path) -> SnapshotHistory {
        let file = std::path::absolute(file).unwrap_or_else(|_| file.to_owned());
        let folders: Vec<&Path> = file.ancestors().collect();
        let paths = folders.into_iter().rev().filter_map(|folder| {
            let rest = file.strip_prefix(folder).ok()?;
            Some(resolve(folder).components().chain(rest.components()).collect::<PathBuf>())
        });
        let mut histories =
            paths.map(|path| SnapshotHistory { versions: self.versions(&path), path });
        let found = histories.find(|history| !history.versions.is_empty());
        found.unwrap_or_else(|| SnapshotHistory { path: resolve(&file), versions: Vec::new() })
    }

    /// Restores the given version, or else the newest that differs from the file. Returns the
    /// version's number.
    pub fn restore(
        &self,
        history: &SnapshotHistory,
        number: Option<usize>,
        now: Timestamp,
    ) -> anyhow::Result<usize> {
        let path = &history.path;
        let shown = history.path.display();
        ensure!(
            !history.versions.is_empty(),
            "There is no snapshot of {shown}. The guard saves one only if an agent's action names \
             the file, the file is at most {} MiB, and it is not in a folder for credentials.",
            MAX_SNAPSHOT_BYTES / (1024 * 1024)
        );
        let leads_to = resolve(path);
        ensure!(
            leads_to == *path,
            "{shown} now leads through a link to {}. Remove the link, or name that file.",
            leads_to.display()
        );
        let current = match read_regular(path, MAX_SNAPSHOT_BYTES) {
            Ok(content) => Some(content),
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            Err(error) => {
                bail!("Cannot save a snapshot of the current {shown}: {error}. Move it away first.")
            }
        };
        let (number, version) = history.choose(number, current.as_deref())?;
        let content = self.content(version).with_context(|| {
            format!("Version {number} of {shown} is damaged. Choose another with --list.")
        })?;
        if let Some(current) = current {
            self.keep(path, &current, now)
                .context("Cannot save a snapshot of the current content")?;
        }
        replace(path, &content, mode_of(path).or(version.mode))
            .with_context(|| format!("Cannot write {shown}"))?;
        Ok(number)
    }
}

impl SnapshotHistory {
    fn choose(
        &self,
        wanted: Option<usize>,
        current: Option<&[u8]>,
    ) -> anyhow::Result<(usize, &SnapshotVersion)> {
        let shown = self.path.display();
        let count = self.versions.len();
        let mut numbered = (1..count + 1).zip(&self.versions);
        match wanted {
            Some(wanted) => numbered.find(|(number, _)| *number == wanted).with_context(|| {
                format!("{shown} has no version {wanted}. Choose from 1 to {count}; see --list.")
            }),
            None => numbered
                .rfind(|(_, version)| !current.is_some_and(|current| version.has_content(current)))
                .with_context(|| format!("{shown} equals its only snapshot. Nothing was changed.")),
        }
    }
}

impl SnapshotVersion {
    pub fn has_content(&self, content: &[u8]) -> bool {
        self.bytes == content.len() as u64 && self.hash == blake3::hash(content).to_string()
    }
}

/// Writes a new file and renames it into place, which follows no link and leaves no half-written
/// file.
fn replace(path: &Path, content: &[u8], mode: Option<u32>) -> anyhow::Result<()> {
    let folder = path.parent().context("it is not in a folder")?;
    fs::create_dir_all(folder)?;
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    draft.write_all(content)?;
    #[cfg(unix)]
    if let Some(mode) = mode {
        let permissions = std::os::unix::fs::PermissionsExt::from_mode(mode & 0o777);
        draft.as_file().set_permissions(permissions)?;
    }
    #[cfg(not(unix))]
    let _ = mode;
    draft.as_file().sync_all()?;
    draft.persist(path)?;
    Ok(())
}
