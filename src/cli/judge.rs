//! `screen` and `scan`: the screens, on their own. Neither needs a node.

use std::io::Read;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::ensure;
use clap::{Args, ValueEnum};
use serde_json::json;

use super::{Format, say};
use crate::model::limits::MAX_TEXT_BYTES;
use crate::scan::{self, Finding, Report, Verdict};
use crate::screen::{self, Screen};
use crate::vault::Home;

const EXIT_BLOCK: u8 = 2;

#[derive(Args)]
pub struct ScanOptions {
    /// Run only this engine
    #[arg(long, value_name = "ENGINE", ignore_case = true)]
    only: Option<Engine>,
    #[command(flatten)]
    format: Format,
    /// Files and folders
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Engine {
    Secrets,
}

/// Runs every screen that a request meets on its way, on the asking and the answering computer.
pub fn screen(format: Format) -> anyhow::Result<()> {
    let mut bytes = Vec::new();
    let input =
        encoding_rs_io::DecodeReaderBytesBuilder::new().strip_bom(true).build(std::io::stdin());
    input.take(MAX_TEXT_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    ensure!(
        bytes.len() <= MAX_TEXT_BYTES,
        "The text is over 256 KiB, which no request may be. To check a file, use `drawbridge scan`."
    );
    let flags = screen::flags(&Screen::ALL, &[&String::from_utf8_lossy(&bytes)]);
    if format.json {
        say!("{}", json!({ "held": !flags.is_empty(), "flags": flags }));
        return Ok(());
    }
    say!("{}", if flags.is_empty() { "Passes: no rule fired." } else { "Held:" });
    for flag in flags {
        say!("  {}: {}", flag.rule, flag.reason);
    }
    Ok(())
}

pub fn scan(
    home: &Home,
    ScanOptions { only, format, paths }: ScanOptions,
) -> anyhow::Result<ExitCode> {
    let report = match only {
        Some(Engine::Secrets) | None => scan::secrets(&paths, home)?,
    };
    if format.json {
        say!("{}", serde_json::to_string(&report)?);
    } else {
        print_report(&report);
    }
    Ok(match report.verdict {
        Verdict::Block => ExitCode::from(EXIT_BLOCK),
        _ if !report.unread.is_empty() => ExitCode::FAILURE,
        Verdict::Allow | Verdict::Warn => ExitCode::SUCCESS,
    })
}

fn print_report(Report { verdict, findings, omitted, files, unread, .. }: &Report) {
    for Finding { file, line, severity, message, rule_id, .. } in findings {
        say!("{}:{line}: {severity}: {message} [{rule_id}]", printable(file));
    }
    if *omitted > 0 {
        say!("{omitted} more findings are not listed.");
    }
    for cause in unread {
        say!("Not read: {}", printable(cause));
    }
    let count = |count: usize, noun| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
    say!("{verdict}: {} in {}", count(findings.len() + omitted, "finding"), count(*files, "file"));
}

/// A file's name must not steer the terminal.
pub(super) fn printable(text: &str) -> String {
    text.escape_debug().to_string().replace("\\\\", "\\").replace("\\'", "'").replace("\\\"", "\"")
}
