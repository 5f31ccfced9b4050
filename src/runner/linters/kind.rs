//! What differs from one external engine to the next.

use std::io;
use std::path::PathBuf;
use std::process::Output;

use drawbridge_gate::{EngineFailure, EngineName, Engines, Language, Severity};
use serde::de::DeserializeOwned;

use super::ProjectMirror;
use crate::Tool;

pub trait LinterKind: Sync {
    /// The engine's name, which is also the name of its program.
    fn name(&self) -> EngineName;

    /// Whether the linter checks files in this language.
    fn takes(&self, language: Language) -> bool;

    /// Configuration file names. A file is checked from the nearest folder that contains one.
    fn configurations(&self) -> &'static [&'static str] {
        &[]
    }

    /// Whether the linter needs the network. If so, a program installed in the project is never
    /// used.
    fn needs_network(&self, _engines: &Engines) -> bool {
        false
    }

    /// Adds the arguments, and writes the files that they name.
    fn prepare(&self, job: &LinterJob, tool: &mut Tool) -> io::Result<()>;

    fn read(&self, job: &LinterJob, output: &Output) -> Result<Vec<Diagnostic>, EngineFailure>;
}

/// One invocation of a linter. Its paths are inside the mirror.
pub struct LinterJob<'a> {
    pub mirror: &'a ProjectMirror,
    pub root: PathBuf,
    /// The name of the configuration file in `root`, if there is one.
    pub configuration: Option<&'static str>,
    pub files: Vec<String>,
    pub runs_project_code: bool,
    pub engines: &'a Engines,
}

pub struct Diagnostic {
    /// An absolute path, or one relative to the folder in which the program ran.
    pub file: PathBuf,
    pub line: usize,
    pub column: Column,
    pub rule: String,
    pub cwe: Option<u16>,
    pub rating: Rating,
    pub message: String,
    pub remediation: Option<String>,
}

/// A column number, counted from 1 in the unit that the linter uses.
pub enum Column {
    Characters(usize),
    Utf16(usize),
    Bytes(usize),
}

/// A severity, and the confidence in it.
pub type Rating = (Severity, f64);

/// The code cannot work as it stands.
pub const BROKEN: Rating = (Severity::High, 0.9);
/// A likely bug. Also used for problems that the environment may cause, such as a package that is
/// not installed.
pub const SUSPICIOUS: Rating = (Severity::Medium, 0.7);
pub const STYLE: Rating = (Severity::Low, 0.9);

impl LinterJob<'_> {
    /// Finds the nearest such file, searching upwards from `root`.
    pub fn find(&self, relative: &str) -> Option<PathBuf> {
        self.mirror.find(&self.root, &[relative])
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

/// Ignores the exit status, because these programs also fail when they find a problem.
pub fn parse_json_output<T: DeserializeOwned>(output: &Output) -> Result<T, EngineFailure> {
    serde_json::from_slice(&output.stdout).map_err(|_| failure_from_output(output))
}

pub fn failure_from_output(Output { status, stdout, stderr }: &Output) -> EngineFailure {
    let reported = String::from_utf8_lossy(if stderr.is_empty() { stdout } else { stderr });
    EngineFailure::crashed(format!("It gave no result ({status}). {reported}"))
}
