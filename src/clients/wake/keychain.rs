//! Reads the macOS keychain on behalf of a run, because the sandbox keeps the run from opening it.

use std::process::{Command, Stdio};

use zeroize::Zeroizing;

/// Claude Code stores its items with this program, so macOS lets the program read them without a
/// prompt.
const SECURITY: &str = "/usr/bin/security";

pub fn read(item: &str) -> Option<Zeroizing<Vec<u8>>> {
    if !cfg!(target_os = "macos") {
        return None;
    }
    let mut command = Command::new(SECURITY);
    command.args(["find-generic-password", "-w", "-s", item]).stdin(Stdio::null());
    let output = command.output().ok().filter(|output| output.status.success())?;
    let printed = Zeroizing::new(output.stdout);
    Some(Zeroizing::new(printed.trim_ascii().to_vec()))
}
