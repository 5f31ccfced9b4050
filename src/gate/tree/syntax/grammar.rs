//! The places that the grammar rejects. Languages outgrow their grammars, so not each one blocks.

use std::ops::Range;

use tree_sitter::Node;

use super::breakage::{Breakage, Problem, line_around, place};
use super::gaps;
use crate::Severity;
use crate::tree::{Language, Mark};

/// The innermost only, in the order of the text.
pub struct Rejections(Vec<Rejection>);

struct Rejection {
    range: Range<usize>,
    /// Where its top-level statement starts.
    statement: usize,
    missing: Option<String>,
}

const MAX_DOUBTS: usize = 3;
const REMEDIATION: &str = "Look here for a missing or extra token. If this is valid syntax that \
    the gate's grammar does not know, the finding is false.";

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
    pub fn cut_end(&self, language: Language, text: &str) -> Option<Breakage> {
        let last_line = text.rsplit('\n').next().unwrap_or_default().trim();
        let is_open = !last_line.is_empty() && !last_line.ends_with([';', '}']);
        let end = text.trim_end().len();
        // Many rejections point to another dialect rather than to a cut.
        let is_sole = self.0.first().is_some_and(|it| it.range.end >= end);
        (is_open
            && is_sole
            && ![language, Language::TypeScript].iter().any(|it| gaps::is_on(*it, last_line)))
        .then_some(Breakage { problem: Problem::CutShort, at: end })
    }

    pub fn doubts(mut self, language: Language, text: &str) -> Vec<Mark> {
        let is_flow = !self.0.is_empty() && gaps::is_flow(language, text);
        self.0.dedup_by_key(|it| it.statement);
        self.0.truncate(MAX_DOUBTS);
        // After one doubtful place, the others may be its consequence.
        let is_sure = self.0.iter().all(|it| {
            let line = &text[line_around(text, it.range.start)];
            gaps::are_all_known(language, line) && !gaps::is_on(language, line)
        });
        let mark = |Rejection { range, missing, .. }| {
            let here = place(text, range.start);
            let line = line_around(text, range.start);
            let (severity, confidence) = match is_flow || gaps::is_on(language, &text[line.clone()])
            {
                true => (Severity::Medium, 0.3),
                false if is_sure => (Severity::High, 0.85),
                false => (Severity::Medium, 0.6),
            };
            Mark {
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
        self.0.into_iter().map(mark).collect()
    }
}
