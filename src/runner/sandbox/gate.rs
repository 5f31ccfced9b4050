//! Holds a program just inside its sandbox until the node can be sure to kill it.
//!
//! That also tells a sandbox that failed from a program that did, and if the node dies meanwhile,
//! the program never starts.

use std::io;
use std::os::fd::OwnedFd;

use command_fds::{CommandFdExt, FdMapping};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;
use tokio::process::{Child, Command};

pub struct Gate(UnixStream);

/// Goes before the program's own words.
pub const WORDS: [&str; 4] =
    ["/bin/sh", "-c", r#"printf '\0' >&3 && read -r _ <&3 && exec "$@" 3>&- 4>&-"#, "sh"];
/// Where the sandbox may describe itself.
pub const REPORT_DESCRIPTOR: i32 = 4;
const GATE_DESCRIPTOR: i32 = 3;
const MAX_REPORT_BYTES: usize = 4096;

impl Gate {
    pub fn on(command: &mut Command) -> io::Result<Self> {
        let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
        let theirs = OwnedFd::from(theirs);
        let mappings = vec![
            FdMapping { parent_fd: theirs.try_clone()?, child_fd: REPORT_DESCRIPTOR },
            FdMapping { parent_fd: theirs, child_fd: GATE_DESCRIPTOR },
        ];
        command.as_std_mut().fd_mappings(mappings).map_err(io::Error::other)?;
        ours.set_nonblocking(true)?;
        UnixStream::from_std(ours).map(Self)
    }

    /// Returns the sandbox's report, or what it printed as it failed. The command must be dropped.
    pub async fn reached(&mut self, child: &mut Child) -> io::Result<Vec<u8>> {
        let mut report = Vec::new();
        while report.len() < MAX_REPORT_BYTES
            && let Ok(byte) = self.0.read_u8().await
        {
            if byte == 0 {
                return Ok(report);
            }
            report.push(byte);
        }
        let mut complaint = Vec::new();
        if let Some(stderr) = child.stderr.take() {
            stderr.take(MAX_REPORT_BYTES as u64).read_to_end(&mut complaint).await?;
        }
        Err(io::Error::other(String::from_utf8_lossy(&complaint).trim()))
    }

    pub async fn open(mut self) -> io::Result<()> {
        self.0.write_all(b"\n").await
    }
}
