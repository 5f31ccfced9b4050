//! Remembers the folders that the person's own agent has moved into build output or a temporary
//! folder, so that a later command cannot delete them as if they were disposable.

use std::io;
use std::path::{Path, PathBuf};

use drawbridge_model::Timestamp;
use drawbridge_platform::{create_private_folder, read_regular, replace_cache};
use serde::{Deserialize, Serialize};

const FILE: &str = "guard/moved.json";
const MAX_BYTES: u64 = 1024 * 1024;
const MAX_FOLDERS: usize = 200;
const MAX_SAMPLES: usize = 8;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MovedFolder {
    pub destination: PathBuf,
    /// Some of its entries, each with the time of its last change, which a move keeps. They tell it
    /// from a folder that a build makes in the same place.
    samples: Vec<(String, Timestamp)>,
}

impl MovedFolder {
    /// Returns `None` if the source is not a folder.
    pub fn before_move(source: &Path, destination: &Path) -> Option<Self> {
        let samples = source.read_dir().ok()?.flatten().filter_map(|entry| {
            Some((entry.file_name().into_string().ok()?, modified(&entry.path())?))
        });
        Some(Self { destination: destination.into(), samples: samples.take(MAX_SAMPLES).collect() })
    }

    fn is_still_at_destination(&self) -> bool {
        self.samples.iter().any(|(name, at)| modified(&self.destination.join(name)) == Some(*at))
    }
}

/// Loads the folders that are still where they were moved to, the latest first.
pub fn load(data_folder: &Path) -> Vec<MovedFolder> {
    let json = read_regular(&data_folder.join(FILE), MAX_BYTES).unwrap_or_default();
    let mut folders: Vec<MovedFolder> = serde_json::from_slice(&json).unwrap_or_default();
    folders.retain(MovedFolder::is_still_at_destination);
    folders
}

pub fn add(data_folder: &Path, new: &[MovedFolder]) -> io::Result<()> {
    let folders = Vec::from_iter(new.iter().cloned().chain(load(data_folder)).take(MAX_FOLDERS));
    let file = data_folder.join(FILE);
    file.parent().map_or(Ok(()), create_private_folder)?;
    replace_cache(&file, &serde_json::to_vec(&folders)?)
}

fn modified(path: &Path) -> Option<Timestamp> {
    Some(Timestamp::of(path.symlink_metadata().ok()?.modified().ok()?))
}
