//! The code gate's part in judging an action: before a write, and right after it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use drawbridge_gate as gate;
use drawbridge_gate::{CacheKey, Draft, Engine, Gate, Language, Note, ResultCache, Review};
use drawbridge_platform::read_without_link;
use serde::{Deserialize, Serialize};

use super::cipher::FileCipher;
use super::edited::{self, add_lines};
use super::{Finding, Judge, Judgement, ToolAction, ToolCall, Verdict, policy, state};

pub struct CodeGuard {
    pub judge: Judge,
    /// A gate with only the built-in engines.
    pub gate: Gate,
    /// The earlier content of the files that unfinished calls are changing.
    pub pending: ResultCache,
    /// Encrypts `pending` if it is stored on disk.
    pub cipher: Option<FileCipher>,
}

/// A file's text before and after an action.
#[derive(Default)]
pub struct WrittenFile {
    pub before: String,
    /// The old text of any edit that did not match the file.
    pub replaced: String,
    pub after: String,
    /// Whether `after` is exactly what the file will contain.
    pub is_exact: bool,
}

/// What is kept about a file between the checks before and after a write.
#[derive(Serialize, Deserialize)]
struct PendingWrite {
    path: PathBuf,
    before: String,
    /// The hash of the text that the built-in engines checked, if that was the whole file.
    judged: Option<[u8; 16]>,
}

/// The most files that are read again after one action.
const MAX_PENDING: usize = 200;
/// A file's modification time comes from a clock that may lag by this much.
const CLOCK_TICK: Duration = Duration::from_millis(10);
/// Common programs that write no file that the command does not name. After these, the project need
/// not be searched for changed files.
const WRITE_ONLY_NAMED_FILES: [&str; 16] = [
    "cat", "cd", "diff", "echo", "grep", "head", "ls", "mkdir", "printf", "pwd", "rg", "rm",
    "tail", "touch", "wc", "which",
];

impl CodeGuard {
    /// Judges what the action would write, and keeps what [`Self::after`] needs.
    pub fn before(&self, session: &str, call: &ToolCall, judgement: &mut Judgement) {
        let code = judgement.written.iter().filter(|(path, _)| Language::of(path).is_some());
        let pending = code.map(|(path, file)| PendingWrite {
            path: path.clone(),
            before: file.before.clone(),
            judged: file.is_exact.then(|| hash_of(&file.after)),
        });
        let rewritten = std::mem::take(&mut judgement.rewritten).into_iter();
        let rewritten = rewritten.map(|(path, before)| PendingWrite { path, before, judged: None });
        let pending: Vec<_> = rewritten.chain(pending).take(MAX_PENDING).collect();
        self.review(call, judgement);
        if judgement.may_write_unnamed && judgement.verdict() != Verdict::Deny {
            self.pending.put(&start_key_of(session, call), &(SystemTime::now() - CLOCK_TICK)).ok();
        }
        if !pending.is_empty() && judgement.verdict() != Verdict::Deny {
            // If this fails, `after` works out the earlier content by undoing the edit.
            self.keep_pending(&key_of(session, call), &pending).ok();
        }
    }

    /// Runs the code gate on the text that the action would write, and adds the result.
    pub fn review(&self, call: &ToolCall, judgement: &mut Judgement) {
        let written = std::mem::take(&mut judgement.written);
        if !written.is_empty() && judgement.verdict() != Verdict::Deny {
            judgement.add_review(self.gate.review(self.drafts(written, &call.cwd)), Verdict::Deny);
        }
    }

