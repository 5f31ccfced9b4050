//! One version of one file, as the engines see it.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Instant;

use drawbridge_screen as screen;

use super::program::{Module, races};
use super::tree::{SyntaxTree, TreeFinding};
use super::{EngineFailure, Hit, Language};

pub struct SourceFile {
    /// The project's folder, as an absolute path. `path` is also absolute, is inside the project,
    /// and need not exist.
    pub project: PathBuf,
    pub path: PathBuf,
    /// The content, as decoded by [`as_text`].
    pub text: String,
    /// The file's language. This is `None` also for a file that is binary or too large.
    pub language: Option<Language>,
    /// False if an edit could not be located in the file, so the real result may differ from
    /// `text`.
    pub is_exact: bool,
    /// Whether the files around it must not be read.
    pub is_isolated: bool,
    /// A place for the syntax tree that is shared with another version of the file. The first
    /// version to be parsed leaves its text and tree here.
    pub(super) shared_tree: Option<Arc<SharedTree>>,
    parsed: OnceLock<Option<TreeHits>>,
    line_starts: OnceLock<Vec<usize>>,
    secrets: OnceLock<Vec<screen::Span>>,
}

type SharedTree = Mutex<Option<(String, SyntaxTree)>>;

/// The hits of the three engines that share one parse of the file.
pub(super) struct TreeHits {
    pub syntax_errors: Vec<Hit>,
    pub faults: Vec<Hit>,
    pub module: Option<Arc<Module>>,
}

pub const MAX_CODE_BYTES: usize = 2 * 1024 * 1024;
/// Git looks for a NUL in this many bytes to decide whether a file is binary.
const SNIFFED_BYTES: usize = 8_000;
const EVIDENCE_CHARS: usize = 160;
/// The longest line that is quoted as evidence. A longer one is minified code, and locating each of
/// its many columns would take quadratic time.
const MAX_QUOTED_LINE_BYTES: usize = 4_000;
const MANIFESTS: [&str; 5] =
    ["package.json", "tsconfig.json", "pyproject.toml", "Cargo.toml", "go.mod"];

/// Decodes a file, following its byte-order mark, and normalises its line endings.
pub fn as_text(content: &[u8]) -> String {
    let text = encoding_rs::UTF_8.decode(content).0;
    if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n") } else { text.into() }
}

/// Why a file cannot be checked as code, or `None` if it can. `start` is the text, or enough of its
/// beginning, and `bytes` is the size of the whole.
pub fn why_not_code(start: &str, bytes: usize) -> Option<String> {
    if start.bytes().take(SNIFFED_BYTES).any(|byte| byte == 0) {
        return Some("It is binary, so only the secret scan applies.".to_owned());
    }
    (bytes > MAX_CODE_BYTES).then(|| {
        format!("It is over {} MiB, so only the secret scan applies.", MAX_CODE_BYTES >> 20)
    })
}

/// The project that a file belongs to. This is the first of these that exists: its repository, the
/// outermost folder with a manifest, the working folder, and the file's own folder.
pub fn project_of(file: &Path, cwd: &Path) -> PathBuf {
    let folders = file.ancestors().skip(1);
    let home = std::env::home_dir().unwrap_or_default();
    let packages = folders.clone().filter(|folder| {
        !home.starts_with(folder) && MANIFESTS.iter().any(|name| folder.join(name).exists())
    });
    let repository = folders.clone().find(|folder| folder.join(".git").exists());
    let cwd = Some(cwd).filter(|cwd| !home.starts_with(cwd) && file.starts_with(cwd));
    repository.or_else(|| packages.last()).or(cwd).or(file.parent()).unwrap_or(file).to_owned()
}

/// The file's relative name, which is the same in every copy of the project and on every system.
pub fn name_in(project: &Path, file: &Path) -> String {
    let name = file.strip_prefix(project).unwrap_or(file).to_string_lossy();
    name.replace(std::path::MAIN_SEPARATOR, "/")
}

impl SourceFile {
    pub fn new(project: &Path, path: &Path, text: String) -> Self {
        let language = Language::of(path).filter(|_| why_not_code(&text, text.len()).is_none());
        Self {
            project: project.to_owned(),
            path: path.to_owned(),
            text,
            language,
            is_exact: true,
            is_isolated: false,
            shared_tree: None,
            parsed: OnceLock::new(),
            line_starts: OnceLock::new(),
            secrets: OnceLock::new(),
        }
    }

