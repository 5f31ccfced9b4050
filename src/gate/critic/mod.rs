//! The critic: a model that reviews the changes that the router picks. `docs/critic.md` describes
//! it.
//!
//! The critic runs after the engines, because it is shown what they found. It can only add to their
//! review.

mod diff;
mod knowledge;
mod question;
mod reply;
mod router;
#[cfg(test)]
mod tests;

use std::cmp::Reverse;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use drawbridge_model::Auditor;
use drawbridge_model::gate::CriticSettings;
use drawbridge_platform::chat::ModelQuestion;
pub use knowledge::KnowledgeEntry;
use question::{ChangedFile, Part};
use reply::{Evidence, Reply, ReplyVerdict};
use router::Assessment;
pub use router::Route;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use similar::ChangeTag;

use crate::finding::shown;
use crate::{
    CacheKey, CodeFinding, Draft, EngineFailure, EngineName, EngineReport, EngineState, FindingIds,
    Gate, GateVerdict, Note, ResultCache, Review,
};

#[derive(Clone)]
pub struct Critic {
    pub settings: CriticSettings,
    pub ask: Arc<AskModel>,
    pub cache: ResultCache,
    /// Whether to review all of the change, whatever the router says, as for a task's patch.
    pub reviews_all: bool,
}

/// Returns the model's reply, or the cause of its failure, within the given time.
pub type AskModel =
    dyn Fn(&Auditor, &ModelQuestion, Duration) -> Result<String, String> + Send + Sync;

/// What the router and the critic did with a change.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct CriticReport {
    pub route: Route,
    /// The likeliest fault, in the router's view.
    pub cwe: Option<String>,
    /// The titles of the knowledge base's entries that were in the questions that it answered.
    pub entries: Vec<String>,
    /// Faults that were left out because their evidence is not in the code.
    pub discarded: usize,
    /// Faults that were left out because the second model did not agree.
    pub unconfirmed: usize,
}

/// The result of reviewing one part of a change.
enum Outcome<'a> {
    Clean,
    Fault(Reply, Evidence<'a>),
    /// The model reported a fault, but its evidence is not in the code.
    Discarded,
    /// The second model did not agree with the first.
    Unconfirmed,
}

const MAX_PARTS_OF_EDIT: usize = 4;
const MAX_PARTS_OF_PATCH: usize = 40;
const MAX_PARALLEL_QUESTIONS: usize = 4;
/// No agent waits for the review of a patch, so it may take this many times as long.
const PATCH_TIME_FACTOR: u32 = 6;
/// A failure this close to the deadline is taken for a timeout.
const TIMER_SLACK: Duration = Duration::from_millis(50);
const NOT_REVIEWED: &str = "The change is too large for the critic to review all of this file.";

impl Gate {
    /// Adds the critic's findings to the engines' review.
    pub(crate) fn consult_critic(&self, drafts: &[Draft], review: &mut Review) {
        let Some(critic) = &self.critic else { return };
        let (mut report, chosen) = critic.route(drafts, review);
        if !chosen.is_empty() {
            let added = self.criticise(critic, (drafts, &chosen), review, &mut report);
            review.absorb(added.unwrap_or_else(|cause| {
                let mut failed = Review::default();
                let failure = EngineFailure::crashed(cause);
                failed.add_engine(EngineReport::of(EngineName::Critic, Some(&failure)));
                failed
            }));
        }
        review.critic = Some(report);
    }

