//! Ruff, with the project's own choice of rules.

use std::io;
use std::path::PathBuf;
use std::process::Output;

use drawbridge_gate::{EngineFailure, EngineName, Language};
use serde::Deserialize;

use super::kind::{
    BROKEN, Column, Diagnostic, LinterJob, LinterKind, Rating, STYLE, SUSPICIOUS, parse_json_output,
};
use crate::{Tool, words};

pub struct Ruff;

#[derive(Deserialize)]
struct Report {
    filename: PathBuf,
    code: Option<String>,
    location: Location,
    message: String,
    fix: Option<Fix>,
}

#[derive(Deserialize)]
struct Location {
    row: usize,
    column: usize,
}

#[derive(Deserialize)]
struct Fix {
    message: Option<String>,
}

const SYNTAX: &str = "invalid-syntax";
/// Rule prefixes for code that fails when it runs: undefined names, misplaced statements, and
/// invalid format strings.
const FAILS_AT_RUNTIME: [&str; 9] =
    [SYNTAX, "E9", "F50", "F521", "F524", "F525", "F7", "F82", "PLE"];
/// Rule families for likely bugs and for security.
const SUSPECT: [&str; 4] = ["F", "B", "S", "ASYNC"];
/// Rule prefixes in those families that count only as style. Most report something unused, which
/// the next edit often uses.
const HARMLESS: [&str; 5] = ["F40", "F541", "F84", "B007", "S101"];

impl LinterKind for Ruff {
    fn name(&self) -> EngineName {
        EngineName::Ruff
    }

    fn takes(&self, language: Language) -> bool {
        language == Language::Python
    }

    fn prepare(&self, job: &LinterJob, tool: &mut Tool) -> io::Result<()> {
        let options = ["check", "--output-format=json", "--no-cache", "--no-fix", "--no-fix-only"];
        tool.arguments = [words(options), job.files.clone()].concat();
        Ok(())
    }

    fn read(&self, _: &LinterJob, output: &Output) -> Result<Vec<Diagnostic>, EngineFailure> {
        let diagnostics = parse_json_output::<Vec<Report>>(output)?.into_iter().map(|report| {
            let rule = report.code.unwrap_or_else(|| SYNTAX.to_owned());
            Diagnostic {
                file: report.filename,
                line: report.location.row,
                column: Column::Characters(report.location.column),
                cwe: None,
                rating: rating_of(&rule),
                rule,
                message: report.message,
                remediation: report.fix.and_then(|fix| fix.message),
            }
        });
        Ok(diagnostics.collect())
    }
}

fn rating_of(rule: &str) -> Rating {
    let is_among = |starts: &[&str]| starts.iter().any(|start| rule.starts_with(start));
    let family = rule.trim_end_matches(|character: char| character.is_ascii_digit());
    match (is_among(&FAILS_AT_RUNTIME), SUSPECT.contains(&family) && !is_among(&HARMLESS)) {
        (true, _) => BROKEN,
        (_, true) => SUSPICIOUS,
        _ => STYLE,
    }
}
