//! `scan`: the code gate on files and folders. It needs no node.

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use drawbridge_gate as gate;
use drawbridge_gate::{CodeFinding, EngineName, GateVerdict};
use drawbridge_platform::Home;
use strum::VariantNames;

use super::{Format, printable, say};
use crate::scan;
use crate::scan::{Report, ScanOptions};

const EXIT_BLOCK: u8 = 2;

fn engine_name() -> impl TypedValueParser<Value = EngineName> {
    PossibleValuesParser::new(EngineName::VARIANTS).try_map(|name| name.to_lowercase().parse())
}

#[derive(Args)]
pub struct Options {
    /// Run only these engines
    #[arg(long, value_name = "ENGINE", ignore_case = true, value_delimiter = ',', value_parser = engine_name())]
    only: Vec<EngineName>,
    #[command(flatten)]
    format: Format,
    /// Print SARIF 2.1.0
    #[arg(long, conflicts_with = "json")]
    sarif: bool,
    /// How long the external engines may take
    #[arg(long, value_name = "SECONDS", default_value_t = gate::BUDGET.as_secs())]
    #[arg(value_parser = clap::value_parser!(u64).range(1..=3600))]
    budget: u64,
    /// Also read the files that git ignores; secret files such as .env are always read
    #[arg(long)]
    ignored: bool,
    /// Files and folders
    #[arg(required = true, value_name = "PATH", value_parser = super::typed_path())]
    paths: Vec<PathBuf>,
}

pub fn run(home: &Home, options: Options) -> anyhow::Result<ExitCode> {
    let Options { only, format, sarif, budget, ignored, paths } = options;
    let report = scan::run(
        &paths,
        &ScanOptions { only, reads_ignored: ignored, budget: Duration::from_secs(budget) },
        home,
    )?;
    match (format.json, sarif) {
        (true, _) => say!("{}", serde_json::to_string(&report)?),
        (_, true) => say!("{}", report.sarif()),
        _ => print(&report),
    }
    Ok(match report.review.verdict {
        GateVerdict::Block => ExitCode::from(EXIT_BLOCK),
        _ if !report.unread.is_empty() || report.review.is_unfinished() => ExitCode::FAILURE,
        GateVerdict::Allow | GateVerdict::Warn => ExitCode::SUCCESS,
    })
}

fn print_finding(finding: &CodeFinding) {
    let CodeFinding { id, file, line, column, severity, message, rule_id, .. } = finding;
    let CodeFinding { engine, evidence, remediation, verdict, inside, .. } = finding;
    let file = inside.as_ref().map_or(file.clone(), |member| format!("{file}/{member}"));
    say!("{}", printable(&format!("{file}:{line}: {severity}: {message} [{rule_id}]")));
    if *verdict > GateVerdict::Allow {
        if evidence != drawbridge_screen::REMOVED {
            say!("    {}", printable(evidence));
        }
        for line in finding.related_lines() {
            say!("    {}", printable(&line));
        }
        say!("    {} ({engine}, column {column}, id {id})", printable(remediation));
    }
}

fn print(report: &Report) {
    let Report { review, files, .. } = report;
    review.findings.iter().for_each(print_finding);
    report.notices().iter().for_each(|notice| say!("{}", printable(notice)));
    let count = |count: usize, noun| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
    let findings = count(review.findings.len() + review.omitted, "finding");
    say!("{}: {findings} in {}", review.verdict, count(*files, "file"));
}