    /// Asks the model about `drafts`, and returns what is to be added to the engines' `review`.
    fn criticise(
        &self,
        critic: &Critic,
        (all_drafts, drafts): (&[Draft], &[&Draft]),
        review: &Review,
        report: &mut CriticReport,
    ) -> Result<Review, String> {
        let critic = Critic { settings: critic.settings.clone().checked()?, ..critic.clone() };
        let (hunks, secrets) = diff::redacted_hunks(drafts)?;
        let files = drafts.iter().zip(hunks);
        let files = Vec::from_iter(files.map(|(draft, hunks)| ChangedFile {
            draft,
            hunks,
            findings: findings_in(draft, review),
        }));
        let (mut parts, mut left_out) = question::parts(&files);
        parts.sort_by_key(|part| Reverse(part.assessment.top_score()));
        let limit = if critic.reviews_all { MAX_PARTS_OF_PATCH } else { MAX_PARTS_OF_EDIT };
        let excess = parts.split_off(limit.min(parts.len()));
        left_out.extend(
            excess.iter().flat_map(|part| &part.excerpts).map(|excerpt| excerpt.file.draft),
        );

        let mut added = Review::default();
        let left_out =
            std::collections::BTreeSet::from_iter(left_out.iter().map(|draft| draft.shown_name()));
        left_out.iter().for_each(|name| added.add_note(Note::new(name, NOT_REVIEWED)));
        let deadline = std::time::Instant::now() + self.budget / 2;
        let callers_at =
            |draft: &Draft, line| self.callers_at(all_drafts, (&draft.after, line), deadline);
        let questions =
            Vec::from_iter(parts.iter().map(|part| part.question(&secrets, callers_at)));
        let mut faults = Vec::new();
        let mut failures = Vec::new();
        for (part, outcome) in parts.iter().zip(critic.judge_all(&parts, &questions)) {
            let entries =
                Vec::from_iter(part.assessment.entries().iter().map(|entry| entry.title()));
            match outcome {
                Ok(Outcome::Clean) => {}
                Ok(Outcome::Fault(reply, evidence)) => {
                    faults.push((reply, evidence, entries.clone()))
                }
                Ok(Outcome::Discarded) => report.discarded += 1,
                Ok(Outcome::Unconfirmed) => report.unconfirmed += 1,
                Err(failure) => {
                    failures.push(failure);
                    continue;
                }
            }
            for title in entries {
                if !report.entries.contains(&title) {
                    report.entries.push(title);
                }
            }
        }
        if let [first, ..] = &failures[..]
            && failures.len() < parts.len()
        {
            let answered = parts.len() - failures.len();
            let detail =
                format!("{} It reviewed {answered} of {} parts.", first.detail, parts.len());
            failures[0].detail = detail;
        }
        if !parts.is_empty() {
            added.add_engine(EngineReport::of(EngineName::Critic, failures.first()));
        }
        for (reply, evidence, entries) in faults {
            self.add_fault(&mut added, reply, evidence, entries);
        }
        Ok(added)
    }

    fn add_fault(
        &self,
        added: &mut Review,
        reply: Reply,
        evidence: Evidence,
        entries: Vec<String>,
    ) {
        const ENGINE: EngineName = EngineName::Critic;
        let Evidence { excerpt, line } = evidence;
        let draft = excerpt.file.draft;
        let mut hit = self.lowered.apply(ENGINE, draft, reply.into_hit(evidence));
        if let Some(earlier) = excerpt.findings().find(|finding| finding.line == hit.line) {
            (hit.flow, hit.callers) = (earlier.flow.clone(), earlier.callers.clone());
        }
        let id = FindingIds::new(ENGINE, &draft.after.name()).next(&hit);
        if self.suppressed.contains(&id) {
            added.suppressed += 1;
            return;
        }
        let mut finding = self.lowered.with_project(draft, draft.finding(ENGINE, id, hit));
        let marker = if line.tag == ChangeTag::Delete { "Removed: " } else { "" };
        finding.evidence = format!("{marker}{}", shown(&line.text, "")).into();
        added.add(finding.verdict, || CodeFinding { entries, ..finding });
    }
}

