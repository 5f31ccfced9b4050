//! `private/transfers/ID/`: everything that one transfer keeps on disk until it ends.

use std::path::{Path, PathBuf};
use std::{fs, io};

use drawbridge_model::RequestId;
use drawbridge_platform::Home;

#[derive(Clone)]
pub struct Workspace(PathBuf);

impl Workspace {
    /// The name of the file or folder that is arriving.
    pub(super) const PARTIAL: &str = "partial";

    pub fn of(home: &Home, id: RequestId) -> Self {
        Self(home.transfers().join(id.to_string()))
    }

    /// The workspaces left from before the node started.
    pub fn existing(home: &Home) -> Vec<RequestId> {
        let entries = fs::read_dir(home.transfers()).into_iter().flatten().flatten();
        entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
    }

    pub fn discard(&self) {
        match fs::remove_dir_all(&self.0) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => {
                tracing::warn!("Cannot remove {}: {error}", self.0.display());
            }
            _ => {}
        }
    }

    pub(super) fn create(&self) -> io::Result<()> {
        fs::create_dir_all(&self.0)
    }

    pub(super) fn path(&self) -> &Path {
        &self.0
    }

    /// The file that lists the transfer's entries and, on the sender, their chunks' hashes.
    pub(super) fn entries(&self) -> PathBuf {
        self.0.join("entries.jsonl")
    }

    pub(super) fn partial(&self) -> PathBuf {
        self.0.join(Self::PARTIAL)
    }

    pub(super) fn renames(&self) -> PathBuf {
        self.0.join("renames.txt")
    }

    pub(super) fn executables(&self) -> PathBuf {
        self.0.join("executables.txt")
    }

    /// The file that records where the partial file or folder is about to be moved.
    pub(super) fn landing(&self) -> PathBuf {
        self.0.join("landing.json")
    }
}
