//! The TypeScript compiler, with the project's options, on the changed files and what they import.

use std::io;
use std::path::PathBuf;
use std::process::Output;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::json;

use super::kind::{
    BROKEN, Column, DOUBTFUL, Diagnostic, Job, Kind, UNTIDY, failure_in, text, words,
};
use crate::gate::{EngineName, Failure, Language};
use crate::wake::Tool;

pub struct Tsc;

/// Where the first exists, the second often only refers to it.
const CONFIGURATIONS: [&str; 2] = ["tsconfig.app.json", "tsconfig.json"];
/// A package's types are not installed, or something is not used yet.
const NO_FAULT: [u32; 15] =
    [2580, 2581, 2582, 2584, 2591, 2592, 2593, 2875, 6133, 6138, 6192, 6196, 6198, 7016, 7026];
/// An import that is not found or not allowed, an untyped parameter, or a library that is too old.
const OF_SETTINGS: [u32; 16] = [
    1192, 1259, 1343, 1378, 2307, 2550, 2583, 2732, 2792, 2802, 2882, 5097, 6142, 7006, 7031, 17004,
];

impl Kind for Tsc {
    fn name(&self) -> EngineName {
        EngineName::Tsc
    }

    fn takes(&self, language: Language) -> bool {
        matches!(language, Language::TypeScript | Language::Tsx)
    }

    fn configurations(&self) -> &'static [&'static str] {
        &CONFIGURATIONS
    }

    fn prepare(&self, job: &Job, tool: &mut Tool) -> io::Result<()> {
        tool.arguments = words(["--pretty", "false", "--project", &text(&configure(job, false)?)]);
        Ok(())
    }

    fn read(&self, output: &Output) -> Result<Vec<Diagnostic>, Failure> {
        static LINE: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(
                r"(?m)^(\S.*?\.[cm]?tsx?)\(([0-9]+),([0-9]+)\): error TS([0-9]+): (.*(?:\n  .*)*)",
            )
            .expect("it is valid")
        });
        let printed = String::from_utf8_lossy(&output.stdout);
        let diagnostics = LINE.captures_iter(&printed).filter_map(|found| {
            let (_, [file, line, column, code, message]) = found.extract();
            let weight = match code.parse().ok()? {
                code if NO_FAULT.contains(&code) => UNTIDY,
                code if OF_SETTINGS.contains(&code) => DOUBTFUL,
                _ => BROKEN,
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
        // After a fault in its configuration, it checks no file.
        let diagnostics: Vec<_> = diagnostics.collect();
        let has_checked = output.status.success() || !diagnostics.is_empty();
        has_checked.then_some(diagnostics).ok_or_else(|| failure_in(output))
    }
}

/// Writes a `tsconfig` for the job's files alone, since all of a project may take minutes.
pub fn configure(job: &Job, with_javascript: bool) -> io::Result<PathBuf> {
    let own = job.shadow.find(&job.root, &CONFIGURATIONS);
    let folder = own.as_deref().and_then(|file| file.parent()).unwrap_or(&job.root);
    let mut options = match own {
        Some(_) => json!({}),
        None => json!({
            "target": "esnext", "module": "preserve", "moduleResolution": "bundler",
            "moduleDetection": "force", "jsx": "preserve", "allowImportingTsExtensions": true,
            "strict": true, "noImplicitAny": false,
        }),
    };
    for off in ["composite", "incremental", "emitDeclarationOnly"] {
        options[off] = false.into();
    }
    (options["noEmit"], options["skipLibCheck"]) = (true.into(), true.into());
    (options["tsBuildInfoFile"], options["rootDir"]) = (json!(null), text(&job.shadow.top).into());
    if with_javascript {
        options["allowJs"] = true.into();
    }
    let declarations = ["*.d.ts", "src/**/*.d.ts", "types/**/*.d.ts", "typings/**/*.d.ts"];
    let mut configuration =
        json!({ "compilerOptions": options, "files": job.files, "include": declarations });
    if let Some(own) = &own {
        configuration["extends"] = text(own).into();
    }
    job.shadow.add(folder, "tsconfig.drawbridge.json", &configuration.to_string())
}
