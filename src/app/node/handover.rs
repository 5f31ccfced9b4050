//! What a node passes to the process that replaces it, so that nobody has to sign in again.

use std::io::{self, Read, Write};
use std::process::{Command, Stdio};

use drawbridge_store::DataKey;
use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

use super::sign_in::OpenSessions;

/// This has room for the key and every session, and is less than a pipe can hold with no reader.
const MAX_HANDOVER_BYTES: usize = 4096;

/// One version of Drawbridge reads what another wrote, so fields may only be added.
#[derive(Clone, Serialize, Deserialize)]
pub struct Handover {
    pub key: DataKey,
    pub sessions: OpenSessions,
    pub page_port: u16,
    /// Why the new version did not start. It is set only in the handover back to the old version.
    pub failure: Option<String>,
}

impl Handover {
    /// Passes the handover as the command's standard input. The key is in no argument, variable or
    /// file.
    pub fn give_to(&self, command: &mut Command) -> io::Result<()> {
        let mut json = Zeroizing::new(Vec::with_capacity(MAX_HANDOVER_BYTES));
        serde_json::to_writer(&mut *json, self)?;
        let (input, mut writer) = channel()?;
        command.stdin(input);
        writer.write_all(&json)
    }

    pub fn receive() -> anyhow::Result<Self> {
        let mut json = Zeroizing::new(Vec::with_capacity(4 * MAX_HANDOVER_BYTES));
        io::stdin().take(4 * MAX_HANDOVER_BYTES as u64).read_to_end(&mut json)?;
        // The parser's error is dropped, because it would quote the input.
        serde_json::from_slice(&json).map_err(|_| anyhow::anyhow!("No running node handed over."))
    }
}

/// A channel to a child's standard input. It is a socket pair, because another process of this user
/// could open a plain pipe through /proc.
#[cfg(unix)]
fn channel() -> io::Result<(Stdio, impl Write)> {
    let (reader, writer) = std::os::unix::net::UnixStream::pair()?;
    Ok((std::os::fd::OwnedFd::from(reader).into(), writer))
}

#[cfg(windows)]
fn channel() -> io::Result<(Stdio, impl Write)> {
    io::pipe().map(|(reader, writer)| (reader.into(), writer))
}