    pub fn name(&self) -> String {
        name_in(&self.project, &self.path)
    }

    /// Returns a line by its number, counted from 1. A line past the end is empty.
    pub fn line(&self, number: usize) -> &str {
        &self.text[self.line_range(number)]
    }

    /// Where the line's code starts, counted from 1.
    pub(super) fn first_column(&self, line: usize) -> usize {
        self.line(line).chars().take_while(|letter| letter.is_whitespace()).count() + 1
    }

    /// The line, or its part around the column, with its secrets removed.
    pub(super) fn evidence(&self, line: usize, column: usize) -> String {
        let Range { start, end } = self.line_range(line);
        if end - start > MAX_QUOTED_LINE_BYTES {
            return String::new();
        }
        let skipped = column.saturating_sub(EVIDENCE_CHARS / 2);
        let mut places = self.text[start..end].char_indices().map(|(at, _)| start + at);
        let from = places.nth(skipped).unwrap_or(end);
        let to = places.nth(EVIDENCE_CHARS).unwrap_or(end);
        let mut kept = String::new();
        let mut position = from;
        let secrets = self.secrets.get_or_init(|| screen::secrets_in(&self.text));
        let later = &secrets[secrets.partition_point(|secret| secret.end <= from)..];
        for secret in later.iter().take_while(|secret| secret.start < to) {
            kept.extend([&self.text[position..secret.start.max(from)], screen::REMOVED]);
            position = secret.end.min(to);
        }
        super::finding::shown(&(kept + &self.text[position..to]), "")
    }

    pub(super) fn tree_hits(&self, deadline: Instant) -> Result<&TreeHits, EngineFailure> {
        let parse = || {
            let mut kept = self.shared_tree.as_ref().and_then(|kept| kept.lock().ok());
            let parsed = match kept.as_mut().and_then(|kept| kept.take()) {
                Some((text, parsed)) => parsed.changed(&text, &self.text, deadline)?,
                None => SyntaxTree::new(self.language?, &self.text, deadline)?,
            };
            let syntax_errors = self.to_hits(parsed.syntax_errors(&self.text));
            let mut faults = self.to_hits(parsed.faults(&self.text));
            let module = parsed.module(&self.text).map(Arc::new);
            faults.extend(module.iter().flat_map(|module| races(module, self)));
            if let Some(kept) = &mut kept {
                **kept = Some((self.text.clone(), parsed));
            }
            Some(TreeHits { syntax_errors, faults, module })
        };
        self.parsed.get_or_init(parse).as_ref().ok_or_else(EngineFailure::slow)
    }

    /// Turns findings into hits. Lines and columns are computed in one pass, since a minified file
    /// has many findings on one line.
    fn to_hits(&self, mut findings: Vec<TreeFinding>) -> Vec<Hit> {
        findings.sort_by_key(|finding| finding.range.start);
        let mut place = screen::TextPosition::default();
        let hit =
            |TreeFinding { rule_id, cwe, severity, confidence, range, message, remediation }| {
                let Range { start, .. } = range;
                place = place.moved_to(self.text.as_bytes(), start);
                Hit {
                    line: place.line,
                    column: place.column,
                    rule_id: rule_id.into(),
                    cwe,
                    severity,
                    confidence,
                    message: message.into(),
                    remediation: remediation.into(),
                    anchor: Hit::anchor_of(&self.text[range]),
                    flow: Vec::new(),
                    callers: Vec::new(),
                }
            };
        findings.into_iter().map(hit).collect()
    }

    fn line_range(&self, number: usize) -> Range<usize> {
        let starts = self.line_starts.get_or_init(|| {
            let later = memchr::memchr_iter(b'\n', self.text.as_bytes()).map(|at| at + 1);
            [0].into_iter().chain(later).collect()
        });
        let start = starts.get(number.max(1) - 1).copied().unwrap_or(self.text.len());
        start..starts.get(number.max(1)).map_or(self.text.len(), |next| next - 1)
    }
}
