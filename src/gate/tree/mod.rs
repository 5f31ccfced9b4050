//! The engines that read a syntax tree. They find syntax errors and common security faults.

mod comments;
mod faults;
#[cfg(test)]
mod fuzz;
mod syntax;
#[cfg(test)]
mod tests;

use std::ops::{ControlFlow, Range};
use std::path::Path;
use std::time::Instant;

use tree_sitter::{InputEdit, ParseOptions, ParseState, Parser, Point, Tree};

use super::Severity;
use super::program::Module;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    Python,
    /// JavaScript, including JSX.
    JavaScript,
    TypeScript,
    Tsx,
    Rust,
    Go,
}

/// The tree of one text. Its methods must be given that same text.
pub struct SyntaxTree {
    language: Language,
    tree: Tree,
}

#[derive(Clone, Debug)]
pub struct TreeFinding {
    pub rule_id: &'static str,
    pub cwe: Option<u16>,
    pub severity: Severity,
    pub confidence: f64,
    /// A byte range on character boundaries. Its text identifies the finding across versions of a
    /// file.
    pub range: Range<usize>,
    /// The message quotes no source text except punctuation and API names.
    pub message: String,
    pub remediation: &'static str,
}

impl Language {
    pub fn of(path: &Path) -> Option<Self> {
        match path.extension()?.to_str()?.to_ascii_lowercase().as_str() {
            "py" | "pyi" | "pyw" => Some(Self::Python),
            "js" | "jsx" | "mjs" | "cjs" => Some(Self::JavaScript),
            "ts" | "mts" | "cts" => Some(Self::TypeScript),
            "tsx" => Some(Self::Tsx),
            "rs" => Some(Self::Rust),
            "go" => Some(Self::Go),
            _ => None,
        }
    }

    /// Whether the gate follows this language's code across functions and files.
    pub(crate) fn is_analysed_across_files(self) -> bool {
        !matches!(self, Self::Rust | Self::Go)
    }

    fn grammar(self) -> tree_sitter::Language {
        match self {
            Self::Python => tree_sitter_python::LANGUAGE,
            Self::JavaScript => tree_sitter_javascript::LANGUAGE,
            Self::TypeScript => tree_sitter_typescript::LANGUAGE_TYPESCRIPT,
            Self::Tsx => tree_sitter_typescript::LANGUAGE_TSX,
            Self::Rust => tree_sitter_rust::LANGUAGE,
            Self::Go => tree_sitter_go::LANGUAGE,
        }
        .into()
    }
}

impl SyntaxTree {
    /// Parses the text. Returns `None` if the deadline passed.
    pub fn new(language: Language, text: &str, deadline: Instant) -> Option<Self> {
        pregrow_heap(text.len());
        Self::parse_reusing(None, language, &comments::blank_long_runs(language, text), deadline)
    }

    /// The tree of another version of the `old` text. Only what differs is parsed again.
    pub fn changed(mut self, old: &str, text: &str, deadline: Instant) -> Option<Self> {
        // Reuse only trees without errors, because the parser's error recovery depends on what it
        // reuses.
        let reused = (!self.tree.root_node().has_error()).then(|| {
            let [old, new] = [old, text].map(|text| comments::blank_long_runs(self.language, text));
            self.tree.edit(&difference(&old, &new));
            Self::parse_reusing(Some(&self.tree), self.language, &new, deadline)
        });
        let without_errors = reused.flatten().filter(|parsed| !parsed.tree.root_node().has_error());
        without_errors.or_else(|| Self::new(self.language, text, deadline))
    }

    fn parse_reusing(
        old: Option<&Tree>,
        language: Language,
        text: &[u8],
        deadline: Instant,
    ) -> Option<Self> {
        let mut parser = Parser::new();
        parser.set_language(&language.grammar()).expect("the grammars suit this tree-sitter");
        let mut on_progress = |_: &ParseState| {
            if Instant::now() < deadline {
                ControlFlow::Continue(())
            } else {
                ControlFlow::Break(())
            }
        };
        let options = ParseOptions::new().progress_callback(&mut on_progress);
        let mut read = |at: usize, _| text.get(at..).unwrap_or_default();
        let tree = parser.parse_with_options(&mut read, old, Some(options))?;
        Some(Self { language, tree })
    }

    pub fn syntax_errors(&self, text: &str) -> Vec<TreeFinding> {
        syntax::errors(self.language, self.tree.root_node(), text)
    }

    pub fn module(&self, text: &str) -> Option<Module> {
        Module::of(self.language, self.tree.root_node(), text)
    }

    pub fn faults(&self, text: &str) -> Vec<TreeFinding> {
        faults::find(self.language, self.tree.root_node(), text)
    }
}

fn difference(old: &[u8], new: &[u8]) -> InputEdit {
    let start_byte = old.iter().zip(new).take_while(|(a, b)| a == b).count();
    let ends = old[start_byte..].iter().rev().zip(new[start_byte..].iter().rev());
    let same_end = ends.take_while(|(a, b)| a == b).count();
    let point = |before: &[u8]| Point {
        row: memchr::memchr_iter(b'\n', before).count(),
        column: before.iter().rev().take_while(|byte| **byte != b'\n').count(),
    };
    let (old_end_byte, new_end_byte) = (old.len() - same_end, new.len() - same_end);
    InputEdit {
        start_byte,
        old_end_byte,
        new_end_byte,
        start_position: point(&old[..start_byte]),
        old_end_position: point(&old[..old_end_byte]),
        new_end_position: point(&new[..new_end_byte]),
    }
}

/// Speeds up parsing. glibc grows a thread's heap with one system call for each page, unless larger
/// blocks have been allocated and freed there first.
fn pregrow_heap(text_bytes: usize) {
    const BLOCK_BYTES: usize = 120 * 1024;
    const TREE_BYTES_PER_BYTE: usize = 30;
    let blocks = 0..text_bytes * TREE_BYTES_PER_BYTE / BLOCK_BYTES;
    std::hint::black_box(Vec::from_iter(blocks.map(|_| Vec::<u8>::with_capacity(BLOCK_BYTES))));
}
