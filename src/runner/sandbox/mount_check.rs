//! Checks that the sandbox mounted the intended files.
//!
//! Bubblewrap mounts by name, and a task that works in place could replace a shared folder with a
//! link at that moment. So each path is identified beforehand, and compared with what was mounted.

use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use drawbridge_model::RunFailure;
use rustix::fs::{Mode, OFlags};
use rustix::process::Pid;

use crate::prepared_run::cannot_prepare;

pub struct MountIdentities(Vec<(PathBuf, Identity)>);

/// The device, the inode and the creation time. The time is needed because inode numbers are
/// reused.
type Identity = (u64, u64, Option<SystemTime>);

const MOVED: &str = "it was moved or replaced as the run began";

impl MountIdentities {
    /// Takes each path on this computer with its path in the sandbox. The paths contained no links
    /// when they were chosen, so a link in one now is an error.
    pub fn record<'a>(
        paths: impl Iterator<Item = (&'a PathBuf, &'a PathBuf)>,
    ) -> Result<Self, RunFailure> {
        let identify = |(path, mounted_at): (&PathBuf, &PathBuf)| match open_without_links(path)
            .and_then(|file| file.metadata())
        {
            Ok(metadata) => Ok((mounted_at.clone(), identity(&metadata))),
            Err(error) => Err(cannot_prepare(path, error)),
        };
        paths.map(identify).collect::<Result<_, _>>().map(Self)
    }

    /// Fails unless the sandboxed process sees the recorded file at each path.
    pub fn check_seen_by(self, process: Pid) -> Result<(), RunFailure> {
        let root = PathBuf::from(format!("/proc/{process}/root"));
        self.0.iter().try_for_each(|(path, recorded)| {
            let mounted = root.join(path.strip_prefix("/").unwrap_or(path));
            check_same(recorded, &mounted).map_err(|error| cannot_prepare(path, error))
        })
    }
}

fn open_without_links(path: &Path) -> io::Result<File> {
    let file = File::from(rustix::fs::open(path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?);
    let real = fs::read_link(format!("/proc/self/fd/{}", file.as_raw_fd()))?;
    (real == path).then_some(file).ok_or_else(|| io::Error::other(MOVED))
}

fn check_same(recorded: &Identity, mounted: &Path) -> io::Result<()> {
    let is_same = *recorded == identity(&mounted.symlink_metadata()?);
    is_same.then_some(()).ok_or_else(|| io::Error::other(MOVED))
}

fn identity(metadata: &fs::Metadata) -> Identity {
    (metadata.dev(), metadata.ino(), metadata.created().ok())
}
