//! The workspace tool that runs a command.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::process::Stdio;
use std::time::Duration;

use drawbridge_clients::wake::workspace::EXIT_STATUS;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::process::Command;

use super::{MAX_RESULT_BYTES, MAX_RESULT_LINES};

#[derive(Deserialize, JsonSchema)]
pub struct Run {
    command: String,
    /// 600 by default, and at most 3600.
    timeout_seconds: Option<u64>,
}

const DEFAULT_SECONDS: u64 = 600;
const MAX_SECONDS: u64 = 3600;

pub async fn run(Run { command, timeout_seconds }: Run) -> anyhow::Result<String> {
    let seconds = timeout_seconds.unwrap_or(DEFAULT_SECONDS).min(MAX_SECONDS);
    // The output goes to a file. With a pipe, a program left in the background would delay the
    // result.
    let mut output = tempfile::tempfile()?;
    let mut shell = Command::new(if std::path::Path::new("/bin/bash").is_file() {
        "/bin/bash"
    } else {
        "bash"
    });
    shell
        .args(["-c", &command])
        .stdin(Stdio::null())
        .stdout(output.try_clone()?)
        .stderr(output.try_clone()?);
    #[cfg(unix)]
    shell.process_group(0);
    let mut shell = shell.kill_on_drop(true).spawn()?;
    let ending = match tokio::time::timeout(Duration::from_secs(seconds), shell.wait()).await {
        Ok(status) => {
            let status = status?;
            status
                .code()
                .map_or_else(|| format!("Ended by {status}"), |code| format!("{EXIT_STATUS}{code}"))
        }
        Err(_) => {
            #[cfg(unix)]
            if let Some(group) =
                shell.id().and_then(|id| rustix::process::Pid::from_raw(id.try_into().ok()?))
            {
                rustix::process::kill_process_group(group, rustix::process::Signal::KILL).ok();
            }
            format!("Stopped after {seconds} s")
        }
    };
    Ok(format!("{ending}\n{}", end_of(&mut output)?))
}

/// Returns the end of the output, because test runners and compilers print their summary last.
fn end_of(output: &mut File) -> io::Result<String> {
    let skipped = output.metadata()?.len().saturating_sub(MAX_RESULT_BYTES as u64);
    output.seek(SeekFrom::Start(skipped))?;
    let mut bytes = Vec::new();
    output.take(MAX_RESULT_BYTES as u64).read_to_end(&mut bytes)?;
    let start = memchr::memrchr_iter(b'\n', &bytes).nth(MAX_RESULT_LINES).map_or(0, |at| at + 1);
    let note = if skipped > 0 || start > 0 {
        "[The start is left out. Write it to a file to read it all.]\n"
    } else {
        ""
    };
    Ok(format!("{note}{}", String::from_utf8_lossy(&bytes[start..])))
}
