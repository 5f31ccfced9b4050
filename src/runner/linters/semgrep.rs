//! Semgrep, with the gate's own rules and the project's, or those that the person chose.

use std::io;
use std::path::PathBuf;
use std::process::Output;

use drawbridge_gate::{EngineFailure, EngineName, Engines, Language, Severity};
use serde::Deserialize;
use serde_json::Value;

use super::kind::{Column, Diagnostic, LinterJob, LinterKind, parse_json_output};
use crate::{Tool, text, words};

pub struct Semgrep;

#[derive(Deserialize)]
struct JsonOutput {
    results: Vec<Match>,
    #[serde(default)]
    errors: Vec<Value>,
}

#[derive(Deserialize)]
struct Match {
    check_id: String,
    path: PathBuf,
    start: Position,
    extra: Extra,
}

#[derive(Deserialize)]
struct Position {
    line: usize,
    col: usize,
}

#[derive(Deserialize)]
struct Extra {
    message: String,
    severity: String,
    /// A rule's author may put anything here.
    #[serde(default)]
    metadata: Value,
}

impl LinterKind for Semgrep {
    fn name(&self) -> EngineName {
        EngineName::Semgrep
    }

    fn takes(&self, _: Language) -> bool {
        true
    }

    fn configurations(&self) -> &'static [&'static str] {
        &[".semgrep.yml", ".semgrep.yaml", ".semgrep"]
    }

    fn needs_network(&self, engines: &Engines) -> bool {
        engines.semgrep_rules.iter().any(|rules| Engines::is_remote(rules))
    }

    fn prepare(&self, job: &LinterJob, tool: &mut Tool) -> io::Result<()> {
        let mut rules = job.engines.semgrep_rules.clone();
        let scratch = &job.mirror.scratch;
        tool.readable.extend(rules.iter().map(PathBuf::from));
        tool.network = self.needs_network(job.engines);
        if rules.is_empty() {
            let ours = job.mirror.add(scratch, "rules.yaml", include_str!("semgrep.yaml"))?;
            let own = job.configuration.map(|name| job.root.join(name));
            rules.extend([ours].into_iter().chain(own).map(|path| text(&path)));
        }
        // Without `--experimental` Semgrep starts Python, which takes most of the budget.
        tool.arguments = words(["scan", "--experimental", "--json", "--quiet", "--metrics=off"]);
        tool.arguments.extend(words(["--disable-version-check", "--no-rewrite-rule-ids"]));
        tool.arguments.push("--no-git-ignore".to_owned());
        tool.arguments.extend(rules.iter().map(|rules| format!("--config={rules}")));
        tool.arguments.extend(job.files.clone());
        tool.variables.extend([
            ("SEMGREP_SETTINGS_FILE", text(scratch.join("settings.yml"))),
            ("SEMGREP_LOG_FILE", text(scratch.join("log"))),
            ("SEMGREP_ENABLE_VERSION_CHECK", "0".to_owned()),
            ("SEMGREP_SEND_METRICS", "off".to_owned()),
        ]);
        Ok(())
    }

    fn read(&self, _: &LinterJob, output: &Output) -> Result<Vec<Diagnostic>, EngineFailure> {
        let JsonOutput { results, errors } = parse_json_output(output)?;
        if !output.status.success() && results.is_empty() {
            let cause = errors.iter().find_map(|error| error["message"].as_str());
            return Err(cause
                .map_or_else(|| super::kind::failure_from_output(output), EngineFailure::crashed));
        }
        Ok(results.into_iter().map(diagnostic).collect())
    }
}

fn diagnostic(Match { check_id, path, start, extra }: Match) -> Diagnostic {
    let Extra { message, severity, metadata } = extra;
    let severity = match severity.as_str() {
        "CRITICAL" => Severity::Critical,
        "ERROR" | "HIGH" => Severity::High,
        "WARNING" | "MEDIUM" => Severity::Medium,
        _ => Severity::Low,
    };
    let confidence = match metadata["confidence"].as_str() {
        Some("LOW") => 0.5,
        Some("MEDIUM") => 0.7,
        _ => 0.9,
    };
    let cwe = metadata["cwe"].as_str().or(metadata["cwe"][0].as_str());
    let cwe = cwe.and_then(|cwe| cwe.strip_prefix("CWE-")?.split(':').next()?.parse().ok());
    Diagnostic {
        file: path,
        line: start.line,
        column: Column::Bytes(start.col),
        rule: check_id,
        cwe,
        rating: (severity, confidence),
        message,
        remediation: metadata["remediation"].as_str().map(str::to_owned),
    }
}