impl Critic {
    /// Returns the router's decision, and the files that the model is to review.
    fn route<'a>(&self, drafts: &'a [Draft], review: &Review) -> (CriticReport, Vec<&'a Draft>) {
        // The agent must rewrite a blocked edit anyway. A secret is an exception, since the person
        // may approve one in a test.
        let is_blocked = review.findings.iter().any(|finding| {
            finding.verdict == GateVerdict::Block && finding.engine != EngineName::Secrets
        });
        let is_code = |draft: &&Draft| {
            let text = &draft.after.text;
            router::is_source(&draft.after.path) && crate::why_not_code(text, text.len()).is_none()
        };
        let (mut chosen, mut likeliest) = (Vec::new(), (0, None));
        for draft in drafts.iter().filter(is_code) {
            let hunks = diff::hunks(draft.old_text(), &draft.after.text);
            let assessment =
                Assessment::of(hunks.iter().map(Vec::as_slice), &findings_in(draft, review));
            let needs_review =
                assessment.route == Route::Review && !router::is_test(&draft.after.name());
            if self.reviews_all || needs_review && !is_blocked {
                chosen.push(draft);
            }
            if assessment.route == Route::Review && assessment.top_score() > likeliest.0 {
                likeliest = (assessment.top_score(), assessment.likely_cwe());
            }
        }
        let route = match review.verdict {
            _ if !chosen.is_empty() => Route::Review,
            GateVerdict::Allow => Route::Pass,
            GateVerdict::Warn | GateVerdict::Block => Route::Warn,
        };
        let cwe = likeliest.1.filter(|_| route != Route::Pass);
        (CriticReport { route, cwe, ..CriticReport::default() }, chosen)
    }

    /// Reviews the parts in parallel. The outcomes are in the order of the parts.
    fn judge_all<'a>(
        &self,
        parts: &'a [Part<'a>],
        questions: &[ModelQuestion],
    ) -> Vec<Result<Outcome<'a>, EngineFailure>> {
        let deadline = Instant::now() + self.time_limit();
        let next = AtomicUsize::new(0);
        let work = || {
            let indices = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
            let indices = indices.take_while(|index| *index < parts.len());
            Vec::from_iter(
                indices
                    .map(|index| (index, self.judge(&parts[index], &questions[index], deadline))),
            )
        };
        let mut outcomes =
            Vec::from_iter(parts.iter().map(|_| Err(EngineFailure::crashed("It panicked."))));
        std::thread::scope(|scope| {
            let start = |_| std::thread::Builder::new().spawn_scoped(scope, work).ok();
            let threads =
                Vec::from_iter((0..MAX_PARALLEL_QUESTIONS.min(parts.len())).filter_map(start));
            for (index, outcome) in
                threads.into_iter().flat_map(|thread| thread.join().unwrap_or_default())
            {
                outcomes[index] = outcome;
            }
        });
        outcomes
    }

    /// Asks the model about one part, and the second model, if there is one, to confirm a fault.
    /// The second gets the same question, and is not told what the first one said.
    fn judge<'a>(
        &self,
        part: &'a Part<'a>,
        question: &ModelQuestion,
        deadline: Instant,
    ) -> Result<Outcome<'a>, EngineFailure> {
        let mut reply = self.reply_of(&self.settings.model, question, deadline)?;
        if reply.verdict == ReplyVerdict::Pass {
            return Ok(Outcome::Clean);
        }
        let Some(evidence) = reply.evidence_in(part) else { return Ok(Outcome::Discarded) };
        if let Some(model) = &self.settings.second_model {
            let second =
                self.reply_of(model, question, deadline).map_err(|failure| EngineFailure {
                    detail: format!("The second model gave no verdict. {}", failure.detail),
                    ..failure
                })?;
            let agrees = second.verdict != ReplyVerdict::Pass
                && second.evidence_in(part).is_some_and(|other| {
                    std::ptr::eq(other.line, evidence.line)
                        || second.cwe == reply.cwe && std::ptr::eq(other.excerpt, evidence.excerpt)
                });
            if !agrees {
                return Ok(Outcome::Unconfirmed);
            }
            reply.verdict = reply.verdict.min(second.verdict);
            reply.confidence = reply.confidence.min(second.confidence);
        }
        Ok(Outcome::Fault(reply, evidence))
    }

    /// Returns the cached reply, or asks the model. A failure is not cached, so the next edit tries
    /// again.
    fn reply_of(
        &self,
        model: &Auditor,
        question: &ModelQuestion,
        deadline: Instant,
    ) -> Result<Reply, EngineFailure> {
        let key = CacheKey::default()
            .and(format!("{model:?}"))
            .and(question.instructions)
            .and(&question.input);
        if let Some(reply) = self.cache.get(&key) {
            return Ok(reply);
        }
        let time_left = || deadline.saturating_duration_since(Instant::now());
        let late = || {
            let seconds = self.time_limit().as_secs();
            EngineFailure::new(EngineState::Slow, format!("It did not answer in {seconds} s."))
        };
        if time_left() < TIMER_SLACK {
            return Err(late());
        }
        let text = (self.ask)(model, question, time_left()).map_err(|cause| {
            if time_left() < TIMER_SLACK { late() } else { EngineFailure::crashed(cause) }
        })?;
        let reply = Reply::parse(&text).map_err(EngineFailure::crashed)?;
        self.cache.put(&key, &reply).ok();
        Ok(reply)
    }

    fn time_limit(&self) -> Duration {
        Duration::from_secs(self.settings.seconds)
            * if self.reviews_all { PATCH_TIME_FACTOR } else { 1 }
    }
}

fn findings_in<'a>(draft: &Draft, review: &'a Review) -> Vec<&'a CodeFinding> {
    let name = draft.shown_name();
    let is_wanted =
        |finding: &&CodeFinding| finding.file == name && finding.verdict > GateVerdict::Allow;
    review.findings.iter().filter(is_wanted).collect()
}
