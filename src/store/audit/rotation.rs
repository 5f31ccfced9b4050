//! Keeps the audit log from growing for ever. A full file is renamed to `audit-N.jsonl`, where N is
//! the number of its last line, and the chain goes on in a new one. The files are checked as one
//! log, so a crash around the rename changes nothing.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use drawbridge_model::Digest;
use serde::{Deserialize, Serialize};

use super::{ChainEnd, LINE_END, MAC_DIGITS, split_mac};

/// The last line that was dropped. The vault keeps it, so that deleting any later one is noticed.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct ChainStart {
    pub dropped_lines: u64,
    pub mac: Digest,
}

#[derive(Clone, Copy)]
pub struct Rotation {
    /// The size at which the current file is rotated.
    pub full_bytes: u64,
    /// How many of the newest lines are never dropped.
    pub kept_lines: u64,
}

impl Default for Rotation {
    fn default() -> Self {
        Self { full_bytes: 4 * 1024 * 1024, kept_lines: 150_000 }
    }
}

impl Rotation {
    pub fn rotate_if_full(self, log: &Path, end: &mut ChainEnd) -> io::Result<()> {
        if !log.metadata().is_ok_and(|file| file.len() >= self.full_bytes) {
            return Ok(());
        }
        fs::rename(log, log.with_file_name(format!("audit-{}.jsonl", end.lines)))?;
        File::create(log)?;
        #[cfg(unix)]
        File::open(log.with_file_name(""))?.sync_all()?;
        // A dropped file is deleted at the next rotation, when the vault has recorded the drop.
        let dropped_before = end.dropped_lines();
        for (last_line, path) in files(log, 0)? {
            if last_line <= dropped_before {
                fs::remove_file(path)?;
            } else if last_line <= end.lines.saturating_sub(self.kept_lines) {
                end.start = Some(ChainStart { dropped_lines: last_line, mac: last_mac(&path)? });
            }
        }
        Ok(())
    }
}

/// The rotated files that end after `after_line`, oldest first, each with the number of its last
/// line.
pub fn files(log: &Path, after_line: u64) -> io::Result<Vec<(u64, PathBuf)>> {
    let numbered = fs::read_dir(log.with_file_name(""))?.flatten().filter_map(|entry| {
        let name = entry.file_name();
        let last_line =
            name.to_str()?.strip_prefix("audit-")?.strip_suffix(".jsonl")?.parse().ok()?;
        (last_line > after_line).then(|| (last_line, entry.path()))
    });
    let mut files = Vec::from_iter(numbered);
    files.sort();
    Ok(files)
}

/// Reads the MAC of the file's last line. It need not be verified here, because a wrong MAC makes
/// the following line fail.
fn last_mac(path: &Path) -> io::Result<Digest> {
    let (mut file, mut tail) = (File::open(path)?, [0; MAC_DIGITS + LINE_END.len()]);
    file.seek(SeekFrom::End(-(tail.len() as i64)))?;
    file.read_exact(&mut tail)?;
    let mac = split_mac(&tail).and_then(|(_, digits)| str::from_utf8(digits).ok()?.parse().ok());
    mac.ok_or_else(|| io::ErrorKind::InvalidData.into())
}
