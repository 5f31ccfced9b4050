//! The places that the grammar rejects. Languages gain syntax faster than their grammars do, so not
//! every parse error blocks.

use std::ops::Range;

use tree_sitter::Node;

use super::gaps;
use super::syntax_error::{SyntaxError, SyntaxProblem, describe_position, line_around};
use crate::Severity;
use crate::tree::{Language, TreeFinding};

/// The places that tree-sitter could not parse. Only the innermost are kept, in text order.
pub struct ParseErrors(Vec<ParseError>);

struct ParseError {
    range: Range<usize>,
    /// Where its top-level statement starts.
    statement: usize,
    /// The token that the parser expected here, if it can name one.
    missing: Option<String>,
}

const MAX_REPORTED: usize = 3;
const REMEDIATION: &str = "Look here for a missing or extra token. If this is valid syntax that \
    the gate's grammar does not know, the finding is false.";

impl ParseErrors {
    pub fn of(root: Node) -> Self {
        let is_faulty = |node: &Node| node.has_error() || node.is_error();
        let mut found = Vec::new();
        let mut cursor = root.walk();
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
                found.push(ParseError { range: node.byte_range(), statement, missing });
            }
        }
        Self(found)
    }

    pub fn overlaps(&self, range: Range<usize>) -> bool {
        let first = self.0.partition_point(|parse_error| parse_error.range.end < range.start);
        self.0.get(first).is_some_and(|parse_error| parse_error.range.start <= range.end)
    }

    /// Detects a truncated file. A complete file, in any dialect, ends its last line or at least
    /// its last statement.
    pub fn truncated_end(&self, language: Language, text: &str) -> Option<SyntaxError> {
        let last_line = text.rsplit('\n').next().unwrap_or_default().trim();
        let is_open = !last_line.is_empty() && !last_line.ends_with([';', '}']);
        let end = text.trim_end().len();
        // Many parse errors suggest a different dialect, not a truncated file.
        let is_only_at_end = self.0.first().is_some_and(|parse_error| parse_error.range.end >= end);
        (is_open
            && is_only_at_end
            && ![language, Language::TypeScript]
                .iter()
                .any(|dialect| gaps::appears_on(*dialect, last_line)))
        .then_some(SyntaxError { problem: SyntaxProblem::Truncated, at: end })
    }

    pub fn into_findings(mut self, language: Language, text: &str) -> Vec<TreeFinding> {
        let is_other_dialect = !self.0.is_empty() && gaps::is_other_dialect(language, text);
        self.0.dedup_by_key(|parse_error| parse_error.statement);
        self.0.truncate(MAX_REPORTED);
        // If one parse error may be valid syntax, the others may only be its consequence.
        let is_sure = self.0.iter().all(|parse_error| {
            let line = &text[line_around(text, parse_error.range.start)];
            gaps::are_all_known(language, line) && !gaps::appears_on(language, line)
        });
        let finding = |ParseError { range, missing, .. }| {
            let here = describe_position(text, range.start);
            let line = line_around(text, range.start);
            let (severity, confidence) =
                match is_other_dialect || gaps::appears_on(language, &text[line.clone()]) {
                    true => (Severity::Medium, 0.3),
                    false if is_sure => (Severity::High, 0.85),
                    false => (Severity::Medium, 0.6),
                };
            TreeFinding {
                rule_id: "syntax.unparsed",
                cwe: None,
                severity,
                confidence,
                range: line,
                message: match missing {
                    Some(token) => format!("A `{token}` seems to be missing at {here}."),
                    None => format!("The code from {here} does not parse."),
                },
                remediation: REMEDIATION,
            }
        };
        self.0.into_iter().map(finding).collect()
    }
}
