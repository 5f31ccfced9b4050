//! Bubblewrap mounts by name, and a task that works in place could swap a link in for a shared
//! folder just then. So each place is identified beforehand, and compared with what was mounted.

use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use drawbridge_model::RunFailure;
use rustix::fs::{Mode, OFlags};
use rustix::process::Pid;

use crate::job::cannot_prepare;

pub struct Pins(Vec<(PathBuf, Identity)>);

/// The device, the inode and, since an inode's number can be used again, when it was made.
type Identity = (u64, u64, Option<SystemTime>);

const MOVED: &str = "it was moved or replaced as the run began";

impl Pins {
    /// The paths had no links in them when they were chosen.
    pub fn hold<'a>(paths: impl Iterator<Item = &'a PathBuf>) -> Result<Self, RunFailure> {
        let pin = |path: &PathBuf| match open_without_links(path).and_then(|file| file.metadata()) {
            Ok(metadata) => Ok((path.clone(), identity(&metadata))),
            Err(error) => Err(cannot_prepare(path, error)),
        };
        paths.map(pin).collect::<Result<_, _>>().map(Self)
    }

    pub fn check_seen_by(self, process: Pid) -> Result<(), RunFailure> {
        let root = PathBuf::from(format!("/proc/{process}/root"));
        self.0.iter().try_for_each(|(path, held)| {
            let mounted = root.join(path.strip_prefix("/").unwrap_or(path));
            check_same(held, &mounted).map_err(|error| cannot_prepare(path, error))
        })
    }
}

fn open_without_links(path: &Path) -> io::Result<File> {
    let file = File::from(rustix::fs::open(path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?);
    let real = fs::read_link(format!("/proc/self/fd/{}", file.as_raw_fd()))?;
    (real == path).then_some(file).ok_or_else(|| io::Error::other(MOVED))
}

fn check_same(held: &Identity, mounted: &Path) -> io::Result<()> {
    let is_same = *held == identity(&mounted.symlink_metadata()?);
    is_same.then_some(()).ok_or_else(|| io::Error::other(MOVED))
}

fn identity(metadata: &fs::Metadata) -> Identity {
    (metadata.dev(), metadata.ino(), metadata.created().ok())
}
