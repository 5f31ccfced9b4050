//! The places that the grammar rejects: weak evidence, since languages outgrow their grammars.

use std::ops::Range;

use tree_sitter::Node;

use super::breakage::{Breakage, Problem, line_around, place};
use crate::gate::Severity;
use crate::gate::tree::{Language, Mark};

/// The innermost only, in the order of the text.
pub struct Rejections(Vec<Rejection>);

struct Rejection {
    range: Range<usize>,
    /// Where its top-level statement starts.
    statement: usize,
    missing: Option<String>,
}

const MAX_DOUBTS: usize = 3;
const CONFIDENCE: f64 = 0.6;
/// In a Flow file, or on a line with one of the [`TYPESCRIPT_GAPS`].
const CONFIDENCE_BEYOND_GRAMMAR: f64 = 0.3;
/// Variance, `export type *`, imported types, and the signature of a nameless function.
const TYPESCRIPT_GAPS: [&str; 7] =
    ["<in ", "<out ", "in out ", ", out ", "export type *", "import(", "default function ("];
const PRAGMA_WITHIN_BYTES: usize = 2_000;
const REMEDIATION: &str = "Look here for a missing or extra token. If this is valid syntax that \
    the gate's grammar does not know, leave it.";

impl Rejections {
    pub fn of(root: Node) -> Self {
        let is_faulty = |node: &Node| node.has_error() || node.is_error();
        let (mut found, mut cursor) = (Vec::new(), root.walk());
        let mut pending = Vec::from_iter(Some((root, 0)).filter(|_| is_faulty(&root)));
        while let Some((node, statement)) = pending.pop() {
            let known = pending.len();
            let statement_of =
                |child: Node| if node == root { child.start_byte() } else { statement };
            let faulty = node.children(&mut cursor).filter(is_faulty);
            pending.extend(faulty.map(|child| (child, statement_of(child))));
            pending[known..].reverse();
            if pending.len() == known {
                let missing = (node.is_missing() && !node.is_named()).then(|| node.kind().into());
                found.push(Rejection { range: node.byte_range(), statement, missing });
            }
        }
        Self(found)
    }

    pub fn touch(&self, range: Range<usize>) -> bool {
        let first = self.0.partition_point(|it| it.range.end < range.start);
        self.0.get(first).is_some_and(|it| it.range.start <= range.end)
    }

    /// A whole file, in whatever dialect, ends its last line or at least its last statement.
    pub fn cut_end(&self, text: &str) -> Option<Breakage> {
        let last_line = text.rsplit('\n').next().unwrap_or_default().trim();
        let is_open = !last_line.is_empty() && !last_line.ends_with([';', '}']);
        let end = text.trim_end().len();
        // Many rejections point to another dialect rather than to a cut.
        let is_sole = self.0.first().is_some_and(|it| it.range.end >= end);
        (is_open && is_sole && !has_gap(last_line))
            .then_some(Breakage { problem: Problem::CutShort, at: end })
    }

    pub fn doubts(mut self, language: Language, text: &str) -> Vec<Mark> {
        let head = &text[..text.floor_char_boundary(PRAGMA_WITHIN_BYTES)];
        let is_flow = language == Language::JavaScript && head.contains("@flow");
        self.0.dedup_by_key(|it| it.statement);
        let mark = |Rejection { range, missing, .. }| {
            let here = place(text, range.start);
            let line = line_around(text, range.start);
            let is_gap = matches!(language, Language::TypeScript | Language::Tsx)
                && has_gap(&text[line.clone()]);
            Mark {
                rule_id: "syntax.unparsed",
                cwe: None,
                severity: Severity::Medium,
                confidence: if is_flow || is_gap { CONFIDENCE_BEYOND_GRAMMAR } else { CONFIDENCE },
                range: line,
                message: match missing {
                    Some(token) => format!("A `{token}` seems to be missing at {here}."),
                    None => format!("The code from {here} does not parse."),
                },
                remediation: REMEDIATION,
            }
        };
        self.0.into_iter().take(MAX_DOUBTS).map(mark).collect()
    }
}

fn has_gap(line: &str) -> bool {
    TYPESCRIPT_GAPS.iter().any(|gap| line.contains(gap))
}
