//! `guard report`: what the guard decided in one conversation of the person's own agent.

use std::collections::VecDeque;
use std::path::Path;

use anyhow::ensure;
use clap::Args;
use drawbridge_gate::CodeFinding;
use drawbridge_guard::{Conversation, Ledger, LedgerEntry, LedgerId, VerdictCounts};
use serde_json::json;

use crate::cli::{Format, printable, say};

#[derive(Args)]
pub struct Options {
    /// The agent client's id for the conversation [default: the latest in this folder, or else the
    /// latest of all]
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    /// Begin later reports from here; the ledger keeps its entries
    #[arg(long)]
    clear: bool,
    #[command(flatten)]
    format: Format,
}

const MAX_LISTED: usize = 200;
const MAX_SEARCHED: usize = 50;

pub fn run(ledger: &Ledger, Options { session, clear, format }: Options) -> anyhow::Result<()> {
    let chosen = choose(ledger, session.as_deref())?;
    ensure!(
        chosen.is_some() || session.is_none(),
        "No conversation has that id. Leave out --session."
    );
    let mut tally = VerdictCounts::default();
    let mut listed = VecDeque::new();
    if let Some((id, _)) = &chosen {
        ledger.report(*id, |entry| {
            tally.count(entry.verdict);
            tally.count_outcome(entry.outcome);
            listed.extend(
                Some(entry).filter(|entry| !entry.findings.is_empty() || !entry.removed.is_empty()),
            );
            listed.drain(..listed.len().saturating_sub(MAX_LISTED));
        })?;
        if clear {
            ledger.clear(*id)?;
        }
    }
    let file = chosen.as_ref().map(|(id, _)| ledger.file(*id).display().to_string());
    match chosen {
        _ if format.json => {
            say!("{}", json!({ "ledger": file, "tally": tally, "entries": listed }))
        }
        None => {
            say!("The guard has judged nothing yet. `drawbridge guard init AGENT` installs it.")
        }
        Some((_, Conversation { client, title, .. })) => {
            say!("{client} in {}: {tally}.", printable(&title));
            listed.iter().for_each(print);
            say!("\nEvery action is in {}", printable(&file.unwrap_or_default()));
            if clear {
                say!("The next report begins from here.");
            }
        }
    }
    Ok(())
}

/// The conversation with this session id. Without an id, the latest in this folder, or else the
/// latest of all.
fn choose(
    ledger: &Ledger,
    session: Option<&str>,
) -> anyhow::Result<Option<(LedgerId, Conversation)>> {
    let wanted = session.map(Ledger::id_of);
    let here = std::env::current_dir()?;
    let ids = ledger.ids().into_iter().filter(|(_, id)| wanted.is_none_or(|wanted| wanted == *id));
    let mut found =
        ids.take(MAX_SEARCHED).filter_map(|(at, id)| Some((id, ledger.conversation(id, at)?)));
    let is_here =
        |(_, conversation): &(_, Conversation)| here.starts_with(Path::new(&conversation.title));
    Ok(match found.next() {
        Some(latest) if !is_here(&latest) => found.find(is_here).or(Some(latest)),
        latest => latest,
    })
}

fn print(entry: &LedgerEntry) {
    let LedgerEntry { at, tool, action, verdict, outcome, findings, code, removed, .. } = entry;
    let outcome = outcome.map(|outcome| format!(" ({})", outcome.to_string().replace('_', " ")));
    let tool = printable(tool);
    let action = printable(action);
    say!("\n{at} {verdict}{} {tool}: {action}", outcome.unwrap_or_default());
    for finding in findings {
        say!("  {}: {}", printable(&finding.rule), printable(&finding.reason));
        finding.proofs.iter().for_each(|needed| say!("    {}", printable(&needed.to_string())));
    }
    for file in removed {
        say!("  Only a snapshot can bring back {}.", printable(file));
    }
    let found = code.iter().flat_map(|review| &review.findings);
    for CodeFinding { id, file, line, message, rule_id, .. } in found {
        say!("    {}", printable(&format!("{file}:{line}: {message} [{rule_id}, id {id}]")));
    }
}
