//! ESLint, with the project's configuration if that may run, and the rules on promises.

use std::io;
use std::path::PathBuf;
use std::process::Output;

use drawbridge_gate::{EngineFailure, EngineName, EngineState, Language};
use serde::Deserialize;
use serde_json::json;

use super::kind::{BROKEN, Column, DOUBTFUL, Diagnostic, Job, Kind, UNTIDY, json_in};
use super::tsc;
use crate::{Tool, text, words};

pub struct Eslint;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct File {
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
/// They are on unless the project says otherwise. Each finds code that throws or cannot be meant.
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

impl Kind for Eslint {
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

    fn prepare(&self, job: &Job, tool: &mut Tool) -> io::Result<()> {
        let own = job.configuration.filter(|_| job.runs_project_code);
        let own = own.and_then(|name| job.shadow.original_of(&job.root.join(name)));
        let in_project = job.runs_project_code.then(|| job.root.join("package.json"));
        let homes = in_project.into_iter().chain(dunce::canonicalize(&tool.program));
        let wishes = json!({
            "own": own.map(|file| text(&file)),
            "homes": homes.map(|home| text(&home)).collect::<Vec<_>>(),
            "tsconfig": text(&tsc::configure(job, true)?),
            "certain": CERTAIN,
        });
        let ours = include_str!("eslint.config.mjs");
        let ours = job.shadow.add(&job.shadow.scratch, "eslint.config.mjs", ours)?;
        tool.arguments = words(["--config", &text(&ours), "--format", "json"]);
        tool.arguments.extend(job.files.clone());
        tool.variables.push(("DRAWBRIDGE_ESLINT", wishes.to_string()));
        tool.variables.push(("ESLINT_USE_FLAT_CONFIG", "true".to_owned()));
        Ok(())
    }

    fn read(&self, _: &Job, output: &Output) -> Result<Vec<Diagnostic>, EngineFailure> {
        let files: Vec<File> = json_in(output)?;
        let is_ignored =
            |it: &File| it.messages.iter().any(|it| it.message.starts_with("File ignored"));
        if files.iter().all(is_ignored) {
            let why = "Its configuration ignores the file, or typescript-eslint is not installed.";
            return Err(EngineFailure::new(EngineState::Off, why));
        }
        let diagnostics = files.into_iter().flat_map(|File { file_path, messages }| {
            // The others are about ESLint itself, such as that it ignores a file.
            let about_code = messages.into_iter().filter(|it| {
                (it.rule_id.is_some() || it.severity == ERROR)
                    && !it.message.starts_with("Definition for rule")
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
    let (weight, remediation) = match rule.as_str() {
        _ if severity < ERROR => (UNTIDY, None),
        // An async handler of a request or an event is usual, and fine if it catches its errors.
        MISUSED if message_id.is_some_and(|id| id.starts_with("voidReturn")) => {
            (DOUBTFUL, Some("Nothing awaits this function. Catch its errors in it, or use for…of."))
        }
        FLOATING => (BROKEN, Some("Await the promise, return it, or give it a .catch handler.")),
        MISUSED => (BROKEN, Some("Await the promise before you use its value.")),
        rule if CERTAIN.contains(&rule) => (BROKEN, None),
        // What is unused now is often used by the next edit.
        rule if !rule.ends_with("no-unused-vars") => (DOUBTFUL, None),
        _ => (UNTIDY, None),
    };
    let (line, column) = (line.unwrap_or(1), Column::Utf16(column.unwrap_or(1)));
    let remediation = remediation.map(str::to_owned);
    Diagnostic { file, line, column, rule, cwe: None, weight, message, remediation }
}
