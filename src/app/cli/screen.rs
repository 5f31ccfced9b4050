//! `screen`: runs the screens on a text. It needs no node.

use std::io::Read;

use anyhow::ensure;
use clap::{Args, ValueEnum};
use drawbridge_model::limits::MAX_TEXT_BYTES;
use drawbridge_screen as screen;
use drawbridge_screen::Screen;
use serde_json::json;

use super::{Format, say};

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    format: Format,
    /// Apply only the screens for this kind of message
    #[arg(long = "as", value_name = "KIND")]
    kind: Option<MessageKind>,
}

#[derive(Clone, Copy, ValueEnum)]
enum MessageKind {
    Question,
    Task,
    Answer,
}

/// Runs the screens of both the sending and the receiving computer.
pub fn run(Options { format, kind }: Options) -> anyhow::Result<()> {
    let on_arrival = match kind {
        None | Some(MessageKind::Question) => Screen::FOR_QUESTION,
        Some(MessageKind::Task) => Screen::FOR_TASK,
        Some(MessageKind::Answer) => Screen::FOR_ANSWER,
    };
    let screens = [on_arrival, &[Screen::HoldsSecret]].concat();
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
    let flags = screen::flags(&screens, &[&String::from_utf8_lossy(&bytes)]);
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
