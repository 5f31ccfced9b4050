//! Finds a file's snapshots and puts one back.

use std::fs;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use drawbridge_model::Timestamp;
use drawbridge_platform::{read_regular, resolve};

use super::{MAX_SNAPSHOT_BYTES, Snapshots, Version, mode_of};

pub struct History {
    /// Where the file was, by a path that had no links in it then.
    pub path: PathBuf,
    /// Oldest first. A version's number is its place here, from 1.
    pub versions: Vec<Version>,
}

impl Snapshots {
    /// Links are followed one at a time. If one has taken the place of a file or folder, this
    /// finds what was there and not what the link leads to.
    pub fn history(&self, file: &Path) -> History {
        let file = std::path::absolute(file).unwrap_or_else(|_| file.to_owned());
        let folders: Vec<&Path> = file.ancestors().collect();
        let paths = folders.into_iter().rev().filter_map(|folder| {
            let rest = file.strip_prefix(folder).ok()?;
            Some(resolve(folder).components().chain(rest.components()).collect::<PathBuf>())
        });
        let mut histories = paths.map(|path| History { versions: self.versions(&path), path });
        let found = histories.find(|history| !history.versions.is_empty());
        found.unwrap_or_else(|| History { path: resolve(&file), versions: Vec::new() })
    }

    /// By default the newest version that differs from the file. Gives the version's number.
    pub fn restore(
        &self,
        history: &History,
        number: Option<usize>,
        now: Timestamp,
    ) -> anyhow::Result<usize> {
        let (path, shown) = (&history.path, history.path.display());
        ensure!(
            !history.versions.is_empty(),
            "There is no snapshot of {shown}. One is kept only when a guarded agent changes a file \
             that it names, of up to 8 MiB and outside the folders that hold credentials."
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
            Err(error) => bail!("Cannot keep what is now at {shown}: {error}. Move it away first."),
        };
        let (number, version) = history.choose(number, current.as_deref())?;
        let content = self.content(version).with_context(|| {
            format!("Version {number} of {shown} is damaged. Choose another with --list.")
        })?;
        if let Some(current) = current {
            self.keep(path, &current, now).context("Cannot keep the present content first")?;
        }
        replace(path, &content, mode_of(path).or(version.mode))
            .with_context(|| format!("Cannot write {shown}"))?;
        Ok(number)
    }
}

impl History {
    fn choose(
        &self,
        wanted: Option<usize>,
        current: Option<&[u8]>,
    ) -> anyhow::Result<(usize, &Version)> {
        let (shown, count) = (self.path.display(), self.versions.len());
        let mut numbered = (1..count + 1).zip(&self.versions);
        match wanted {
            Some(wanted) => numbered.find(|(number, _)| *number == wanted).with_context(|| {
                format!("{shown} has no version {wanted}. Choose from 1 to {count}; see --list.")
            }),
            None => numbered
                .rfind(|(_, version)| !current.is_some_and(|current| version.holds(current)))
                .with_context(|| format!("{shown} equals its only snapshot. Nothing was changed.")),
        }
    }
}

impl Version {
    pub fn holds(&self, content: &[u8]) -> bool {
        self.bytes == content.len() as u64 && self.hash == blake3::hash(content).to_string()
    }
}

/// By renaming, which follows no link and leaves no half-written file.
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
