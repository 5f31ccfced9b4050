mod faults;
mod robustness;
mod syntax;

use std::time::{Duration, Instant};

use super::{Language, Mark, Parsed};
use crate::Severity;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Outcome {
    Nothing,
    Warn,
    Block,
}

fn parsed(language: Language, text: &str) -> Parsed {
    Parsed::new(language, text, Instant::now() + Duration::from_secs(60)).unwrap()
}

fn outcome(marks: &[Mark]) -> Outcome {
    let of = |mark: &Mark| match (mark.severity, mark.confidence) {
        (Severity::High | Severity::Critical, 0.85..) => Outcome::Block,
        (Severity::Medium | Severity::High | Severity::Critical, 0.6..) => Outcome::Warn,
        _ => Outcome::Nothing,
    };
    marks.iter().map(of).max().unwrap_or(Outcome::Nothing)
}
