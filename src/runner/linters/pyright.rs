//! Pyright, with the project's own settings.

use std::io;
use std::path::PathBuf;
use std::process::Output;

use drawbridge_gate::{EngineFailure, EngineName, EngineState, Language};
use serde::Deserialize;

use super::kind::{
    BROKEN, Column, Diagnostic, LinterJob, LinterKind, STYLE, SUSPICIOUS, parse_json_output,
};
use crate::{Tool, text, words};

pub struct Pyright;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct JsonOutput {
    general_diagnostics: Vec<Report>,
    summary: Summary,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Summary {
    files_analyzed: usize,
}

#[derive(Deserialize)]
struct Report {
    file: PathBuf,
    severity: String,
    message: String,
    rule: Option<String>,
    #[serde(default)]
    range: Range,
}

#[derive(Default, Deserialize)]
struct Range {
    start: Position,
}

/// Both fields count from 0.
#[derive(Default, Deserialize)]
struct Position {
    line: usize,
    character: usize,
}

/// These errors block. The others only warn, because working untyped code is full of them.
const CERTAIN: [&str; 5] = [
    "reportUndefinedVariable",
    "reportUnboundVariable",
    "reportAssignmentType",
    "reportReturnType",
    "reportCallIssue",
];

impl LinterKind for Pyright {
    fn name(&self) -> EngineName {
        EngineName::Pyright
    }

    fn takes(&self, language: Language) -> bool {
        language == Language::Python
    }

    fn configurations(&self) -> &'static [&'static str] {
        &["pyrightconfig.json", "pyproject.toml"]
    }

    fn prepare(&self, job: &LinterJob, tool: &mut Tool) -> io::Result<()> {
        tool.arguments = words(["--outputjson", "--project", &text(&job.root)]);
        // Pyright runs the interpreter to find out where the packages are.
        let python = job.find(".venv/bin/python").or_else(|| job.find("venv/bin/python"));
        let python = python.and_then(|python| job.mirror.original_of(&python));
        if let Some(python) = python.filter(|_| job.runs_project_code) {
            tool.arguments.extend(words(["--pythonpath", &text(&python)]));
        }
        tool.arguments.extend(job.files.clone());
        // Without this, the PyPI wrapper checks online for a newer version.
        tool.variables.push(("PYRIGHT_PYTHON_IGNORE_WARNINGS", "1".to_owned()));
        Ok(())
    }

    fn read(&self, _: &LinterJob, output: &Output) -> Result<Vec<Diagnostic>, EngineFailure> {
        let JsonOutput { general_diagnostics, summary } = parse_json_output(output)?;
        if summary.files_analyzed == 0 {
            return Err(EngineFailure::new(EngineState::Off, "Its settings exclude the file."));
        }
        let reports = general_diagnostics.into_iter();
        let diagnostics = reports.map(|Report { file, severity, message, rule, range }| {
            let rating = match (severity.as_str(), rule.as_deref()) {
                ("error", Some(rule)) if CERTAIN.contains(&rule) => BROKEN,
                ("error", _) => SUSPICIOUS,
                _ => STYLE,
            };
            Diagnostic {
                file,
                line: range.start.line.saturating_add(1),
                column: Column::Utf16(range.start.character.saturating_add(1)),
                rule: rule.unwrap_or(severity),
                cwe: None,
                rating,
                message,
                remediation: None,
            }
        });
        Ok(diagnostics.collect())
    }
}