    /// Checks the files after they were written. The built-in engines run again only if a file
    /// differs from what they checked before.
    pub fn after(
        &self,
        session: &str,
        call: &ToolCall,
        external: impl FnOnce() -> Vec<Arc<dyn Engine>>,
    ) -> Option<Judgement> {
        let mut written = BTreeMap::new();
        let mut is_already_checked = true;
        let pending = self.take_pending(&key_of(session, call));
        let mut pending = pending.unwrap_or_else(|| self.reconstruct_pending(call));
        let started = self.pending.take_bytes(&start_key_of(session, call));
        let started = started.and_then(|time| serde_json::from_slice(&time).ok());
        let is_cut_short = started
            .is_some_and(|time| !self.add_other_changed_files(&call.cwd, time, &mut pending));
        for PendingWrite { path, before, judged } in pending {
            let Some(after) = self.read(&path, &call.cwd).filter(|text| *text != before) else {
                continue;
            };
            is_already_checked &= judged == Some(hash_of(&after));
            written.entry(path).or_insert(WrittenFile {
                before,
                after,
                is_exact: true,
                ..WrittenFile::default()
            });
        }
        if written.is_empty() {
            return None;
        }
        let gate = self.gate.clone().only(|_| !is_already_checked).with(external());
        let mut review = gate.review(self.drafts(written, &call.cwd));
        review.notes.retain(|_| !is_already_checked);
        if is_cut_short {
            let note = format!(
                "Only {MAX_PENDING} of the changed files were checked. Run `drawbridge scan` on the rest."
            );
            review.add_note(Note::new(".", &note));
        }
        let mut judgement = Judgement::default();
        judgement.add_review(review, Verdict::Warn);
        (judgement.verdict() > Verdict::Allow).then_some(judgement)
    }

    /// Adds the project's other code files that have changed since a command started. Their earlier
    /// text was not kept, so it is taken from the last commit or, for a run in a copy, from the
    /// original project. Returns false if there were more than [`MAX_PENDING`].
    fn add_other_changed_files(
        &self,
        cwd: &Path,
        started: SystemTime,
        pending: &mut Vec<PendingWrite>,
    ) -> bool {
        let cwd = self.judge.resolve(".", cwd);
        let context = self.judge.action_context(&cwd);
        let project = match context.scope {
            Some(scope) => scope.work_folder.clone(),
            None => gate::project_of(&cwd.join("file"), &cwd),
        };
        let changed = gate::changed_since(&context.on_host(&project), started);
        let changed = changed.iter().map(|name| project.join(name));
        let mut changed =
            Vec::from_iter(changed.filter(|path| pending.iter().all(|known| known.path != *path)));
        let is_complete = changed.len() <= MAX_PENDING;
        changed.truncate(MAX_PENDING);
        if changed.is_empty() {
            return true;
        }
        let original = |path: PathBuf| {
            let original = context.scope.map(|scope| scope.in_project(&path));
            let original = original.filter(|original| *original != context.on_host(&path));
            let text = original
                .and_then(|file| read_without_link(&file, gate::MAX_CODE_BYTES as u64).ok());
            (path, gate::as_text(&text.unwrap_or_default()))
        };
        let earlier = state::committed_texts(&project, &changed, context)
            .unwrap_or_else(|| changed.into_iter().map(original).collect());
        pending.extend(earlier.into_iter().map(|(path, before)| PendingWrite {
            path,
            before,
            judged: None,
        }));
        is_complete
    }

    fn keep_pending(&self, key: &CacheKey, pending: &[PendingWrite]) -> std::io::Result<()> {
        let json = serde_json::to_vec(pending)?;
        match &self.cipher {
            Some(cipher) => self.pending.put_bytes(key, &cipher.encrypt(&json)?),
            None => self.pending.put_bytes(key, &json),
        }
    }

    fn take_pending(&self, key: &CacheKey) -> Option<Vec<PendingWrite>> {
        let kept = self.pending.take_bytes(key)?;
        let json = match &self.cipher {
            Some(cipher) => cipher.decrypt(&kept)?,
            None => kept,
        };
        serde_json::from_slice(&json).ok()
    }

    /// Works out the earlier contents from the edits, for a call whose record is missing.
    fn reconstruct_pending(&self, call: &ToolCall) -> Vec<PendingWrite> {
        let ToolAction::Edit(_, edits) = &call.action else { return Vec::new() };
        let pending = edits.iter().take(MAX_PENDING).filter_map(|edit| {
            let path = self.judge.resolve(edit.moved_to.as_ref().unwrap_or(&edit.path), &call.cwd);
            let after = Language::of(&path).and_then(|_| self.read(&path, &call.cwd))?;
            Some(PendingWrite { path, before: edited::undo(&edit.change, &after), judged: None })
        });
        pending.collect()
    }

