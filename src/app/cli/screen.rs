//! `screen`: runs the screens on a text. It needs no node.

use std::io::Read;

use anyhow::ensure;
use drawbridge_model::limits::MAX_TEXT_BYTES;
use drawbridge_screen as screen;
use drawbridge_screen::Screen;
use serde_json::json;

use super::{Format, say};

/// Runs every screen that applies to a request, on both the asking and the answering computer.
pub fn run(format: Format) -> anyhow::Result<()> {
    let mut bytes = Vec::new();
    let input =
        encoding_rs_io::DecodeReaderBytesBuilder::new().strip_bom(true).build(std::io::stdin());
    input.take(MAX_TEXT_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    ensure!(
        bytes.len() <= MAX_TEXT_BYTES,
        "The text is longer than a request can be (limit: {} KiB). To check a file, use \
         `drawbridge scan`.",
        MAX_TEXT_BYTES / 1024
    );
    let flags = screen::flags(&Screen::ALL, &[&String::from_utf8_lossy(&bytes)]);
    if format.json {
        say!("{}", json!({ "held": !flags.is_empty(), "flags": flags }));
        return Ok(());
    }
    say!("{}", if flags.is_empty() { "Passes: no rule fired." } else { "Flagged:" });
    for flag in flags {
        say!("  {}: {}", flag.rule, flag.reason);
    }
    Ok(())
}
