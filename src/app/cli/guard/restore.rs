//! `guard restore`: restores a file to what it was before an agent edited it.

use std::path::PathBuf;

use anyhow::Context;
use clap::Args;
use drawbridge_guard::{GuardFolder, MAX_SNAPSHOT_BYTES};
use drawbridge_model::Timestamp;
use drawbridge_platform::read_regular;
use serde_json::{Value, json};

use crate::cli::say;

#[derive(Args)]
pub struct Options {
    /// The file to restore, which may have been deleted
    #[arg(value_parser = crate::cli::typed_path())]
    file: PathBuf,
    /// List its snapshots and change nothing
    #[arg(long, conflicts_with = "number")]
    list: bool,
    /// The version to restore, as --list numbers it [default: the newest that differs from the
    /// file]
    #[arg(long = "version", value_name = "N")]
    number: Option<usize>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(folder: &GuardFolder, options: Options) -> anyhow::Result<()> {
    folder
        .encrypt_plaintext_copies()
        .context("Cannot encrypt the snapshots that are stored unencrypted")?;
    let snapshots = folder.snapshots();
    let history = snapshots.history(&options.file);
    let file = history.path.to_string_lossy();
    let current = read_regular(&history.path, MAX_SNAPSHOT_BYTES).ok();
    if !options.list {
        let number = snapshots.restore(&history, options.number, Timestamp::now())?;
        let undo = current.map_or("", |_| " Its previous content is now a snapshot too.");
        match options.json {
            true => say!("{}", json!({ "file": file, "restored": number })),
            false => say!("Restored version {number} of {file}.{undo}"),
        }
        return Ok(());
    }
    let rows = (1..).zip(&history.versions).map(|(number, version)| {
        (number, version, current.as_ref().is_some_and(|content| version.has_content(content)))
    });
    if options.json {
        let versions = rows.map(|(number, version, is_current)| {
            json!({
                "version": number,
                "at": version.at.to_string(),
                "bytes": version.bytes,
                "blake3": version.hash,
                "current": is_current,
            })
        });
        say!("{}", json!({ "file": file, "versions": versions.collect::<Value>() }));
    } else if history.versions.is_empty() {
        say!("There is no snapshot of {file}.");
    } else {
        for (number, version, is_current) in rows {
            let note = if is_current { "  (as the file is now)" } else { "" };
            say!("{number:>3}  {}  {:>8} bytes{note}", version.at, version.bytes);
        }
    }
    Ok(())
}
