//! What a scan found. It says where a secret is, and never what.

use std::fmt::Display;
use std::path::Path;

use serde::Serialize;

use crate::screen::{self, Confidence, Rule, Screen};

/// For each severity. It bounds the memory of a scan of any size.
const MAX_FINDINGS: usize = 10_000;

#[derive(Default, Serialize)]
pub struct Report {
    pub verdict: Verdict,
    pub findings: Vec<Finding>,
    /// Findings past the limits.
    pub omitted: usize,
    /// How many files were read.
    pub files: usize,
    /// What could not be read, and why.
    pub unread: Vec<String>,
    #[serde(skip)]
    listed: [usize; 3],
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Verdict {
    #[default]
    Allow,
    Warn,
    Block,
}

#[derive(Serialize)]
pub struct Finding {
    pub file: String,
    pub line: usize,
    pub engine: &'static str,
    pub rule_id: &'static str,
    pub severity: Severity,
    pub confidence: f64,
    pub message: &'static str,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Severity {
    Medium,
    High,
    Critical,
}

impl Finding {
    pub fn new(file: &Path, line: usize, rule: &'static Rule, confidence: Confidence) -> Self {
        let (severity, confidence) = match confidence {
            Confidence::Certain => (Severity::Critical, 0.95),
            Confidence::Likely => (Severity::High, 0.85),
            Confidence::Possible => (Severity::Medium, 0.6),
        };
        let (rule_id, message) = (&rule.id, &rule.reason);
        Self {
            file: shown(file.display()),
            line,
            engine: "secrets",
            rule_id,
            severity,
            confidence,
            message,
        }
    }

    fn verdict(&self) -> Verdict {
        if self.severity >= Severity::High { Verdict::Block } else { Verdict::Warn }
    }
}

impl Report {
    pub(super) fn add(&mut self, finding: Finding) {
        self.verdict = self.verdict.max(finding.verdict());
        let listed = &mut self.listed[finding.severity as usize];
        *listed += 1;
        if *listed <= MAX_FINDINGS { self.findings.push(finding) } else { self.omitted += 1 }
    }

    /// What was not read is not known to be clean.
    pub(super) fn add_unread(&mut self, cause: impl Display) {
        self.verdict = self.verdict.max(Verdict::Warn);
        self.unread.push(shown(cause));
    }

    pub(super) fn absorb(&mut self, other: Self) {
        self.verdict = self.verdict.max(other.verdict);
        other.findings.into_iter().for_each(|finding| self.add(finding));
        self.omitted += other.omitted;
        self.files += other.files;
        self.unread.extend(other.unread);
    }

    /// The order does not depend on which core read what.
    pub(super) fn sorted(mut self) -> Self {
        self.findings.sort_by(|a, b| (&a.file, a.line).cmp(&(&b.file, b.line)));
        self.unread.sort();
        self
    }
}

/// A file's name can hold a secret too.
pub(super) fn shown(path: impl Display) -> String {
    let path = path.to_string();
    let flags = screen::flags(&[Screen::HoldsSecret], &[&path]);
    screen::without(&screen::spans_of(&flags), 0, &path)
}
