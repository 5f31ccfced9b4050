//! `guard explain`: shows the verdict on a command, and which part of it each rule matched. It runs
//! and records nothing.

use clap::Args;
use drawbridge_guard::{Finding, GuardFolder, ToolAction, ToolCall};
use serde_json::json;

use crate::cli::{Format, printable, say};

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    format: Format,
    /// The command, preferably in quotes
    #[arg(required = true, trailing_var_arg = true, allow_hyphen_values = true)]
    command: Vec<String>,
}

pub fn run(folder: &GuardFolder, Options { format, mut command }: Options) -> anyhow::Result<()> {
    // A `--json` after a quoted command line is meant for this command, not for the one being
    // explained.
    let has_trailing_json_flag =
        matches!(&command[..], [line, flag] if line.contains(' ') && flag == "--json");
    command.truncate(if has_trailing_json_flag { 1 } else { usize::MAX });
    let command = super::command_line(&command);
    let call =
        ToolCall::new("Bash", ToolAction::Command(command.clone()), std::env::current_dir()?);
    let code = folder.code_guard()?;
    let mut judgement = code.judge.judge(&call);
    code.review(&call, &mut judgement);
    let spans = judgement.findings.iter().map(|finding| (finding, judgement.span_of(finding)));
    if format.json || has_trailing_json_flag {
        let findings = spans.map(|(finding, span)| {
            let mut shown = json!(finding);
            shown["span"] = json!(span);
            shown
        });
        say!("{}", json!({ "verdict": judgement.verdict(), "findings": Vec::from_iter(findings) }));
        return Ok(());
    }
    let why = if judgement.findings.is_empty() { ": no rule applies" } else { "" };
    say!("{}{why}", judgement.verdict());
    for (Finding { rule, verdict, reason, advice, proofs, .. }, span) in spans {
        say!("\n{} ({verdict}): {}", printable(rule), printable(reason));
        if let Some(span) = span {
            let start = command[..span.start].rfind('\n').map_or(0, |at| at + 1);
            let end = command[span.start..].find('\n').map_or(command.len(), |at| span.start + at);
            let width = |from, to| printable(&command[from..to]).chars().count();
            let marks = "^".repeat(width(span.start, span.end.min(end)));
            say!("  {}", printable(&command[start..end]));
            say!("  {}{marks}", " ".repeat(width(start, span.start)));
        }
        proofs.iter().for_each(|needed| say!("  {}", printable(&needed.to_string())));
        if !advice.is_empty() {
            say!("  {}", printable(advice));
        }
    }
    super::how_to_allow(&judgement).iter().for_each(|hint| say!("\n{}", printable(hint)));
    let review = judgement.code.as_ref().map(ToString::to_string).unwrap_or_default();
    review.lines().for_each(|line| say!("{}", printable(line)));
    Ok(())
}
