//! What both computers say about files: sizes, limits, listings and failures.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fmt;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::limits::{MAX_LISTED, MAX_LISTING_BYTES, MAX_PATH_BYTES};
use super::{Text, Timestamp};

/// Why a transfer failed. It reads the same on both computers and has no free text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum TransferFault {
    TooLarge(SizeLimit),
    /// There are too many entries, they are nested too deeply, or their paths are too long in
    /// total.
    TooMany,
    DiskFull {
        whose: Side,
    },
    /// A file no longer holds what was approved.
    Changed,
    Unreadable,
    Unwritable,
    /// What arrived is not what was offered.
    Damaged,
    #[serde(other)]
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SizeLimit {
    pub bytes: u64,
    /// The side that set the limit.
    pub whose: Side,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Side {
    Sender,
    Receiver,
}

/// Names in shared folders.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Listing {
    pub entries: Vec<ListingEntry>,
    /// There are more entries after these, or the search gave up before it had seen everything.
    pub more: bool,
    /// False for a path that is missing, and equally for one that is not shared.
    pub found: bool,
    /// How many entries come before these.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub offset: usize,
    /// How many were found in all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub total: Option<usize>,
}

/// Why something in a folder is not sent with it.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum SkipReason {
    TooLarge,
    Unreadable,
    Flagged,
    History,
    DrawbridgeHome,
    Link,
    Special,
    Ignored,
    #[serde(other)]
    Unknown,
}

/// How many entries were left out for each reason.
pub type SkipCounts = BTreeMap<SkipReason, usize>;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ListingEntry {
    /// Starts with the shared folder's name.
    pub path: Text,
    /// `None` for a folder.
    pub size: Option<u64>,
    pub modified: Timestamp,
}

/// Displays a number of bytes in the decimal units that limits are set in, such as `1.5 MB`.
pub struct Size(pub u64);

impl SizeLimit {
    pub fn check(self, size: u64) -> Result<(), TransferFault> {
        if size > self.bytes { Err(TransferFault::TooLarge(self)) } else { Ok(()) }
    }
}

impl Listing {
    pub fn paths(&self) -> impl Iterator<Item = &str> {
        self.entries.iter().map(|entry| entry.path.as_str())
    }

    /// Where the next page begins, if there is one.
    pub fn next_offset(&self) -> Option<usize> {
        let end = self.offset + self.entries.len();
        (!self.entries.is_empty() && Some(end) < self.total).then_some(end)
    }

    pub fn is_within_limits(&self) -> bool {
        self.entries.len() <= MAX_LISTED
            && self.offset.checked_add(MAX_LISTED).is_some()
            && self.paths().all(|path| path.len() <= MAX_PATH_BYTES)
            && self.paths().map(str::len).sum::<usize>() <= MAX_LISTING_BYTES
    }
}

pub(super) fn is_zero(number: &usize) -> bool {
    *number == 0
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let units = [(1e12, "TB"), (1e9, "GB"), (1e6, "MB"), (1e3, "kB")];
        match units.into_iter().find(|&(unit, _)| self.0 as f64 >= unit) {
            Some((unit, name)) => {
                write!(f, "{} {name}", (self.0 as f64 / unit * 100.0).round() / 100.0)
            }
            None if self.0 == 1 => f.write_str("1 byte"),
            None => write!(f, "{} bytes", self.0),
        }
    }
}

/// A file or folder, which is only ever opened through a handle on `base`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileSource {
    /// A shared folder or, if `shared` is false, the folder that contains the file.
    pub base: String,
    /// The path relative to `base`, with symbolic links resolved.
    pub inside: String,
    /// The name under which it was chosen, which differs from the real name for a symbolic link.
    pub name: String,
    pub shared: bool,
}

impl FileSource {
    pub fn path(&self) -> PathBuf {
        Path::new(&self.base).join(&self.inside).components().collect()
    }
}

/// Whether a folder of this name contains installed packages rather than the project's own code.
pub fn is_dependency_folder(name: &OsStr) -> bool {
    ["node_modules", ".venv", "venv", "site-packages"].iter().any(|known| name == *known)
}