    fn read(&self, path: &Path, cwd: &Path) -> Option<String> {
        let cwd = self.judge.resolve(".", cwd);
        let context = self.judge.action_context(&cwd);
        let path = context.followed(path);
        let is_allowed = self.judge.off_limits(&path, &cwd).is_none();
        Some(gate::as_text(&is_allowed.then(|| context.read(&path))?.ok()??))
    }

    fn drafts(&self, written: BTreeMap<PathBuf, WrittenFile>, cwd: &Path) -> Vec<Draft> {
        let cwd = self.judge.resolve(".", cwd);
        let draft =
            |(path, WrittenFile { mut before, replaced, after, is_exact }): (PathBuf, _)| {
                if !replaced.is_empty() {
                    add_lines(&mut before, &replaced);
                }
                let project = match &self.judge.scope {
                    Some(scope) => scope.on_host(&scope.work_folder).into_owned(),
                    None => gate::project_of(&path, &cwd),
                };
                let is_isolated = self.judge.off_limits(&path, &cwd).is_some();
                let path = self.judge.action_context(&cwd).on_host(&path);
                let mut draft = Draft::new(&project, &path, before, after);
                draft.after.is_exact = is_exact;
                draft.after.is_isolated = is_isolated;
                draft
            };
        written.into_iter().map(draft).collect()
    }
}

impl Judgement {
    /// Whether the action may write files that the code gate should check.
    pub fn writes(&self) -> bool {
        !self.written.is_empty() || !self.rewritten.is_empty() || self.may_write_unnamed
    }

    /// Adds the code gate's result as a finding. `on_block` is the verdict for a blocking finding:
    /// deny before a write, and warn after it.
    pub fn add_review(&mut self, review: Review, on_block: Verdict) {
        if !review.is_noteworthy() {
            return;
        }
        let mut blocking =
            review.findings.iter().filter(|found| found.verdict == gate::GateVerdict::Block);
        let is_in_a_test = |found: &gate::CodeFinding| {
            let file = Path::new(&found.file);
            found.engine == gate::EngineName::Secrets
                && file.is_relative()
                && policy::is_test_file(file)
        };
        let (verdict, reason) = match review.verdict {
            // Tests need tokens that look real, and only the person knows whether this one is.
            gate::GateVerdict::Block
                if on_block == Verdict::Deny
                    && review.omitted == 0
                    && blocking.all(is_in_a_test) =>
            {
                (
                    Verdict::Hold,
                    "It writes what looks like a secret into a test. Approve it only if the value is made up.",
                )
            }
            gate::GateVerdict::Block => (on_block, "The code has a fault that must be fixed."),
            gate::GateVerdict::Warn if !review.is_unfinished() => {
                (Verdict::Warn, "The code may have a fault.")
            }
            _ => (Verdict::Warn, "The code was not checked in full."),
        };
        self.add(Finding::new(Finding::CODE, verdict, reason));
        if review.is_unfinished() && on_block == Verdict::Deny {
            let failure = Finding::failure("the code gate crashed or ran out of time");
            let advice = "Check the code's syntax, or write less of it at once.".to_owned();
            self.add(Finding { advice, ..failure });
        }
        self.code = Some(review);
    }
}

fn key_of(session: &str, call: &ToolCall) -> CacheKey {
    CacheKey::default()
        .and(session)
        .and(call.id.as_deref().unwrap_or_default())
        .and(call.action.text())
}

/// The key under which the time at which the call started is kept.
fn start_key_of(session: &str, call: &ToolCall) -> CacheKey {
    key_of(session, call).and("started")
}

/// Whether one command of a line may write code that the line does not name. What git checks out
/// is not the agent's own work.
pub(super) fn may_write_unnamed(command: &str) -> bool {
    let mut words = command.split_whitespace();
    match words.next() {
        Some("git") => words.any(|word| word == "apply"),
        program => program.is_some_and(|program| !WRITE_ONLY_NAMED_FILES.contains(&program)),
    }
}

fn hash_of(text: &str) -> [u8; 16] {
    CacheKey::default().and(text).start()
}
