//! The gate's result for a change, and the text that reports it to an agent.

use std::cmp::Reverse;
use std::fmt::{self, Display};

use drawbridge_screen as screen;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{CodeFinding, CriticReport, EngineReport, EngineState, GateVerdict};

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Review {
    pub verdict: GateVerdict,
    pub findings: Vec<CodeFinding>,
    /// Findings past the limit. They count towards the verdict.
    pub omitted: usize,
    pub suppressed: usize,
    /// The engines that applied to any of the files.
    pub engines: Vec<EngineReport>,
    pub notes: Vec<Note>,
    /// Only if the critic is on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub critic: Option<CriticReport>,
    #[serde(skip)]
    listed: [usize; 3],
}

/// Says why a file was not judged in full.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct Note {
    pub file: String,
    pub note: String,
}

/// The most findings that are listed. The limit applies to each verdict separately, so that many
/// weak findings cannot crowd out a strong one.
const MAX_FINDINGS: usize = 10_000;
const MAX_NOTES: usize = 200;

impl Review {
    /// Counts a finding towards the verdict. `finding` is called only if there is room to list it.
    pub fn add(&mut self, verdict: GateVerdict, finding: impl FnOnce() -> CodeFinding) {
        self.verdict = self.verdict.max(verdict);
        let listed = &mut self.listed[verdict as usize];
        *listed += 1;
        if *listed <= MAX_FINDINGS { self.findings.push(finding()) } else { self.omitted += 1 }
    }

    pub fn add_note(&mut self, note: Note) {
        self.notes.extend(Some(note).filter(|_| self.notes.len() < MAX_NOTES));
    }

    /// Records an engine's report. Of two reports for one engine the worse is kept, so an engine
    /// that failed on any part has failed.
    pub fn add_engine(&mut self, report: EngineReport) {
        match self.engines.iter_mut().find(|known| known.engine == report.engine) {
            Some(known) if known.state >= report.state => {}
            Some(known) => *known = report,
            None => self.engines.push(report),
        }
        if self.is_unfinished() {
            self.verdict = self.verdict.max(GateVerdict::Warn);
        }
    }

    pub fn absorb(&mut self, other: Self) {
        self.verdict = self.verdict.max(other.verdict);
        other.findings.into_iter().for_each(|finding| self.add(finding.verdict, || finding));
        other.engines.into_iter().for_each(|report| self.add_engine(report));
        other.notes.into_iter().for_each(|note| self.add_note(note));
        self.critic = other.critic.or(self.critic.take());
        self.omitted += other.omitted;
        self.suppressed += other.suppressed;
    }

    /// Sorts the review, so that its order does not depend on thread timing.
    pub fn finished(mut self) -> Self {
        self.findings.sort_by(|a, b| {
            (&a.file, a.line, a.column, a.engine).cmp(&(&b.file, b.line, b.column, b.engine))
        });
        self.engines.sort_by_key(|report| report.engine);
        self.notes.sort();
        self
    }

    /// Keeps at most `limit` findings, strictest first, and at most `limit` notes.
    pub fn shortened(mut self, limit: usize) -> Self {
        self.findings.sort_by_key(|finding| Reverse(finding.verdict));
        self.omitted += self.findings.len().saturating_sub(limit);
        self.findings.truncate(limit);
        self.notes.truncate(limit);
        self
    }

    pub fn skipped(&self) -> impl Iterator<Item = &EngineReport> {
        self.engines.iter().filter(|report| report.state != EngineState::Ran)
    }

    /// Whether a built-in engine crashed or ran out of time. If so, the change must not pass on
    /// this review, since only an external engine may be skipped.
    pub fn is_unfinished(&self) -> bool {
        self.engines.iter().any(|report| report.engine.is_built_in() && report.has_failed())
    }

    /// Whether the agent should be told about this review. An engine that is not installed is not
    /// worth mentioning.
    pub fn is_noteworthy(&self) -> bool {
        self.verdict > GateVerdict::Allow
            || !self.notes.is_empty()
            || self.engines.iter().any(EngineReport::has_failed)
    }
}

impl Note {
    pub fn new(file: &str, note: &str) -> Self {
        Self { file: screen::without_secrets(file), note: note.to_owned() }
    }
}

/// The remediation prompt: all that an agent needs in order to try again.
impl Display for Review {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for finding in self.findings.iter().filter(|finding| finding.verdict > GateVerdict::Allow) {
            let CodeFinding { id, engine, line, column, rule_id, message, verdict, .. } = finding;
            let CodeFinding { file, cwe, evidence, remediation, .. } = finding;
            let cwe = cwe.iter().map(|cwe| format!(", {cwe}")).collect::<String>();
            write!(f, "\n{}:{line}:{column}: {verdict}: {message}", on_one_line(file))?;
            write!(f, " [{engine} {rule_id}{cwe}, id {id}]")?;
            if !evidence.is_empty() && evidence != screen::REMOVED {
                write!(f, "\n  Code: {evidence}")?;
            }
            finding.related_lines().try_for_each(|line| write!(f, "\n  {line}"))?;
            write!(f, "\n  Fix: {remediation}")?;
        }
        if self.omitted > 0 {
            write!(f, "\n{} more findings are not listed.", self.omitted)?;
        }
        self.notes
            .iter()
            .try_for_each(|note| write!(f, "\n{}: {}", on_one_line(&note.file), note.note))?;
        self.skipped().try_for_each(|report| write!(f, "\n{report}"))
    }
}

fn on_one_line(name: &str) -> String {
    name.replace(char::is_control, "\u{fffd}")
}
