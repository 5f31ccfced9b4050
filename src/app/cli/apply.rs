//! `apply`: applies the patch of a task that this computer gave to the current repository.

use std::path::Path;
use std::process::ExitCode;

use anyhow::Context;
use clap::Args;
use drawbridge_api::commands::{FindPatch, Receipt};
use drawbridge_exchange::requests::task::{ReceivedPatch, patch_warnings};
use drawbridge_model::{FileChange, TaskReceipt, TestRun};
use drawbridge_platform::Home;
use drawbridge_runner::worktree::{self, AppliedFile, ApplyOutcome};
use serde_json::json;

use super::{Format, printable, say};
use crate::control::Client;

#[derive(Args)]
pub struct Options {
    /// The task's id
    id: String,
    /// Apply it even if this clone lacks the commit that it was made from
    #[arg(long)]
    without_base: bool,
    #[command(flatten)]
    format: Format,
}

pub async fn run(home: Home, options: Options) -> anyhow::Result<ExitCode> {
    let outcome = apply(home, &options).await;
    let (outcome, patch, receipt) = match outcome {
        Err(error) if options.format.json => {
            say!("{}", json!({ "status": "failed", "message": format!("{error:#}") }));
            return Ok(ExitCode::FAILURE);
        }
        other => other?,
    };
    let (task_status, tests) = (receipt.facts.status, receipt.work.and_then(|work| work.tests));
    let is_applied =
        matches!(outcome, ApplyOutcome::Applied { .. } | ApplyOutcome::AlreadyApplied { .. });
    let mut lines = describe(&outcome, &patch);
    lines.extend(tests.as_ref().filter(|_| is_applied).map(describe_tests));
    lines.extend(patch_warnings(task_status, patch.changes_left_out));
    let lines: Vec<_> = lines.iter().map(|line| printable(line)).collect();
    let message = lines.join("\n");
    if options.format.json {
        let mut result = json!(outcome);
        result["message"] = json!(message);
        result["patch"] = json!(patch);
        result["task_status"] = json!(task_status);
        result["tests_passed"] = json!(tests.as_ref().map(TestRun::has_passed));
        say!("{result}");
    } else if is_applied {
        say!("{message}");
    } else {
        anyhow::bail!(message);
    }
    Ok(if is_applied { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

async fn apply(
    home: Home,
    options: &Options,
) -> anyhow::Result<(ApplyOutcome, ReceivedPatch, TaskReceipt)> {
    // An agent's sandbox may forbid writing to the data folder. An interrupted patch is then not
    // undone by the next one, but the earlier files are still in its staging folder.
    let journals = home.path().join("applying");
    let probe = std::fs::create_dir_all(&journals).and_then(|()| tempfile::tempfile_in(&journals));
    let temporary = probe.is_err().then(tempfile::tempdir).transpose()?;
    let journals = temporary.as_ref().map_or(&*journals, |folder| folder.path());

    let client = Client::new(home);
    let found = client.call(FindPatch { id: options.id.clone() }).await?;
    let receipt = client.call(Receipt { id: options.id.clone() }).await?;
    let patch = worktree::ReceivedPatch {
        file: Path::new(&found.patch.path),
        sha256: found.patch.sha256,
        base: found.patch.base.as_deref(),
        earlier: found.earlier.iter().map(|patch| (Path::new(&patch.path), patch.sha256)).collect(),
    };
    let folder = std::env::current_dir().context("The current folder is gone")?;
    let outcome = patch.apply(&folder, !options.without_base, journals)?;
    Ok((outcome, found.patch, receipt))
}

fn describe(outcome: &ApplyOutcome, patch: &ReceivedPatch) -> Vec<String> {
    let base = patch.base.as_deref().unwrap_or_default();
    match outcome {
        ApplyOutcome::Applied { folder, files } => {
            let mut lines = vec![format!("Applied the patch in {}:", folder.display())];
            lines.extend(files.iter().map(describe_file));
            if files.iter().any(|file| file.is_configuration) {
                lines.push(
                    "The files marked as configuration can run by themselves, or instruct an \
                     agent. Read them before you use this folder."
                        .into(),
                );
            }
            lines.push("Nothing was staged or committed.".into());
            lines
        }
        ApplyOutcome::AlreadyApplied { folder } => {
            vec![format!("The patch is already applied in {}.", folder.display())]
        }
        ApplyOutcome::NotARepository { folder } => vec![format!(
            "{} is not in a git repository. Run this in your clone of the project.",
            folder.display()
        )],
        ApplyOutcome::MissingBase { folder } => vec![
            format!(
                "The patch was made from commit {base}, which the clone in {} does not have. \
                 Nothing was changed.",
                folder.display()
            ),
            format!(
                "Fetch {base} and try again; your peer may have to push it first. To apply the \
                 patch to your files as they are, add --without-base."
            ),
        ],
        ApplyOutcome::Conflict { folder, conflicts } => {
            let mut lines = vec![format!(
                "The patch conflicts with the files in {}. Nothing was changed.",
                folder.display()
            )];
            lines.extend(conflicts.iter().map(|file| format!("  {}: {}", file.path, file.reason)));
            if patch.had_uncommitted_work {
                lines.push("It builds on work that your peer had not committed.".into());
            }
            lines.push(match patch.base {
                Some(_) => format!(
                    "To resolve this by hand, commit your work, and in that folder run `git apply \
                     --3way` on {}",
                    patch.path
                ),
                None => format!(
                    "It was made in a plain folder, so run this at the top of your copy of that \
                     folder. The patch is {}",
                    patch.path
                ),
            });
            lines
        }
    }
}

fn describe_file(file: &AppliedFile) -> String {
    let change = match file.change {
        FileChange::Added => "added",
        FileChange::Modified => "modified",
        FileChange::Deleted => "deleted",
    };
    let mark = if file.is_configuration { "configuration, " } else { "" };
    format!("  {mark}{change}: {}", file.path)
}

fn describe_tests(tests: &TestRun) -> String {
    let result = match tests.exit_status {
        Some(0) => "The tests passed on your peer's computer.".to_owned(),
        Some(status) => format!("The tests FAILED on your peer's computer (exit status {status})."),
        None => "The tests did not finish on your peer's computer.".to_owned(),
    };
    let changed = " The task changed tests or their configuration.";
    result + if tests.changed_test_files { changed } else { "" }
}
