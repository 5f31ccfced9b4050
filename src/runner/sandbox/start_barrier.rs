//! Makes a program wait just inside its sandbox, until the node is sure that it can kill it.
//!
//! This also tells a failure of the sandbox from a failure of the program. If the node dies in the
//! meantime, the program never starts.

use std::io;
use std::os::fd::OwnedFd;

use command_fds::{CommandFdExt, FdMapping};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;
use tokio::process::{Child, Command};

pub struct StartBarrier(UnixStream);

/// A shell that waits at the barrier, and then runs the command line that follows it.
pub const COMMAND_PREFIX: [&str; 4] =
    ["/bin/sh", "-c", r#"printf '\0' >&3 && read -r _ <&3 && exec "$@" 3>&- 4>&-"#, "sh"];
/// The descriptor on which bubblewrap reports the sandbox's process id.
pub const REPORT_DESCRIPTOR: i32 = 4;
const BARRIER_DESCRIPTOR: i32 = 3;
const MAX_REPORT_BYTES: usize = 4096;

impl StartBarrier {
    pub fn on(command: &mut Command) -> io::Result<Self> {
        let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
        let theirs = OwnedFd::from(theirs);
        let mappings = vec![
            FdMapping { parent_fd: theirs.try_clone()?, child_fd: REPORT_DESCRIPTOR },
            FdMapping { parent_fd: theirs, child_fd: BARRIER_DESCRIPTOR },
        ];
        command.as_std_mut().fd_mappings(mappings).map_err(io::Error::other)?;
        ours.set_nonblocking(true)?;
        UnixStream::from_std(ours).map(Self)
    }

    /// Waits for the program to reach the barrier. Returns the sandbox's report, or its error
    /// output if it failed. Drop the `Command` first, so that its copies of the descriptors are
    /// closed.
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
        let mut stderr_text = Vec::new();
        if let Some(stderr) = child.stderr.take() {
            stderr.take(MAX_REPORT_BYTES as u64).read_to_end(&mut stderr_text).await?;
        }
        Err(io::Error::other(String::from_utf8_lossy(&stderr_text).trim()))
    }

    /// Lets the program start.
    pub async fn open(mut self) -> io::Result<()> {
        self.0.write_all(b"\n").await
    }
}
