//! Fetching a release's binary, and swapping it with the one that runs.

use std::fs;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, ensure};
use drawbridge_model::{Digest, Release};
use drawbridge_platform::http;
use tempfile::TempPath;

const DOWNLOAD_TIMEOUT: Duration = Duration::from_secs(10 * 60);

/// Where this program is installed. The path is read at start-up, because it changes when the
/// binary is replaced.
#[derive(Clone)]
pub struct InstalledBinary(PathBuf);

/// A binary that matches its signed hash, beside the installed one. It is deleted on drop.
pub struct Download(TempPath);

impl InstalledBinary {
    pub fn running() -> io::Result<Self> {
        dunce::canonicalize(std::env::current_exe()?).map(Self)
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn is_packaged(&self) -> bool {
        super::is_packaged(&self.0)
    }

    /// Downloads and verifies the release's binary. This blocks.
    pub fn download(&self, release: &Release) -> anyhow::Result<Download> {
        let folder = self.0.parent().context("The program's path has no parent folder")?;
        let mut builder = tempfile::Builder::new();
        let temporary = builder.prefix(".drawbridge-").suffix(std::env::consts::EXE_SUFFIX);
        let mut temporary = temporary.tempfile_in(folder).with_context(|| {
            format!("Cannot write to {}. Update it the way you installed it", folder.display())
        })?;
        let mut body = http::get(&release.binary, DOWNLOAD_TIMEOUT)
            .context("The download failed")?
            .take(release.size + 1);
        let mut hash = ring::digest::Context::new(&ring::digest::SHA256);
        let mut buffer = vec![0; 64 * 1024];
        while let length @ 1.. = body.read(&mut buffer).context("The download failed")? {
            hash.update(&buffer[..length]);
            temporary.write_all(&buffer[..length])?;
        }
        ensure!(
            Digest::from(hash) == release.sha256,
            "The download is not the binary that was signed, so it was deleted"
        );
        temporary.as_file().set_permissions(self.0.metadata()?.permissions())?;
        temporary.as_file().sync_all()?;
        Ok(Download(temporary.into_temp_path()))
    }

    /// Installs the download, and keeps the old binary next to it for a rollback.
    pub fn replace_with(&self, new: Download) -> io::Result<()> {
        fs::remove_file(self.old()).ok();
        // With a hard link, the program's path exists at every moment. Windows cannot replace a
        // running program, so there it is moved.
        if cfg!(windows) || fs::hard_link(&self.0, self.old()).is_err() {
            fs::rename(&self.0, self.old())?;
        }
        new.0.persist(&self.0).map_err(|failed| {
            self.restore_previous().ok();
            failed.error
        })
    }

    pub fn restore_previous(&self) -> io::Result<()> {
        if cfg!(windows) {
            fs::rename(&self.0, self.0.with_added_extension("failed")).ok();
        }
        fs::rename(self.old(), &self.0)
    }

    fn old(&self) -> PathBuf {
        self.0.with_added_extension("old")
    }
}

impl Download {
    pub fn path(&self) -> &Path {
        &self.0
    }
}
