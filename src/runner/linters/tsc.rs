//! The TypeScript compiler, with the project's options, on the changed files and what they import.

use std::io;
use std::path::{Path, PathBuf};
use std::process::Output;
use std::sync::LazyLock;

use drawbridge_gate::{EngineFailure, EngineName, Language};
use regex::Regex;
use serde_json::{Value, json};

use super::kind::{BROKEN, Column, DOUBTFUL, Diagnostic, Job, Kind, UNTIDY, failure_in};
use crate::{Tool, text, words};

pub struct Tsc;

const CONFIGURATION: &str = "tsconfig.json";
/// A value of the wrong type, a wrong call, a possible null, or a name that a module does not export.
/// Other errors may come of a package that is not installed, or of a declaration in a file not read.
const CERTAIN: [u32; 22] = [
    2305, 2322, 2345, 2349, 2353, 2355, 2362, 2363, 2366, 2416, 2420, 2531, 2532, 2554, 2555, 2588,
    2724, 2739, 2740, 2741, 18047, 18048,
];
/// A package's types are not installed, or something is not used yet.
const NO_FAULT: [u32; 15] =
    [2580, 2581, 2582, 2584, 2591, 2592, 2593, 2875, 6133, 6138, 6192, 6196, 6198, 7016, 7026];
/// The parser's. After one of them in any file, no types are checked.
const OF_SYNTAX: std::ops::Range<u32> = 1000..1200;
const OF_BUILDING: &str = "composite incremental tsBuildInfoFile emitDeclarationOnly declaration \
    declarationMap declarationDir isolatedDeclarations";

impl Kind for Tsc {
    fn name(&self) -> EngineName {
        EngineName::Tsc
    }

    fn takes(&self, language: Language) -> bool {
        matches!(language, Language::TypeScript | Language::Tsx)
    }

    fn configurations(&self) -> &'static [&'static str] {
        &[CONFIGURATION]
    }

    fn prepare(&self, job: &Job, tool: &mut Tool) -> io::Result<()> {
        tool.arguments = words(["--pretty", "false", "--project", &text(&configure(job, false)?)]);
        Ok(())
    }

    fn read(&self, job: &Job, output: &Output) -> Result<Vec<Diagnostic>, EngineFailure> {
        static LINE: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(
                r"(?m)^(\S.*?\.[cm]?tsx?)\(([0-9]+),([0-9]+)\): error TS([0-9]+): (.*(?:\n  .*)*)",
            )
            .expect("it is valid")
        });
        let printed = String::from_utf8_lossy(&output.stdout);
        let is_ours = |file: &str| job.files.iter().any(|it| Path::new(it).ends_with(file));
        let diagnostics = LINE.captures_iter(&printed).filter_map(|found| {
            let (_, [file, line, column, code, message]) = found.extract();
            let weight = match code.parse().ok()? {
                code if OF_SYNTAX.contains(&code) && !is_ours(file) => return None,
                code if NO_FAULT.contains(&code) => UNTIDY,
                code if CERTAIN.contains(&code) || OF_SYNTAX.contains(&code) => BROKEN,
                _ => DOUBTFUL,
            };
            Some(Diagnostic {
                file: file.into(),
                line: line.parse().ok()?,
                column: Column::Utf16(column.parse().ok()?),
                rule: format!("TS{code}"),
                cwe: None,
                weight,
                message: message.to_owned(),
                remediation: None,
            })
        });
        // With a fault in its configuration, it checks nothing or checks by the wrong options.
        let is_misconfigured =
            printed.lines().any(|it| it.starts_with("error TS") || it.contains(".json("));
        let diagnostics: Vec<_> = diagnostics.collect();
        let has_checked = output.status.success() || !diagnostics.is_empty() && !is_misconfigured;
        has_checked.then_some(diagnostics).ok_or_else(|| failure_in(output))
    }
}

/// Writes a `tsconfig` for the job's files alone, since all of a project may take minutes.
pub fn configure(job: &Job, with_javascript: bool) -> io::Result<PathBuf> {
    let own = job.find(CONFIGURATION);
    let folder = own.as_deref().and_then(Path::parent).unwrap_or(&job.root);
    let mut options = match own {
        Some(_) => json!({}),
        None => json!({
            "target": "esnext", "module": "preserve", "moduleResolution": "bundler",
            "moduleDetection": "force", "jsx": "preserve", "allowImportingTsExtensions": true,
            "strict": true, "noImplicitAny": false,
        }),
    };
    for of_building in OF_BUILDING.split(' ') {
        options[of_building] = Value::Null;
    }
    (options["noEmit"], options["skipLibCheck"]) = (true.into(), true.into());
    options["rootDir"] = text(&job.shadow.top).into();
    if with_javascript {
        options["allowJs"] = true.into();
    }
    // As in a task's copy. It would check nothing if the types that the project names were missing.
    if job.find("node_modules").is_none() {
        options["types"] = json!([]);
    }
    let declarations = ["", "src/**/", "types/**/", "@types/**/", "typings/**/"];
    let declarations = declarations.map(|folder| format!("{folder}*.d.ts"));
    let mut configuration = json!({
        "compilerOptions": options, "files": job.files, "include": declarations,
    });
    if let Some(own) = &own {
        configuration["extends"] = text(referred_to(job, own).unwrap_or(own.clone())).into();
    }
    job.shadow.add(folder, "tsconfig.drawbridge.json", &configuration.to_string())
}

/// A `tsconfig.json` may only list others. Of those, the one that includes the job's first file.
fn referred_to(job: &Job, listing: &Path) -> Option<PathBuf> {
    let (settings, first) = (job.shadow.settings_in(listing)?, Path::new(job.files.first()?));
    let references =
        settings["references"].as_array().filter(|_| settings["files"] == json!([]))?;
    let paths =
        references.iter().filter_map(|it| Some(listing.with_file_name(it["path"].as_str()?)));
    paths.map(|path| drawbridge_platform::links::tidied(&path)).find(|path| {
        let included = job.shadow.settings_in(path).unwrap_or_default()["include"].take();
        let patterns = included.as_array().into_iter().flatten().filter_map(Value::as_str);
        let mut starts = patterns.filter_map(|pattern| pattern.split('*').next());
        starts
            .any(|start| path.parent().is_some_and(|folder| first.starts_with(folder.join(start))))
    })
}
