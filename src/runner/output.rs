//! Writes a process's input and reads its output to the end, in bounded memory however much it
//! prints.

use drawbridge_clients::wake::{Exit, OutputReader};
use drawbridge_model::{LineKind, RunFailure, RunFault, Transcript};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWriteExt, BufReader};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::sandbox::Process;

/// Room for an event that holds the longest answer with every byte escaped.
const MAX_LINE_BYTES: usize = 4 * 1024 * 1024;
const MAX_STDERR_BYTES: usize = 2048;

/// Runs the process to its end, and returns the final message that `reader` finds in its output.
pub async fn read_to_end(
    mut process: Process,
    input: &str,
    reader: &mut dyn OutputReader,
    transcript: &watch::Sender<Transcript>,
    stop: &CancellationToken,
) -> Result<String, RunFailure> {
    let (stdin, stdout, stderr) = process.pipes();
    let mut stderr_text = String::new();
    let feed = async {
        // A program need not read its input.
        if let Some(mut stdin) = stdin {
            let _ = stdin.write_all(input.as_bytes()).await;
        }
        std::future::pending().await
    };
    let printed = each_line(stdout, |line| {
        let mut result = Ok(());
        transcript.send_modify(|transcript| result = reader.read(line, transcript));
        result
    });
    let read_stderr = each_line(stderr, |line| {
        transcript.send_modify(|transcript| transcript.print(LineKind::Warning, line));
        stderr_text.push_str(line);
        let excess = stderr_text.len().saturating_sub(MAX_STDERR_BYTES);
        stderr_text.drain(..stderr_text.ceil_char_boundary(excess));
        Ok(())
    });
    let ended = tokio::select! {
        biased;
        () = stop.cancelled() => Err(RunFault::Interrupted.because("The run was stopped.")),
        ended = async { tokio::try_join!(process.wait(), printed, read_stderr) } => ended,
        never = feed => never,
    };
    process.end().await;
    transcript.send_modify(|transcript| reader.close(transcript));
    let (status, (), ()) = ended?;
    reader.outcome(&Exit { status, stderr: stderr_text.trim().to_owned() })
}

/// Calls `take` with each line, including its line break. A line over the limit is cut short.
async fn each_line(
    pipe: Option<impl AsyncRead + Unpin>,
    mut take: impl FnMut(&str) -> Result<(), RunFailure>,
) -> Result<(), RunFailure> {
    let Some(mut pipe) = pipe.map(BufReader::new) else { return Ok(()) };
    let mut line = Vec::new();
    while let Ok(buffer @ [_, ..]) = pipe.fill_buf().await {
        let end = memchr::memchr(b'\n', buffer);
        let length = end.map_or(buffer.len(), |end| end + 1);
        line.extend_from_slice(&buffer[..length.min(MAX_LINE_BYTES - line.len())]);
        pipe.consume(length);
        if end.is_some() {
            take(&String::from_utf8_lossy(&std::mem::take(&mut line)))?;
        }
        // A flood of short lines must not hold up the node's other work.
        tokio::task::coop::consume_budget().await;
    }
    if line.is_empty() { Ok(()) } else { take(&String::from_utf8_lossy(&line)) }
}
