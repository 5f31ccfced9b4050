//! Checks the code that an agent writes. `docs/code-gate.md` describes it.
//!
//! Each [`Engine`] reports its [`Hit`]s in a [`Draft`]. The hits that the change introduced become
//! [`CodeFinding`]s, which determine the verdict of a [`Review`].
#![cfg_attr(all(test, fuzzing), no_main)]

mod built_in;
mod critic;
mod draft;
mod engine;
mod engine_paths;
mod finding;
mod lowered;
mod result_cache;
mod review;
mod source;
#[cfg(test)]
mod tests;
mod tree;

use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

pub use critic::{AskModel, Critic, CriticReport, KnowledgeEntry, Route};
pub use draft::Draft;
use draft::Novelty;
pub use drawbridge_model::gate::{EngineName, Engines, FindingId, GateSettings, Suppression};
pub use engine::{Engine, EngineFailure, EngineReport, EngineState, Hits};
pub use engine_paths::{check_paths_exist, with_full_paths};
pub use finding::{CodeFinding, CodeLocation, FindingIds, GateVerdict, Hit, Severity};
pub use lowered::LoweredRules;
pub use result_cache::{CacheKey, ResultCache};
pub use review::{Note, Review};
pub use source::{MAX_CODE_BYTES, SourceFile, as_text, name_in, project_of, why_not_code};
pub use tree::Language;

#[derive(Clone)]
pub struct Gate {
    pub engines: Vec<Arc<dyn Engine>>,
    pub cache: Option<ResultCache>,
    pub suppressed: Arc<[FindingId]>,
    pub budget: Duration,
    pub lowered: LoweredRules,
    /// It has a time limit of its own, which begins when the engines have finished.
    pub critic: Option<Critic>,
}

pub const BUDGET: Duration = Duration::from_secs(5);
/// The part of the budget that is reserved for an engine to end its processes and report.
const SHUTDOWN_MARGIN: Duration = Duration::from_millis(200);

impl Gate {
    /// A gate with only the engines that are fast enough to run before a write.
    pub fn built_in(cache: Option<ResultCache>, suppressed: &[Suppression]) -> Self {
        let suppressed = suppressed.iter().map(|suppression| suppression.id).collect();
        Self {
            engines: built_in::all(),
            cache,
            suppressed,
            budget: BUDGET,
            lowered: LoweredRules::default(),
            critic: None,
        }
    }

    pub fn with(mut self, engines: impl IntoIterator<Item = Arc<dyn Engine>>) -> Self {
        self.engines.extend(engines);
        self
    }

    pub fn only(mut self, is_wanted: impl Fn(EngineName) -> bool) -> Self {
        self.engines.retain(|engine| is_wanted(engine.name()));
        self.critic = self.critic.filter(|_| is_wanted(EngineName::Critic));
        self
    }

    /// Returns within the budget, whatever an engine does.
    pub fn review(&self, mut drafts: Vec<Draft>) -> Review {
        // A syntax tree is about thirty times the size of its text, so trees are kept only when
        // there is a single file.
        if let [only] = &mut drafts[..] {
            only.share_tree();
        }
        let drafts = Arc::<[Draft]>::from(drafts);
        let end = Instant::now() + self.budget;
        let deadline = end - SHUTDOWN_MARGIN.min(self.budget / 4);
        let is_needed =
            |engine: &&Arc<dyn Engine>| drafts.iter().any(|draft| engine.takes(&draft.after));
        let start = |engine: &Arc<dyn Engine>| {
            let name = engine.name();
            let (done, result) = mpsc::channel();
            let (gate, engine, drafts) = (self.clone(), engine.clone(), drafts.clone());
            let job = move || done.send(gate.run(&*engine, &drafts, deadline)).ok();
            // If no thread starts, the sender is dropped, as in a crash.
            std::thread::Builder::new().spawn(job).ok();
            (name, result)
        };
        let started: Vec<_> = self.engines.iter().filter(is_needed).map(start).collect();
        let mut review = Review::default();
        drafts.iter().filter_map(Draft::note).for_each(|note| review.add_note(note));
        for (name, result) in started {
            let result = match result.recv_timeout(end.saturating_duration_since(Instant::now())) {
                Ok(result) => result,
                Err(mpsc::RecvTimeoutError::Timeout) => Err(EngineFailure::slow()),
                Err(mpsc::RecvTimeoutError::Disconnected) => {
                    Err(EngineFailure::crashed("It panicked."))
                }
            };
            review.add_engine(EngineReport::of(name, result.as_ref().err()));
            review.absorb(result.unwrap_or_default());
        }
        self.consult_critic(&drafts, &mut review);
        // Freeing a tree takes a tenth as long as building it, and nobody need wait for that.
        if drafts.iter().any(|draft| draft.after.language.is_some()) {
            std::thread::Builder::new().spawn(move || drop(drafts)).ok();
        }
        review.finished()
    }

    fn run(
        &self,
        engine: &dyn Engine,
        drafts: &[Draft],
        deadline: Instant,
    ) -> Result<Review, EngineFailure> {
        let drafts: Vec<_> = drafts.iter().filter(|draft| engine.takes(&draft.after)).collect();
        let afters: Vec<_> = drafts.iter().map(|draft| &draft.after).collect();
        let now = self.examine(engine, &afters, deadline)?;
        // Examine all the old versions, since a change to one file can cause a fault in another.
        let befores: Vec<_> = drafts.iter().filter_map(|draft| draft.before.as_ref()).collect();
        let needs_baseline =
            drafts.iter().zip(&now).any(|(draft, hits)| draft.needs_baseline(hits));
        let earlier =
            needs_baseline.then(|| self.examine(engine, &befores, deadline).ok()).flatten();
        let mut earlier = earlier.into_iter().flatten();
        let mut review = Review::default();
        for (draft, mut hits) in drafts.into_iter().zip(now) {
            hits.sort_by_key(|hit| (hit.line, hit.column));
            let baseline = draft.before.as_ref().and_then(|_| earlier.next());
            let novelties = draft.novelties(engine.name(), &hits, baseline.as_deref(), deadline);
            let mut ids = FindingIds::new(engine.name(), &draft.after.name());
            for (hit, novelty) in hits.into_iter().zip(novelties) {
                let hit = if novelty == Novelty::Reworded { hit.capped_at_warning() } else { hit };
                let hit = self.lowered.apply(engine.name(), draft, hit);
                let id = ids.next(&hit);
                let verdict = hit.verdict(engine.name());
                match (novelty, self.suppressed.contains(&id)) {
                    (Novelty::Old, _) => {}
                    (_, true) => review.suppressed += 1,
                    (_, false) => review.add(verdict, || {
                        self.lowered.with_project(draft, draft.finding(engine.name(), id, hit))
                    }),
                }
            }
        }
        Ok(review)
    }

    fn examine(&self, engine: &dyn Engine, sources: &[&SourceFile], deadline: Instant) -> Hits {
        let Some((cache, context)) =
            self.cache.as_ref().and_then(|cache| Some((cache, engine.context(sources)?)))
        else {
            return engine.examine(sources, deadline);
        };
        let mut key = CacheKey::of_this_build().and(engine.name().to_string()).and(context);
        for source in sources {
            key = key.and(source.path.as_os_str().as_encoded_bytes()).and(&source.text);
        }
        if let Some(hits) = cache.get(&key) {
            return Ok(hits);
        }
        engine.examine(sources, deadline).inspect(|hits| drop(cache.put(&key, hits)))
    }
}
