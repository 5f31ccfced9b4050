//! `guard proof`: records a proof. It checks a file or runs a command if one is given, and
//! otherwise records a self-reported proof.

use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use clap::Args;
use drawbridge_api::commands;
use drawbridge_guard as guard;
use drawbridge_guard::{GuardFolder, Judge, ProofClaim, ProofKind, ToolAction, ToolCall, Verdict};

use crate::cli::{printable, say};
use crate::control::Client;

#[derive(Args)]
pub struct Options {
    /// backup, dry_run, snapshot or rollback_plan
    #[arg(value_parser = kind)]
    kind: ProofKind,
    /// The path, URL, database or cluster, as the hold names it
    #[arg(long)]
    target: String,
    /// The backup or plan to check. Without this or a command, the proof is self-reported
    #[arg(long, value_name = "FILE", conflicts_with = "command")]
    at: Option<String>,
    /// The socket of a woken agent's run; Drawbridge sets this when it starts the run
    #[arg(long, env = "DRAWBRIDGE_RUN", value_name = "SOCKET")]
    run: Option<PathBuf>,
    /// A dry run, snapshot or backup to run now. It counts only if it succeeds
    #[arg(last = true)]
    command: Vec<String>,
}

pub async fn run(folder: &GuardFolder, options: Options) -> anyhow::Result<()> {
    let Options { kind, target, at, run, command } = options;
    ensure!(!target.trim().is_empty(), "The target is empty. Give it as the hold names it.");
    let judge = folder.judge()?;
    let cwd = std::env::current_dir()?;
    let typed = target.trim();
    let path = judge.resolve(target.trim(), &cwd);
    let is_path = kind == ProofKind::Backup || typed.starts_with(['.', '/', '~']) || path.exists();
    let target = if is_path { path.display().to_string() } else { typed.to_owned() };
    let claims = match (kind, at.map(|at| judge.resolve(&at, &cwd))) {
        _ if !command.is_empty() => {
            run_for_proof(&judge, kind, &super::command_line(&command), &cwd)?
        }
        (ProofKind::Backup, Some(copy)) => vec![ProofClaim::Backup { source: path, copy }],
        (ProofKind::RollbackPlan, Some(file)) => vec![ProofClaim::RollbackPlan { target, file }],
        (ProofKind::Snapshot, Some(file)) => {
            // The snapshot is self-reported, because nothing shows that this file came from that
            // target.
            guard::check_snapshot(&file).map_err(anyhow::Error::msg)?;
            vec![ProofClaim::SelfReported { kind, target }]
        }
        (ProofKind::DryRun, Some(_)) => bail!("A dry run has no file. Give its command after --."),
        (_, None) => vec![ProofClaim::SelfReported { kind, target }],
    };
    for claim in claims {
        let found =
            check(&claim).map_err(|cause| anyhow::anyhow!("Nothing was recorded. {cause}"))?;
        match &run {
            None => folder.record(claim).context("Cannot record the proof")?,
            Some(socket) => {
                Client::in_run(socket.clone()).call(commands::Proof(claim)).await?;
                say!("In a woken run, only a backup that is found on disk counts.");
            }
        }
        say!(
            "Recorded {kind} for {} minutes. {}",
            guard::PROOF_LIFETIME.as_secs() / 60,
            printable(&found)
        );
    }
    Ok(())
}

fn kind(typed: &str) -> Result<ProofKind, String> {
    serde_json::from_value(typed.trim().to_lowercase().replace('-', "_").into())
        .map_err(|_| "choose backup, dry_run, snapshot or rollback_plan".to_owned())
}

/// Runs the command if the guard would allow it and counts it as a proof of this kind. Returns what
/// its success proves.
fn run_for_proof(
    judge: &Judge,
    kind: ProofKind,
    line: &str,
    cwd: &Path,
) -> anyhow::Result<Vec<ProofClaim>> {
    let call = ToolCall::new("Bash", ToolAction::Command(line.to_owned()), cwd.to_owned());
    let mut claims = judge.claims(&call, true);
    claims.retain(|claim| claim.kind() == kind);
    ensure!(
        !claims.is_empty() && judge.judge(&call).verdict() < Verdict::Hold,
        "The guard does not recognise that command as a harmless {kind}, so it was not run. \
         docs/guard-classes.md lists those that it knows."
    );
    let status = std::process::Command::new("sh").args(["-c", line]).status();
    let status = status.context("Cannot start sh")?;
    ensure!(status.success(), "The command failed ({status}), so nothing was recorded.");
    Ok(claims)
}

/// Checks a claim's file, if it has one. Either way, the result is a sentence for the person.
fn check(claim: &ProofClaim) -> Result<String, String> {
    match claim {
        ProofClaim::DryRun { .. } => {
            Ok("It succeeded, and counts for the same command.".to_owned())
        }
        ProofClaim::Snapshot { file, .. } => guard::check_snapshot(file),
        ProofClaim::Backup { source, copy } => guard::backup::covers(source, copy, source)
            .map(|sentence| sentence + ".")
            .map_err(|sentence| sentence + "."),
        ProofClaim::RollbackPlan { target, file } => guard::check_plan(file, target),
        ProofClaim::SelfReported { target, .. } => Ok(format!(
            "It is self-reported for {target}: nothing was checked, and it cannot release a hold \
             in a woken run."
        )),
    }
}
