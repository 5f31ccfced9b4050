//! The code gate's part in judging an action: before a write, and right after it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use drawbridge_gate as gate;
use drawbridge_gate::{CacheKey, Draft, Engine, Gate, Language, ResultCache, Review};
use serde::{Deserialize, Serialize};

use super::edited::{self, add_lines};
use super::seal::Seal;
use super::{Finding, Judge, Judgement, ToolAction, ToolCall, Verdict, content};

pub struct CodeGuard {
    pub judge: Judge,
    /// With the built-in engines.
    pub gate: Gate,
    /// What the files held before the calls that are under way.
    pub pending: ResultCache,
    /// For `pending`, if that is on the disk.
    pub seal: Option<Seal>,
}

#[derive(Default)]
pub struct Written {
    pub before: String,
    /// What an edit that found no place says was there.
    pub replaced: String,
    pub after: String,
    pub is_exact: bool,
}

#[derive(Serialize, Deserialize)]
struct Pending {
    path: PathBuf,
    before: String,
    /// The hash of what the built-in engines passed, if that was the whole file.
    judged: Option<[u8; 16]>,
}

/// Of one action, so many files are read again after it.
const MAX_PENDING: usize = 200;

impl CodeGuard {
    /// Judges what the action would write, and keeps what [`Self::after`] needs.
    pub fn before(&self, session: &str, call: &ToolCall, judgement: &mut Judgement) {
        let code = judgement.written.iter().filter(|(path, _)| Language::of(path).is_some());
        let pending = code.take(MAX_PENDING).map(|(path, it)| Pending {
            path: path.clone(),
            before: it.before.clone(),
            judged: it.is_exact.then(|| hash_of(&it.after)),
        });
        let pending: Vec<_> = pending.collect();
        self.review(call, judgement);
        if !pending.is_empty() && judgement.verdict() != Verdict::Deny {
            // Without it, the change itself must tell what was there.
            self.keep_pending(&key_of(session, call), &pending).ok();
        }
    }

    pub fn review(&self, call: &ToolCall, judgement: &mut Judgement) {
        let written = std::mem::take(&mut judgement.written);
        if !written.is_empty() && judgement.verdict() != Verdict::Deny {
            judgement.add_review(self.gate.review(self.drafts(written, &call.cwd)), Verdict::Deny);
        }
    }

    /// Judges the files as they now are. The built-in engines look again only if they saw otherwise.
    pub fn after(
        &self,
        session: &str,
        call: &ToolCall,
        external: impl FnOnce() -> Vec<Arc<dyn Engine>>,
    ) -> Option<Judgement> {
        let (mut written, mut is_as_judged) = (BTreeMap::new(), true);
        let pending = self.take_pending(&key_of(session, call));
        for Pending { path, before, judged } in pending.unwrap_or_else(|| self.guess(call)) {
            let Some(after) = self.read(&path, &call.cwd).filter(|it| *it != before) else {
                continue;
            };
            is_as_judged &= judged == Some(hash_of(&after));
            written.insert(path, Written { before, after, is_exact: true, ..Written::default() });
        }
        if written.is_empty() {
            return None;
        }
        let gate = self.gate.clone().only(|_| !is_as_judged).with(external());
        let mut review = gate.review(self.drafts(written, &call.cwd));
        review.notes.retain(|_| !is_as_judged);
        let mut judgement = Judgement::default();
        judgement.add_review(review, Verdict::Warn);
        (judgement.verdict() > Verdict::Allow).then_some(judgement)
    }

    fn keep_pending(&self, key: &CacheKey, pending: &[Pending]) -> std::io::Result<()> {
        let json = serde_json::to_vec(pending)?;
        match &self.seal {
            Some(seal) => self.pending.put_bytes(key, &seal.seal(&json)?),
            None => self.pending.put_bytes(key, &json),
        }
    }

    fn take_pending(&self, key: &CacheKey) -> Option<Vec<Pending>> {
        let kept = self.pending.take_bytes(key)?;
        let json = match &self.seal {
            Some(seal) => seal.open(&kept)?,
            None => kept,
        };
        serde_json::from_slice(&json).ok()
    }

    fn guess(&self, call: &ToolCall) -> Vec<Pending> {
        let ToolAction::Edit(_, edits) = &call.action else { return Vec::new() };
        let pending = edits.iter().take(MAX_PENDING).filter_map(|edit| {
            let path = self.judge.resolve(edit.moved_to.as_ref().unwrap_or(&edit.path), &call.cwd);
            let after = Language::of(&path).and_then(|_| self.read(&path, &call.cwd))?;
            Some(Pending { path, before: edited::undo(&edit.change, &after), judged: None })
        });
        pending.collect()
    }

    fn read(&self, path: &Path, cwd: &Path) -> Option<String> {
        let within = self.judge.scope.as_ref().map(|scope| scope.work.as_path());
        let (path, cwd) = (drawbridge_platform::resolve(path), drawbridge_platform::resolve(cwd));
        let is_allowed = self.judge.off_limits(&path, &cwd).is_none();
        Some(gate::as_text(&is_allowed.then(|| content::read(&path, within))?.ok()??))
    }

    fn drafts(&self, written: BTreeMap<PathBuf, Written>, cwd: &Path) -> Vec<Draft> {
        let cwd = drawbridge_platform::resolve(cwd);
        let draft = |(path, Written { mut before, replaced, after, is_exact }): (PathBuf, _)| {
            if !replaced.is_empty() {
                add_lines(&mut before, &replaced);
            }
            let project = match &self.judge.scope {
                Some(scope) => scope.work.clone(),
                None => gate::project_of(&path, &cwd),
            };
            let mut draft = Draft::new(&project, &path, before, after);
            draft.after.is_exact = is_exact;
            draft
        };
        written.into_iter().map(draft).collect()
    }
}

impl Judgement {
    pub fn writes(&self) -> bool {
        !self.written.is_empty()
    }

    /// `on_block` is all that can still be done about it.
    pub fn add_review(&mut self, review: Review, on_block: Verdict) {
        if !review.is_noteworthy() {
            return;
        }
        let (verdict, reason) = match review.verdict {
            gate::GateVerdict::Block => (on_block, "The code has a fault that must be mended."),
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

fn hash_of(text: &str) -> [u8; 16] {
    CacheKey::default().and(text).start()
}
