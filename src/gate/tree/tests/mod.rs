mod faults;
mod robustness;
mod syntax;

use std::time::{Duration, Instant};

use super::{Language, SyntaxTree, TreeFinding};
use crate::Severity;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Outcome {
    Nothing,
    Warn,
    Block,
}

fn parsed(language: Language, text: &str) -> SyntaxTree {
    SyntaxTree::new(language, text, Instant::now() + Duration::from_secs(60)).unwrap()
}

fn outcome(findings: &[TreeFinding]) -> Outcome {
    let of = |finding: &TreeFinding| match (finding.severity, finding.confidence) {
        (Severity::High | Severity::Critical, 0.85..) => Outcome::Block,
        (Severity::Medium | Severity::High | Severity::Critical, 0.6..) => Outcome::Warn,
        _ => Outcome::Nothing,
    };
    findings.iter().map(of).max().unwrap_or(Outcome::Nothing)
}
