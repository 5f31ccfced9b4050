//! ESLint, with rules about promises, and with the project's configuration if project code may run.

use std::io;
use std::path::PathBuf;
use std::process::Output;

use drawbridge_gate::{EngineFailure, EngineName, EngineState, Language};
use serde::Deserialize;
use serde_json::json;

use super::kind::{
    BROKEN, Column, Diagnostic, LinterJob, LinterKind, STYLE, SUSPICIOUS, parse_json_output,
};
use super::tsc;
use crate::{Tool, text, words};

pub struct Eslint;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct FileReport {
    file_path: PathBuf,
    messages: Vec<Message>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Message {
    rule_id: Option<String>,
    message_id: Option<String>,
    severity: u8,
    message: String,
    line: Option<usize>,
    column: Option<usize>,
}

const ERROR: u8 = 2;
/// These rules are on unless the project turns them off. Each finds code that throws or is clearly
/// a mistake.
const CERTAIN: [&str; 6] = [
    "no-const-assign",
    "no-import-assign",
    "no-dupe-keys",
    "no-unsafe-optional-chaining",
    "use-isnan",
    "valid-typeof",
];
const FLOATING: &str = "@typescript-eslint/no-floating-promises";
const MISUSED: &str = "@typescript-eslint/no-misused-promises";

impl LinterKind for Eslint {
    fn name(&self) -> EngineName {
        EngineName::Eslint
    }

    fn takes(&self, language: Language) -> bool {
        matches!(language, Language::JavaScript | Language::TypeScript | Language::Tsx)
    }

    fn configurations(&self) -> &'static [&'static str] {
        &[
            "eslint.config.js",
            "eslint.config.mjs",
            "eslint.config.cjs",
            "eslint.config.ts",
            "eslint.config.mts",
            "eslint.config.cts",
        ]
    }

    fn prepare(&self, job: &LinterJob, tool: &mut Tool) -> io::Result<()> {
        let own = job.configuration.filter(|_| job.runs_project_code);
        let own = own.and_then(|name| job.mirror.original_of(&job.root.join(name)));
        let in_project = job.runs_project_code.then(|| job.root.join("package.json"));
        let module_roots = in_project.into_iter().chain(dunce::canonicalize(&tool.program));
        let options = json!({
            "own": own.map(|file| text(&file)),
            "homes": module_roots.map(|home| text(&home)).collect::<Vec<_>>(),
            "tsconfig": text(&tsc::configure(job, true)?),
            "certain": CERTAIN,
        });
        let ours = include_str!("eslint.config.mjs");
        let ours = job.mirror.add(&job.mirror.scratch, "eslint.config.mjs", ours)?;
        tool.arguments = words(["--config", &text(&ours), "--format", "json"]);
        tool.arguments.extend(job.files.clone());
        tool.variables.push(("DRAWBRIDGE_ESLINT", options.to_string()));
        tool.variables.push(("ESLINT_USE_FLAT_CONFIG", "true".to_owned()));
        Ok(())
    }

    fn read(&self, _: &LinterJob, output: &Output) -> Result<Vec<Diagnostic>, EngineFailure> {
        let files: Vec<FileReport> = parse_json_output(output)?;
        let is_ignored = |file: &FileReport| {
            file.messages.iter().any(|entry| entry.message.starts_with("File ignored"))
        };
        if files.iter().all(is_ignored) {
            let why = "Its configuration ignores the file, or typescript-eslint is not installed.";
            return Err(EngineFailure::new(EngineState::Off, why));
        }
        let diagnostics = files.into_iter().flat_map(|FileReport { file_path, messages }| {
            // The other messages are about ESLint itself, for example that it ignores a file.
            let about_code = messages.into_iter().filter(|entry| {
                (entry.rule_id.is_some() || entry.severity == ERROR)
                    && !entry.message.starts_with("Definition for rule")
            });
            about_code.map(move |message| diagnostic(file_path.clone(), message))
        });
        Ok(diagnostics.collect())
    }
}

fn diagnostic(
    file: PathBuf,
    Message { rule_id, message_id, severity, message, line, column }: Message,
) -> Diagnostic {
    let rule = rule_id.unwrap_or_else(|| "parse".to_owned());
    let (rating, remediation) = match rule.as_str() {
        _ if severity < ERROR => (STYLE, None),
        // An async handler for a request or an event is common, and is fine if it catches its
        // errors.
        MISUSED if message_id.is_some_and(|id| id.starts_with("voidReturn")) => (
            SUSPICIOUS,
            Some("Nothing awaits this function. Catch its errors in it, or use for…of."),
        ),
        FLOATING => (BROKEN, Some("Await the promise, return it, or give it a .catch handler.")),
        MISUSED => (BROKEN, Some("Await the promise before you use its value.")),
        rule if CERTAIN.contains(&rule) => (BROKEN, None),
        // Something that is unused now is often used by the next edit.
        rule if !rule.ends_with("no-unused-vars") => (SUSPICIOUS, None),
        _ => (STYLE, None),
    };
    let line = line.unwrap_or(1);
    let column = Column::Utf16(column.unwrap_or(1));
    let remediation = remediation.map(str::to_owned);
    Diagnostic { file, line, column, rule, cwe: None, rating, message, remediation }
}
