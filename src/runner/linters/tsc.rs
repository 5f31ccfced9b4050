//! Runs the TypeScript compiler, with the project's options, on the changed files and what they
//! import.

use std::io;
use std::path::{Path, PathBuf};
use std::process::Output;
use std::sync::LazyLock;

use drawbridge_gate::{EngineFailure, EngineName, Language};
use regex::Regex;
use serde_json::{Value, json};

use super::kind::{
    BROKEN, Column, Diagnostic, LinterJob, LinterKind, STYLE, SUSPICIOUS, failure_from_output,
};
use crate::{Tool, text, words};

pub struct Tsc;

const CONFIGURATION: &str = "tsconfig.json";
/// The error codes that certainly mean a bug: a value of the wrong type, a wrong call, a possible
/// null, or a name that a module does not export. Other errors may be caused by a package that is
/// not installed, or by a declaration in a file that tsc did not read.
const CERTAIN: [u32; 22] = [
    2305, 2322, 2345, 2349, 2353, 2355, 2362, 2363, 2366, 2416, 2420, 2531, 2532, 2554, 2555, 2588,
    2724, 2739, 2740, 2741, 18047, 18048,
];
/// The error codes that mean only that a package's types are not installed, or that something is
/// not used yet.
const HARMLESS: [u32; 15] =
    [2580, 2581, 2582, 2584, 2591, 2592, 2593, 2875, 6133, 6138, 6192, 6196, 6198, 7016, 7026];
/// The codes of syntax errors. After one of these in any file, tsc checks no types.
const SYNTAX_ERRORS: std::ops::Range<u32> = 1000..1200;
const BUILD_OPTIONS: &str = "composite incremental tsBuildInfoFile emitDeclarationOnly declaration \
    declarationMap declarationDir isolatedDeclarations";

impl LinterKind for Tsc {
    fn name(&self) -> EngineName {
        EngineName::Tsc
    }

    fn takes(&self, language: Language) -> bool {
        matches!(language, Language::TypeScript | Language::Tsx)
    }

    fn configurations(&self) -> &'static [&'static str] {
        &[CONFIGURATION]
    }

    fn prepare(&self, job: &LinterJob, tool: &mut Tool) -> io::Result<()> {
        tool.arguments = words(["--pretty", "false", "--project", &text(&configure(job, false)?)]);
        Ok(())
    }

    fn read(&self, job: &LinterJob, output: &Output) -> Result<Vec<Diagnostic>, EngineFailure> {
        static LINE: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(
                r"(?m)^(\S.*?\.[cm]?tsx?)\(([0-9]+),([0-9]+)\): error TS([0-9]+): (.*(?:\n  .*)*)",
            )
            .expect("it is valid")
        });
        let printed = String::from_utf8_lossy(&output.stdout);
        let is_ours =
            |file: &str| job.files.iter().any(|checked| Path::new(checked).ends_with(file));
        let diagnostics = LINE.captures_iter(&printed).filter_map(|found| {
            let (_, [file, line, column, code, message]) = found.extract();
            let rating = match code.parse().ok()? {
                code if SYNTAX_ERRORS.contains(&code) && !is_ours(file) => return None,
                code if HARMLESS.contains(&code) => STYLE,
                code if CERTAIN.contains(&code) || SYNTAX_ERRORS.contains(&code) => BROKEN,
                _ => SUSPICIOUS,
            };
            Some(Diagnostic {
                file: file.into(),
                line: line.parse().ok()?,
                column: Column::Utf16(column.parse().ok()?),
                rule: format!("TS{code}"),
                cwe: None,
                rating,
                message: message.to_owned(),
                remediation: None,
            })
        });
        // If its configuration has an error, tsc checks nothing or uses the wrong options.
        let is_misconfigured =
            printed.lines().any(|line| line.starts_with("error TS") || line.contains(".json("));
        let diagnostics: Vec<_> = diagnostics.collect();
        let has_checked = output.status.success() || !diagnostics.is_empty() && !is_misconfigured;
        has_checked.then_some(diagnostics).ok_or_else(|| failure_from_output(output))
    }
}

/// Writes a `tsconfig` for the job's files alone, since checking a whole project may take minutes.
pub fn configure(job: &LinterJob, with_javascript: bool) -> io::Result<PathBuf> {
    let project_config = job.find(CONFIGURATION);
    let folder = project_config.as_deref().and_then(Path::parent).unwrap_or(&job.root);
    let mut options = match project_config {
        Some(_) => json!({}),
        None => json!({
            "target": "esnext", "module": "preserve", "moduleResolution": "bundler",
            "moduleDetection": "force", "jsx": "preserve", "allowImportingTsExtensions": true,
            "strict": true, "noImplicitAny": false,
        }),
    };
    for option in BUILD_OPTIONS.split(' ') {
        options[option] = Value::Null;
    }
    options["noEmit"] = true.into();
    options["skipLibCheck"] = true.into();
    options["rootDir"] = text(&job.mirror.top).into();
    if with_javascript {
        options["allowJs"] = true.into();
    }
    // There is no `node_modules` in a task's copy, for example. If the types that the project lists
    // are missing, tsc checks nothing.
    if job.find("node_modules").is_none() {
        options["types"] = json!([]);
    }
    let declarations = ["", "src/**/", "types/**/", "@types/**/", "typings/**/"];
    let declarations = declarations.map(|folder| format!("{folder}*.d.ts"));
    let mut configuration = json!({
        "compilerOptions": options, "files": job.files, "include": declarations,
    });
    if let Some(project_config) = &project_config {
        configuration["extends"] =
            text(referenced_config(job, project_config).unwrap_or(project_config.clone())).into();
    }
    job.mirror.add(folder, "tsconfig.drawbridge.json", &configuration.to_string())
}

/// Some `tsconfig.json` files contain only references to other configurations. Returns the one that
/// includes the job's first file.
fn referenced_config(job: &LinterJob, root_config: &Path) -> Option<PathBuf> {
    let settings = job.mirror.settings_in(root_config)?;
    let first = Path::new(job.files.first()?);
    let references =
        settings["references"].as_array().filter(|_| settings["files"] == json!([]))?;
    let paths = references
        .iter()
        .filter_map(|reference| Some(root_config.with_file_name(reference["path"].as_str()?)));
    paths.map(|path| drawbridge_platform::links::tidied(&path)).find(|path| {
        let included = job.mirror.settings_in(path).unwrap_or_default()["include"].take();
        let patterns = included.as_array().into_iter().flatten().filter_map(Value::as_str);
        let mut starts = patterns.filter_map(|pattern| pattern.split('*').next());
        starts
            .any(|start| path.parent().is_some_and(|folder| first.starts_with(folder.join(start))))
    })
}
