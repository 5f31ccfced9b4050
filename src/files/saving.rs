//! `received/PEER/`: moves a finished transfer there atomically, and lists what is there.

use std::cmp::Reverse;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use drawbridge_model::{Digest, Name, TransferFault};
use drawbridge_platform::Home;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tempfile::TempPath;

use super::disk::{arrival_time, receiver_fault, sync_folder};
use super::encoding::TransferRecord;
use super::local_names::{Renamed, numbered, safe};
use super::overview::shown;
use super::tool_configuration::inert;
use super::{Assembled, Workspace, first_arrival};

/// Further renames are listed only in a file next to what was received.
pub(super) const MAX_LISTED_RENAMES: usize = 100;

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct SavedFiles {
    pub path: String,
    /// For a single file.
    pub sha256: Option<Digest>,
    pub renamed: Vec<Renamed>,
    pub renamed_count: usize,
    pub renames_file: Option<String>,
    /// How many files were executable on the sender's computer.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub executable_count: usize,
    /// For a folder, the file that lists them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub executables_file: Option<String>,
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}

#[derive(Serialize)]
pub struct ReceivedFile {
    pub peer: String,
    pub path: String,
    /// `None` for a folder.
    pub size: Option<u64>,
    pub received: String,
}

pub(super) fn received_from(home: &Home, peer: &Name) -> PathBuf {
    home.received().join(safe(peer.as_str()))
}

impl Assembled {
    /// Attaches a record, so that once this transfer is saved, a later one of the same name can
    /// reuse its content.
    pub fn with_record(self, record: Option<TransferRecord>) -> Self {
        Self { record, ..self }
    }

    /// Moves the transfer into the peer's folder. A single file that was asked for by name keeps
    /// that name, even if tools would load it as configuration.
    pub fn save(
        &self,
        home: &Home,
        peer: &Name,
        is_as_asked: bool,
    ) -> Result<SavedFiles, TransferFault> {
        let name = match (safe(&self.root.name), self.root.is_folder()) {
            (name, false) if is_as_asked => name,
            (name, is_folder) => inert(name, is_folder),
        };
        first_arrival::record(home, peer).map_err(receiver_fault)?;
        let saved = self.move_into(&received_from(home, peer), &name).map_err(receiver_fault)?;
        if let Some(record) = &self.record {
            // If the record cannot be saved, the next transfer is only slower.
            record.keep(&self.workspace, &saved.path).ok();
        }
        Ok(saved)
    }

    fn move_into(&self, folder: &Path, wanted: &str) -> io::Result<SavedFiles> {
        fs::create_dir_all(folder)?;
        let (name, path) = unused_path(folder, wanted)?;
        let own = (name != self.root.name)
            .then(|| Renamed { from: shown(&self.root.name), to: name.clone() });
        let put_beside = |list: PathBuf, ending: &str| {
            let (_, path) = unused_path(folder, &format!("{name}.{ending}.txt"))?;
            move_file(list, &path).map(|()| text(&path))
        };
        let renames_file = (self.renamed_count > self.renamed.len())
            .then(|| put_beside(self.workspace.renames(), "renames"));
        let executables_file = (self.executable_count > 0 && self.root.is_folder())
            .then(|| put_beside(self.workspace.executables(), "executables"));
        let saved = SavedFiles {
            path: text(&path),
            sha256: self.root.sha256,
            renamed_count: self.renamed_count + own.iter().len(),
            renamed: own.into_iter().chain(self.renamed.iter().cloned()).collect(),
            renames_file: renames_file.transpose()?,
            executable_count: self.executable_count,
            executables_file: executables_file.transpose()?,
        };
        let mut note = File::create(self.workspace.landing())?;
        note.write_all(&serde_json::to_vec(&saved)?)?;
        note.sync_data()?;
        match self.root.is_folder() {
            // Renaming a folder can replace nothing but an empty folder.
            true => fs::rename(self.workspace.partial(), &path)?,
            false => move_file(self.workspace.partial(), &path)?,
        }
        sync_folder(folder)?;
        Ok(saved)
    }
}

impl SavedFiles {
    /// Returns the result of an earlier move, if the node stopped before recording it. This keeps a
    /// transfer from being saved twice.
    pub fn earlier(workspace: &Workspace) -> Option<Self> {
        let moved = workspace.partial().symlink_metadata().is_err();
        serde_json::from_slice(&fs::read(workspace.landing()).ok().filter(|_| moved)?).ok()
    }
}

/// What is directly in each peer's folder now, newest first.
pub fn list_received(home: &Home) -> Vec<ReceivedFile> {
    let read = |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten();
    let mut files: Vec<_> = read(home.received())
        .flat_map(|peer| read(peer.path()).map(move |entry| (peer.file_name(), entry)))
        .filter_map(|(peer, entry)| {
            let metadata = entry.metadata().ok()?;
            Some(ReceivedFile {
                peer: peer.into_string().ok()?,
                path: text(&entry.path()),
                size: (!metadata.is_dir()).then_some(metadata.len()),
                received: arrival_time(&metadata).ok()?.to_string(),
            })
        })
        .collect();
    files.sort_by_cached_key(|file| Reverse((file.received.clone(), file.path.clone())));
    files
}

fn unused_path(folder: &Path, wanted: &str) -> io::Result<(String, PathBuf)> {
    for name in [wanted.to_owned()].into_iter().chain((2..).map(|n| numbered(wanted, n))) {
        let path = folder.join(&name);
        match path.symlink_metadata() {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok((name, path)),
            taken => taken?,
        };
    }
    Err(ErrorKind::AlreadyExists.into())
}

fn move_file(from: PathBuf, to: &Path) -> io::Result<()> {
    let mut from = TempPath::try_from_path(from)?;
    // If a failed move deleted the file, the next attempt would think that it had been moved.
    from.disable_cleanup(true);
    Ok(from.persist_noclobber(to)?)
}

fn text(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}

#[cfg(test)]
#[test]
fn a_move_that_fails_keeps_the_file() {
    let scratch = tempfile::tempdir().unwrap();
    let from = scratch.path().join("partial");
    fs::write(&from, "content").unwrap();
    assert!(move_file(from.clone(), &scratch.path().join("gone/file")).is_err());
    assert!(from.exists());
}
