//! `guard replay`: judges the actions in a saved conversation, against the files as they are now.
//! It neither runs nor records anything.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, BufReader};
use std::path::PathBuf;

use anyhow::{Context, bail, ensure};
use clap::Args;
use drawbridge_clients::hooks::saved_calls;
use drawbridge_guard::{GuardFolder, LedgerEntry, Verdict, VerdictCounts};
use encoding_rs_io::DecodeReaderBytes;
use serde_json::{Value, json};

use crate::cli::{Format, printable, say};

#[derive(Args)]
pub struct Options {
    /// A conversation that Claude Code, Codex or Gemini CLI saved, or JSON Lines such as
    /// {"command": "ls"}
    #[arg(value_parser = crate::cli::typed_path())]
    file: PathBuf,
    #[command(flatten)]
    format: Format,
}

pub fn run(folder: &GuardFolder, Options { file, format }: Options) -> anyhow::Result<()> {
    let shown = printable(&file.to_string_lossy()).to_string();
    let source = File::open(&file).with_context(|| format!("Cannot open {shown}"))?;
    let values =
        serde_json::Deserializer::from_reader(BufReader::new(DecodeReaderBytes::new(source)));
    let code = folder.code_guard()?;
    let here = std::env::current_dir()?;
    let mut cwd = here.clone();
    let mut tally = VerdictCounts::default();
    let mut stopped = Vec::new();
    let mut seen = HashSet::new();
    for value in values.into_iter::<Value>() {
        let value = match value {
            Ok(value) => value,
            // A conversation that is still going on may end in the middle of a line.
            Err(error) if error.is_eof() && tally.all() > 0 => break,
            Err(error) if error.is_io() => bail!("Cannot read {shown}: {}", io::Error::from(error)),
            Err(error) => bail!("{shown} is not JSON Lines: {error}."),
        };
        for mut call in saved_calls(&value, &mut cwd) {
            if call.id.clone().is_some_and(|id| !seen.insert(id)) {
                continue;
            }
            // The conversation may be from another computer.
            if !code.judge.resolve(".", &call.cwd).is_dir() {
                call.cwd.clone_from(&here);
            }
            let mut judgement = code.judge.judge(&call);
            code.review(&call, &mut judgement);
            tally.count(judgement.verdict());
            if judgement.verdict() >= Verdict::Hold {
                stopped.push((tally.all(), LedgerEntry::of(&call, &judgement)));
            }
        }
    }
    ensure!(
        tally.all() > 0,
        "{shown} has no actions. Give a saved conversation, or lines such as {}.",
        r#"{"command": "ls"}"#
    );
    if format.json {
        let entries = stopped.into_iter().map(|(number, entry)| {
            let LedgerEntry { tool, action, cwd, verdict, findings, .. } = entry;
            json!({
                "number": number,
                "tool": tool,
                "action": action,
                "cwd": cwd,
                "verdict": verdict,
                "findings": findings,
            })
        });
        say!("{}", json!({ "tally": tally, "entries": Vec::from_iter(entries) }));
        return Ok(());
    }
    for (number, LedgerEntry { tool, action, verdict, findings, .. }) in &stopped {
        say!("{number}. {verdict} {}: {}", printable(tool), printable(action));
        let strictest = findings.iter().filter(|finding| finding.verdict == *verdict);
        let mut reasons = Vec::from_iter(strictest.map(|finding| (&finding.rule, &finding.reason)));
        reasons.dedup();
        for (rule, reason) in reasons {
            say!("  {}: {}", printable(rule), printable(reason));
        }
    }
    say!(
        "With the files as they are now, the guard's verdicts would be: {tally}. Nothing was run."
    );
    Ok(())
}
