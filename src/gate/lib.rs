//! Judges the code that an agent writes. `docs/code-gate.md` describes it.
//!
//! Each [`Engine`] gives its [`Hit`]s in a [`Draft`]. Those that the change introduced become
//! [`CodeFinding`]s, and these the verdict of a [`Review`].
#![cfg_attr(all(test, fuzzing), no_main)]

mod built_in;
mod draft;
mod engine;
mod engine_paths;
mod finding;
mod result_cache;
mod review;
mod source;
#[cfg(test)]
mod tests;
mod tree;

use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use draft::Age;
pub use draft::Draft;
pub use drawbridge_model::gate::{EngineName, Engines, FindingId, GateSettings, Suppression};
pub use engine::{Engine, EngineFailure, EngineReport, EngineState, Hits};
pub use engine_paths::{check_paths_exist, with_full_paths};
pub use finding::{CodeFinding, FindingIds, GateVerdict, Hit, Severity};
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
}

pub const BUDGET: Duration = Duration::from_secs(5);
/// Of the budget, what is kept for an engine to end its processes and report.
const WINDING_UP: Duration = Duration::from_millis(200);

impl Gate {
    /// With the engines that are quick enough to run before a write.
    pub fn built_in(cache: Option<ResultCache>, suppressed: &[Suppression]) -> Self {
        let suppressed = suppressed.iter().map(|it| it.id).collect();
        Self { engines: built_in::all(), cache, suppressed, budget: BUDGET }
    }

    pub fn with(mut self, engines: impl IntoIterator<Item = Arc<dyn Engine>>) -> Self {
        self.engines.extend(engines);
        self
    }

    pub fn only(mut self, is_wanted: impl Fn(EngineName) -> bool) -> Self {
        self.engines.retain(|engine| is_wanted(engine.name()));
        self
    }

    /// Returns within the budget, whatever an engine does.
    pub fn review(&self, mut drafts: Vec<Draft>) -> Review {
        // A tree is some thirty times its text, so those of many files are not kept.
        if let [only] = &mut drafts[..] {
            only.share_tree();
        }
        let (drafts, end) = (Arc::<[Draft]>::from(drafts), Instant::now() + self.budget);
        let deadline = end - WINDING_UP.min(self.budget / 4);
        let is_needed = |it: &&Arc<dyn Engine>| drafts.iter().any(|draft| it.takes(&draft.after));
        let start = |engine: &Arc<dyn Engine>| {
            let (name, (done, result)) = (engine.name(), mpsc::channel());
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
        // All of them, since a fault in one file may come of a change to another.
        let befores: Vec<_> = drafts.iter().filter_map(|draft| draft.before.as_ref()).collect();
        let has_doubt = drafts.iter().zip(&now).any(|(it, hits)| it.needs_baseline(hits));
        let earlier = has_doubt.then(|| self.examine(engine, &befores, deadline).ok()).flatten();
        let (mut earlier, mut review) = (earlier.into_iter().flatten(), Review::default());
        for (draft, mut hits) in drafts.into_iter().zip(now) {
            hits.sort_by_key(|hit| (hit.line, hit.column));
            let baseline = draft.before.as_ref().and_then(|_| earlier.next());
            let ages = draft.ages(engine.name(), &hits, baseline.as_deref(), deadline);
            let mut ids = FindingIds::new(engine.name(), &draft.after.name());
            for (hit, age) in hits.into_iter().zip(ages) {
                let hit = if age == Age::Reworded { hit.no_more_than_a_warning() } else { hit };
                let (id, verdict) = (ids.next(&hit), hit.verdict(engine.name()));
                match (age, self.suppressed.contains(&id)) {
                    (Age::Old, _) => {}
                    (_, true) => review.suppressed += 1,
                    (_, false) => review.add(verdict, || draft.finding(engine.name(), id, hit)),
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
