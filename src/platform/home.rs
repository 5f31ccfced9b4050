//! The layout of the data folder, and its two unencrypted files: the settings and the profile.

use std::fs::{self, File, TryLockError};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, ensure};
use drawbridge_model::{Name, PublicKey, RequestId, RunId, Settings};
use serde::{Deserialize, Serialize};

use super::{create_private_folder, replace_file};

/// The data folder: `~/.drawbridge`, unless `--home` names another.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Home(PathBuf);

/// The lock on the data folder, which the one process that may use the vault holds. The system
/// releases it even after a crash.
pub struct HomeLock {
    _file: File,
}

/// What commands report while the node is stopped. Anyone may edit this file, so nothing important
/// depends on it. The node rewrites it at every start.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Profile {
    pub name: Name,
    pub public_key: PublicKey,
    pub page_port: u16,
    pub link_port: u16,
}

const MAX_SETTINGS_BYTES: u64 = 64 * 1024;

impl Home {
    /// The data folder at `path`. This expands `~` and removes quotes, because agents'
    /// configuration files and some shells do not.
    pub fn at(path: &Path) -> anyhow::Result<Self> {
        let path = crate::typed_path::read(path)?;
        Ok(Self(std::path::absolute(path)?.components().collect()))
    }

    pub fn standard() -> anyhow::Result<Self> {
        Self::at(Path::new("~/.drawbridge"))
    }

    pub fn is_standard(&self) -> bool {
        Self::standard().is_ok_and(|standard| standard == *self)
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn vault(&self) -> PathBuf {
        self.private().join("vault.db")
    }

    pub fn control_socket(&self) -> PathBuf {
        self.private().join("control.sock")
    }

    pub fn transfers(&self) -> PathBuf {
        self.private().join("transfers")
    }

    /// The folder with records of what each peer has sent before, so that only the differences are
    /// fetched next time.
    pub fn earlier_transfers(&self) -> PathBuf {
        self.private().join("earlier")
    }

    pub fn dht_nodes(&self) -> PathBuf {
        self.private().join("dht-nodes.json")
    }

    pub fn guard(&self) -> PathBuf {
        self.0.join("guard")
    }

    pub fn received(&self) -> PathBuf {
        self.0.join("received")
    }

    /// The folder that has a subfolder for each conversation of a woken agent, and a socket for
    /// each run.
    pub fn runs(&self) -> PathBuf {
        self.0.join("runs")
    }

    pub fn conversation(&self, id: RequestId) -> PathBuf {
        self.runs().join(id.to_string())
    }

    pub fn run_socket(&self, run: RunId) -> PathBuf {
        self.runs().join(format!("{run}.sock"))
    }

    /// Removes the sockets that a crash has left behind.
    pub fn remove_run_sockets(&self) {
        let paths = std::fs::read_dir(self.runs()).into_iter().flatten().flatten();
        for path in paths.map(|entry| entry.path()) {
            if path.extension().is_some_and(|extension| extension == "sock") {
                std::fs::remove_file(path).ok();
            }
        }
    }

    pub fn create_runs(&self) -> io::Result<()> {
        create_private_folder(&self.runs())
    }

    /// The same folder with symbolic links resolved, which is the form that sandbox and Reach
    /// checks use.
    pub fn resolved(&self) -> io::Result<Self> {
        dunce::canonicalize(&self.0).map(Self)
    }

    pub fn settings_file(&self) -> PathBuf {
        self.0.join("settings.json")
    }

    pub fn audit_log(&self) -> PathBuf {
        self.0.join("audit.jsonl")
    }

    /// Takes the lock, first creating the folders if need be and making them private. `None` means
    /// that another process holds the lock.
    pub fn lock(&self) -> anyhow::Result<Option<HomeLock>> {
        let lock = || {
            create_private_folder(&self.0)?;
            create_private_folder(&self.private())?;
            let file = File::create(self.private().join("lock"))?;
            match file.try_lock() {
                Ok(()) => Ok(Some(HomeLock { _file: file })),
                Err(TryLockError::WouldBlock) => Ok(None),
                Err(TryLockError::Error(error)) => Err(error),
            }
        };
        lock().with_context(|| {
            format!("Cannot write to {}. Choose another folder with --home", self.0.display())
        })
    }

    /// Reads `settings.json`, first writing the defaults if there is none.
    pub fn settings(&self) -> anyhow::Result<Settings> {
        let path = self.settings_file();
        let read = || {
            if !path.try_exists()? {
                write_json(&path, &Settings::default())?;
            }
            let mut bytes = Vec::new();
            File::open(&path)?.take(MAX_SETTINGS_BYTES + 1).read_to_end(&mut bytes)?;
            ensure!(
                bytes.len() as u64 <= MAX_SETTINGS_BYTES,
                "it is over {} KiB",
                MAX_SETTINGS_BYTES / 1024
            );
            Settings::parse(&bytes).map_err(|cause| anyhow!(cause))
        };
        read().with_context(|| {
            format!("Correct {}, or delete it to get the defaults", path.display())
        })
    }

    pub fn profile(&self) -> Option<Profile> {
        serde_json::from_slice(&fs::read(self.0.join("profile.json")).ok()?).ok()
    }

    pub fn save_profile(&self, profile: &Profile) -> io::Result<()> {
        write_json(&self.0.join("profile.json"), profile)
    }

    pub fn private(&self) -> PathBuf {
        self.0.join("private")
    }

    /// Deletes what Drawbridge puts in the data folder, and then the folder if nothing else is in
    /// it.
    pub fn delete(&self) -> io::Result<()> {
        for entry in fs::read_dir(&self.0)? {
            let entry = entry?;
            let name = entry.file_name();
            match name.to_str().unwrap_or_default() {
                "private" | "runs" | "guard" | "received" | "relay" => {
                    fs::remove_dir_all(entry.path())?
                }
                "settings.json" | "profile.json" | "audit.jsonl" => fs::remove_file(entry.path())?,
                name if name.starts_with("audit-") && name.ends_with(".jsonl") => {
                    fs::remove_file(entry.path())?
                }
                _ => {}
            }
        }
        fs::remove_dir(&self.0).ok();
        Ok(())
    }
}

fn write_json(path: &Path, value: &impl Serialize) -> io::Result<()> {
    replace_file(path, format!("{}\n", serde_json::to_string_pretty(value)?).as_bytes())
}
