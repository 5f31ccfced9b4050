//! What differs from one external engine to the next.

use std::io;
use std::path::PathBuf;
use std::process::Output;

use drawbridge_gate::{EngineFailure, EngineName, Engines, Language, Severity};
use serde::de::DeserializeOwned;

use super::Shadow;
use crate::Tool;

pub trait Kind: Sync {
    /// Also its program's name.
    fn name(&self) -> EngineName;

    fn takes(&self, language: Language) -> bool;

    /// A file is judged from the nearest folder that holds one of these.
    fn configurations(&self) -> &'static [&'static str] {
        &[]
    }

    /// Then the program is never a project's own.
    fn needs_network(&self, _engines: &Engines) -> bool {
        false
    }

    /// Adds the arguments, and writes the files that they name.
    fn prepare(&self, job: &Job, tool: &mut Tool) -> io::Result<()>;

    fn read(&self, job: &Job, output: &Output) -> Result<Vec<Diagnostic>, EngineFailure>;
}

/// One start of a program. Its paths lie in the shadow.
pub struct Job<'a> {
    pub shadow: &'a Shadow,
    pub root: PathBuf,
    /// The one in `root`.
    pub configuration: Option<&'static str>,
    pub files: Vec<String>,
    pub runs_project_code: bool,
    pub engines: &'a Engines,
}

pub struct Diagnostic {
    /// Full, or from the folder in which the program ran.
    pub file: PathBuf,
    pub line: usize,
    pub column: Column,
    pub rule: String,
    pub cwe: Option<u16>,
    pub weight: Weight,
    pub message: String,
    pub remediation: Option<String>,
}

/// From 1.
pub enum Column {
    Characters(usize),
    Utf16(usize),
    Bytes(usize),
}

/// A severity, and the confidence in it.
pub type Weight = (Severity, f64);

/// The code cannot work as it stands.
pub const BROKEN: Weight = (Severity::High, 0.9);
/// Also for what may come of the environment, such as a package that is not installed.
pub const DOUBTFUL: Weight = (Severity::Medium, 0.7);
pub const UNTIDY: Weight = (Severity::Low, 0.9);

impl Job<'_> {
    /// The nearest, from the root up.
    pub fn find(&self, relative: &str) -> Option<PathBuf> {
        self.shadow.find(&self.root, &[relative])
    }
}

impl Column {
    pub fn in_characters(&self, line: &str) -> usize {
        let (column, width): (_, fn(char) -> usize) = match *self {
            Self::Characters(column) => return column.max(1),
            Self::Utf16(column) => (column, char::len_utf16),
            Self::Bytes(column) => (column, char::len_utf8),
        };
        let mut passed = 0;
        let before = line.chars().take_while(|character| {
            passed += width(*character);
            passed < column
        });
        1 + before.count()
    }
}

/// Each of these programs also has a failing status for having found something.
pub fn json_in<T: DeserializeOwned>(output: &Output) -> Result<T, EngineFailure> {
    serde_json::from_slice(&output.stdout).map_err(|_| failure_in(output))
}

pub fn failure_in(Output { status, stdout, stderr }: &Output) -> EngineFailure {
    let said = String::from_utf8_lossy(if stderr.is_empty() { stdout } else { stderr });
    EngineFailure::crashed(format!("It gave no result ({status}). {said}"))
}
