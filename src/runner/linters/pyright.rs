//! Pyright, with the project's own settings.

use std::io;
use std::path::PathBuf;
use std::process::Output;

use drawbridge_gate::{EngineFailure, EngineName, EngineState, Language};
use serde::Deserialize;

use super::kind::{BROKEN, Column, DOUBTFUL, Diagnostic, Job, Kind, UNTIDY, json_in};
use crate::{Tool, text, words};

pub struct Pyright;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Printed {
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

/// From 0.
#[derive(Default, Deserialize)]
struct Position {
    line: usize,
    character: usize,
}

/// Untyped code that works is full of the other errors, so they only warn.
const CERTAIN: [&str; 5] = [
    "reportUndefinedVariable",
    "reportUnboundVariable",
    "reportAssignmentType",
    "reportReturnType",
    "reportCallIssue",
];

impl Kind for Pyright {
    fn name(&self) -> EngineName {
        EngineName::Pyright
    }

    fn takes(&self, language: Language) -> bool {
        language == Language::Python
    }

    fn configurations(&self) -> &'static [&'static str] {
        &["pyrightconfig.json", "pyproject.toml"]
    }

    fn prepare(&self, job: &Job, tool: &mut Tool) -> io::Result<()> {
        tool.arguments = words(["--outputjson", "--project", &text(&job.root)]);
        // It runs the interpreter to learn where the packages are.
        let python = job.find(".venv/bin/python").or_else(|| job.find("venv/bin/python"));
        let python = python.and_then(|python| job.shadow.original_of(&python));
        if let Some(python) = python.filter(|_| job.runs_project_code) {
            tool.arguments.extend(words(["--pythonpath", &text(&python)]));
        }
        tool.arguments.extend(job.files.clone());
        // The package from PyPI would look for a newer version.
        tool.variables.push(("PYRIGHT_PYTHON_IGNORE_WARNINGS", "1".to_owned()));
        Ok(())
    }

    fn read(&self, _: &Job, output: &Output) -> Result<Vec<Diagnostic>, EngineFailure> {
        let Printed { general_diagnostics, summary } = json_in(output)?;
        if summary.files_analyzed == 0 {
            return Err(EngineFailure::new(EngineState::Off, "Its settings exclude the file."));
        }
        let reports = general_diagnostics.into_iter();
        let diagnostics = reports.map(|Report { file, severity, message, rule, range }| {
            let weight = match (severity.as_str(), rule.as_deref()) {
                ("error", Some(rule)) if CERTAIN.contains(&rule) => BROKEN,
                ("error", _) => DOUBTFUL,
                _ => UNTIDY,
            };
            Diagnostic {
                file,
                line: range.start.line.saturating_add(1),
                column: Column::Utf16(range.start.character.saturating_add(1)),
                rule: rule.unwrap_or(severity),
                cwe: None,
                weight,
                message,
                remediation: None,
            }
        });
        Ok(diagnostics.collect())
    }
}
