//! Runs the deterministic policy on a thread of its own, so that a crash or a timeout holds the
//! action instead of allowing it. The policy only reads the disk.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use drawbridge_gate::Review;
use drawbridge_screen as screen;

use super::action::{ActionJudge, analyser_for};
use super::losses::Losses;
use super::moved_folders::MovedFolder;
use super::policy::{self, ActionContext};
use super::{
    Exception, Finding, Proof, ProofClaim, SavedException, Scope, ToolAction, ToolCall, Verdict,
    WrittenFile,
};

#[derive(Clone)]
pub struct Judge {
    /// What `~` stands for.
    pub home: PathBuf,
    pub data_folder: PathBuf,
    /// What the run was approved for. `None` for the person's own agent.
    pub scope: Option<Arc<Scope>>,
    /// Loads the stored proofs. It is called only when a proof could change the verdict.
    pub proofs: Arc<dyn Fn() -> Vec<Proof> + Send + Sync>,
    /// Loads the person's exceptions, and is likewise called only when they are needed.
    pub exceptions: Arc<dyn Fn() -> Vec<SavedException> + Send + Sync>,
    /// The agent's environment variables, as far as they are known.
    pub environment: Arc<[(String, String)]>,
}

#[derive(Default)]
pub struct Judgement {
    /// The findings, with the strictest first.
    pub findings: Vec<Finding>,
    /// The current content of each file that the action would change, for snapshots.
    pub originals: Vec<(PathBuf, Vec<u8>)>,
    /// The files that will get no snapshot, each with the reason.
    pub unsaved: Vec<(PathBuf, String)>,
    /// The files that the action removes by name, and that only their snapshots can bring back.
    pub(super) removed: Vec<PathBuf>,
    /// The files that the action overwrites with no snapshot, and that git cannot restore.
    pub(super) overwritten: Vec<PathBuf>,
    /// The other files that the action overwrites. Git is not asked about them, since they get a
    /// snapshot.
    pub(super) overwritten_after_snapshot: Vec<PathBuf>,
    /// The uncommitted files in the destination of a copy or an archive whose contents could not be
    /// listed. Any of them may be overwritten.
    pub(super) at_risk: Vec<PathBuf>,
    /// The folders that the action moves into build output or a temporary folder.
    pub(super) moved_aside: Vec<MovedFolder>,
    /// The action's working folder, resolved.
    pub(super) cwd: PathBuf,
    pub(super) losses: Losses,
    /// The rules whose holds were lifted because the action is routine teamwork, such as opening a
    /// pull request.
    pub(super) routine: Vec<String>,
    /// The exceptions that lifted a hold.
    pub(super) excepted: Vec<SavedException>,
    /// Findings, each with the exception that would lift it.
    pub(super) offers: Vec<(Finding, Exception)>,
    /// The code gate's result.
    pub code: Option<Review>,
    /// The files whose new text is known, for the code gate.
    pub(super) written: BTreeMap<PathBuf, WrittenFile>,
    /// The code files whose new text will be known only afterwards, each with its current text.
    pub(super) rewritten: BTreeMap<PathBuf, String>,
    /// Whether the action runs a program that may write files which the command does not name.
    pub(super) may_write_unnamed: bool,
    /// Each finding's excerpt, with its position in the command.
    pub(super) spans: Vec<(String, Range<usize>)>,
}

/// The time limit for judging an action. It is much shorter than any client's hook timeout, after
/// which some clients would run the action.
const DEADLINE: Duration = Duration::from_secs(10);
/// The stack size of the policy's thread. The shell parser is recursive, and the limit on nesting
/// keeps it within this size.
const STACK_BYTES: usize = 16 * 1024 * 1024;
const MAX_FINDINGS: usize = 50;

impl Judge {
    /// Applies the policy to one call. A crash or a timeout results in a hold.
    pub fn judge(&self, call: &ToolCall) -> Judgement {
        let judge = self.clone();
        let call = call.clone();
        run_with_deadline(DEADLINE, move || judge.judge_on_this_thread(&call)).unwrap_or_else(
            |cause| Judgement { findings: vec![Finding::failure(cause)], ..Judgement::default() },
        )
    }

    /// The proofs that a finished command provides, such as a backup or a dry run.
    pub fn claims(&self, call: &ToolCall, succeeded: bool) -> Vec<ProofClaim> {
        let judge = self.clone();
        let call = call.clone();
        let read = move || {
            let ToolAction::Command(command) = &call.action else { return Vec::new() };
            analyser_for(&call)(command, judge.action_context(&call.cwd)).evidence
        };
        let evidence = run_with_deadline(DEADLINE, read).unwrap_or_default();
        evidence.into_iter().filter_map(|evidence| ProofClaim::of(evidence, succeeded)).collect()
    }

    pub fn resolve(&self, path: &str, cwd: &Path) -> PathBuf {
        policy::resolve(path, self.action_context(cwd))
    }

    /// Why the code gate must not read this file, or `None` if it may. Both paths must be resolved.
    pub fn off_limits(&self, path: &Path, cwd: &Path) -> Option<&'static str> {
        policy::off_limits(path, self.action_context(cwd))
    }

    /// The project that an exception made in this folder is for.
    pub fn project_of(&self, cwd: &Path) -> Option<PathBuf> {
        self.action_context(&self.resolve(".", cwd)).project().map(Path::to_owned)
    }

    /// The files and folders that are hidden from external engines.
    pub fn private_places(&self) -> Vec<PathBuf> {
        let secret = screen::secret_places(&self.home).into_iter().filter(|place| place.exists());
        let mut places = policy::credential_places(&self.home);
        places.extend(secret.map(|place| drawbridge_platform::resolve(&place)));
        places.push(self.data_folder.clone());
        places.sort();
        places.dedup_by(|inner, outer| inner.starts_with(outer));
        places
    }

    pub(super) fn action_context<'a>(&'a self, cwd: &'a Path) -> ActionContext<'a> {
        let Self { home, data_folder, scope, environment, .. } = self;
        ActionContext { cwd, home, data_folder, scope: scope.as_deref(), environment }
    }

    fn judge_on_this_thread(&self, call: &ToolCall) -> Judgement {
        let cwd = self.resolve(".", &call.cwd);
        let context = self.action_context(&cwd);
        let mut judgement = ActionJudge::judge(self, context, call);
        judgement.cwd.clone_from(&cwd);
        for loss in &mut judgement.losses.files {
            loss.path = context.on_host(&loss.path).into_owned();
        }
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

    /// Adds a finding in order of strictness. This can only make the verdict stricter.
    pub fn add(&mut self, finding: Finding) {
        let place = self.findings.partition_point(|other| other.verdict >= finding.verdict);
        self.findings.insert(place, finding);
    }
}

pub(super) fn run_with_deadline<T: Send + 'static>(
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
