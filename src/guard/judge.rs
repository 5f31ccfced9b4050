//! Runs the deterministic policy, which only reads the disk, so that no failure of it means allow.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use drawbridge_gate::Review;
use drawbridge_screen as screen;

use super::case::Case;
use super::losses::Losses;
use super::policy::{self, Surroundings};
use super::{Finding, Proof, ProofClaim, Scope, ToolAction, ToolCall, Verdict, Written};

#[derive(Clone)]
pub struct Judge {
    /// What `~` stands for.
    pub home: PathBuf,
    pub drawbridge: PathBuf,
    /// Only a woken run has one.
    pub scope: Option<Arc<Scope>>,
    /// Asked only when a proof could matter.
    pub proofs: Arc<dyn Fn() -> Vec<Proof> + Send + Sync>,
}

#[derive(Default)]
pub struct Judgement {
    /// The strictest first.
    pub findings: Vec<Finding>,
    /// The files that it would change, as they are now.
    pub originals: Vec<(PathBuf, Vec<u8>)>,
    /// Those of which there will be no snapshot, each with the cause.
    pub unsaved: Vec<(PathBuf, String)>,
    pub(super) losses: Losses,
    /// What the code gate made of it.
    pub code: Option<Review>,
    /// The files whose new text is known, for the code gate.
    pub(super) written: BTreeMap<PathBuf, Written>,
    /// Where the built-in classes fired in a command.
    pub(super) spans: Vec<(String, Range<usize>)>,
}

/// Well within every client's time-out, after which some would run the tool.
const DEADLINE: Duration = Duration::from_secs(10);
/// The shell parser is recursive. The policy's limit on nesting keeps it within this.
const STACK_BYTES: usize = 16 * 1024 * 1024;
const MAX_FINDINGS: usize = 50;

impl Judge {
    /// A crash or a time-out is a hold.
    pub fn judge(&self, call: &ToolCall) -> Judgement {
        let (judge, call) = (self.clone(), call.clone());
        guarded(DEADLINE, move || judge.judge_here(&call)).unwrap_or_else(|cause| Judgement {
            findings: vec![Finding::failure(cause)],
            ..Judgement::default()
        })
    }

    /// What a command that has run may prove.
    pub fn claims(&self, call: &ToolCall, succeeded: bool) -> Vec<ProofClaim> {
        let (judge, call) = (self.clone(), call.clone());
        let read = move || {
            let ToolAction::Command(command) = &call.action else { return Vec::new() };
            policy::read_command(command, judge.surroundings(&call.cwd)).evidence
        };
        let evidence = guarded(DEADLINE, read).unwrap_or_default();
        evidence.into_iter().filter_map(|it| ProofClaim::of(it, succeeded)).collect()
    }

    pub fn resolve(&self, path: &str, cwd: &Path) -> PathBuf {
        policy::resolve(path, self.surroundings(cwd))
    }

    /// Why the code gate does not read it. Both paths are resolved.
    pub fn off_limits(&self, path: &Path, cwd: &Path) -> Option<&'static str> {
        policy::off_limits(path, self.surroundings(cwd))
    }

    /// What no external engine is shown.
    pub fn private_places(&self) -> Vec<PathBuf> {
        let secret = screen::secret_places(&self.home).into_iter().filter(|place| place.exists());
        let mut places = policy::credential_places(&self.home);
        places.extend(secret.map(|place| drawbridge_platform::resolve(&place)));
        places.push(self.drawbridge.clone());
        places.sort();
        places.dedup_by(|inner, outer| inner.starts_with(outer));
        places
    }

    fn surroundings<'a>(&'a self, cwd: &'a Path) -> Surroundings<'a> {
        Surroundings { cwd, home: &self.home, drawbridge: &self.drawbridge }
    }

    fn judge_here(&self, call: &ToolCall) -> Judgement {
        let cwd = self.resolve(".", &call.cwd);
        let mut judgement = Case::judge(self, self.surroundings(&cwd), &call.action);
        judgement.findings.sort_by_key(|finding| std::cmp::Reverse(finding.verdict));
        judgement.findings.dedup();
        if judgement.findings.len() > MAX_FINDINGS {
            judgement.findings.truncate(MAX_FINDINGS);
            judgement.findings[MAX_FINDINGS - 1].reason += " More rules fired than are listed.";
        }
        judgement
    }
}

impl Judgement {
    pub fn verdict(&self) -> Verdict {
        self.findings.iter().map(|finding| finding.verdict).max().unwrap_or_default()
    }

    pub fn span_of(&self, finding: &Finding) -> Option<Range<usize>> {
        self.spans.iter().find(|(part, _)| *part == finding.excerpt).map(|(_, span)| span.clone())
    }

    /// It cannot make the verdict milder.
    pub fn add(&mut self, finding: Finding) {
        let place = self.findings.partition_point(|other| other.verdict >= finding.verdict);
        self.findings.insert(place, finding);
    }
}

pub(super) fn guarded<T: Send + 'static>(
    deadline: Duration,
    job: impl FnOnce() -> T + Send + 'static,
) -> Result<T, &'static str> {
    let (done, result) = mpsc::channel();
    let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
    thread.spawn(move || done.send(job()).ok()).map_err(|_| "it could not start a thread")?;
    result.recv_timeout(deadline).map_err(|error| match error {
        mpsc::RecvTimeoutError::Timeout => "it ran out of time",
        mpsc::RecvTimeoutError::Disconnected => "it crashed",
    })
}
