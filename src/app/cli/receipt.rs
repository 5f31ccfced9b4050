//! `receipt`: a task's signed receipt, from the node or from a file.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, ensure};
use clap::Subcommand;
use drawbridge_api::commands;
use drawbridge_model::{Observed, ObservedWork, PublicKey, TaskReceipt};
use drawbridge_platform::Home;
use serde_json::{Value, json};

use super::{Format, say};
use crate::control::Client;

const MAX_FILE_BYTES: u64 = 4 * 1024 * 1024;

#[derive(Subcommand)]
pub enum Command {
    /// Check a receipt's signature, offline; exits 0 only if it is valid
    Verify {
        /// The receipt as JSON, or a whole result of get_task_result
        #[arg(value_parser = super::typed_path())]
        file: PathBuf,
        /// The key that must have signed it, as `drawbridge id` prints it on that computer
        #[arg(long, value_parser = |typed: &str| typed.trim().parse().map(PublicKey))]
        key: Option<PublicKey>,
        #[command(flatten)]
        format: Format,
    },
    /// Print a task's whole receipt as JSON
    Show {
        /// The task's id
        id: String,
    },
}

pub async fn run(
    home: impl FnOnce() -> anyhow::Result<Home>,
    command: Command,
) -> anyhow::Result<ExitCode> {
    match command {
        Command::Show { id } => {
            say!(
                "{:#}",
                serde_json::json!(Client::new(home()?).call(commands::Receipt { id }).await?)
            );
            Ok(ExitCode::SUCCESS)
        }
        Command::Verify { file, key, format } => {
            let checked = read(&file).and_then(|receipt| check(receipt, key));
            let message =
                checked.as_ref().map_or_else(|error| format!("Not valid. {error:#}"), describe);
            let facts = checked.as_ref().ok().map(|receipt| &receipt.facts);
            match format.json {
                true => say!(
                    "{}",
                    json!({ "valid": facts.is_some(), "message": message, "receipt": facts })
                ),
                false => say!("{message}"),
            }
            Ok(if checked.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
        }
    }
}

fn read(path: &Path) -> anyhow::Result<TaskReceipt> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
        .with_context(|| format!("Cannot read {}", path.display()))?;
    ensure!(
        bytes.len() as u64 <= MAX_FILE_BYTES,
        "The file is too large to be a receipt (limit: {} MiB).",
        MAX_FILE_BYTES / (1024 * 1024)
    );
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    let mut json: Value = serde_json::from_str(&text).context("The file is not JSON")?;
    let receipt = json.get_mut("receipt").map(Value::take).unwrap_or(json);
    // The error can quote the file, so escape it before it reaches the terminal.
    serde_json::from_value(receipt).map_err(|error| {
        anyhow::anyhow!(
            "It is not a receipt, or was changed: {}.",
            error.to_string().escape_debug()
        )
    })
}

fn check(receipt: TaskReceipt, key: Option<PublicKey>) -> anyhow::Result<TaskReceipt> {
    ensure!(
        receipt.is_intact(),
        "The signature does not match: it was changed after it was signed."
    );
    let worker = receipt.facts.worker;
    ensure!(key.is_none_or(|key| key == worker), "It was signed by another key: {worker}.");
    Ok(receipt)
}

fn describe(receipt: &TaskReceipt) -> String {
    let facts = &receipt.facts;
    let fault = facts.fault.map(|fault| format!(" ({fault})")).unwrap_or_default();
    let work = receipt.work.as_ref().map_or("Left out of this short form.".to_owned(), counts);
    format!(
        "Valid. Anyone can sign a receipt, so compare the key with `drawbridge id` on that computer.\n\
         Signed by  {}\nAsked by   {}\nTask       {}, SHA-256 {}\nApproved   {}\nFinished   {}\n\
         Status     {}{fault}\nWork       {work}",
        facts.worker,
        facts.asker,
        facts.id,
        facts.task_sha256,
        facts.approved_at,
        facts.finished_at,
        facts.status,
    )
}

fn counts(work: &ObservedWork) -> String {
    fn count<T>(seen: &Observed<T>, left_out: usize) -> String {
        match seen {
            Observed::These(items) => items.len().saturating_add(left_out).to_string(),
            Observed::Not => "not observed".to_owned(),
        }
    }
    let files = count(&work.files, work.files_left_out);
    let commands = count(&work.commands, work.commands_left_out);
    let tests = match work.tests.as_ref().map(|tests| tests.exit_status) {
        Some(Some(status)) => format!("exit status {status}"),
        Some(None) => "no result".to_owned(),
        None => "not run".to_owned(),
    };
    format!("Files changed: {files}. Commands: {commands}. Tests: {tests}.")
}
