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
mod program;
mod project;
mod result_cache;
mod review;
mod source;
mod taint;
#[cfg(test)]
mod tests;
mod tree;

use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

pub use critic::{AskModel, Critic, CriticReport, KnowledgeEntry, Route};
pub use draft::Draft;
use draft::Novelty;
pub use drawbridge_model::gate::{EngineName, Engines, FindingId, GateSettings, Suppression};
pub use engine::{Comparison, Engine, EngineFailure, EngineReport, EngineState, Hits};
pub use engine_paths::{check_paths_exist, with_full_paths};
pub use finding::{CodeFinding, CodeLocation, FindingIds, GateVerdict, Hit, Severity};
pub use lowered::LoweredRules;
pub use project::{IndexStore, Projects, changed_since};
pub use result_cache::{CacheKey, ResultCache};
pub use review::{Note, Review};
pub use source::{MAX_CODE_BYTES, SourceFile, as_text, name_in, project_of, why_not_code};
pub use tree::Language;
use tree::SyntaxTree;

/// The engines, the critic and the settings with which a change is reviewed.
#[derive(Clone)]
pub struct Gate {
    pub engines: Vec<Arc<dyn Engine>>,
    pub cache: Option<ResultCache>,
    pub suppressed: Arc<[FindingId]>,
    /// How long the engines may take over one review.
    pub budget: Duration,
    pub lowered: LoweredRules,
    /// The critic has a time limit of its own, which begins when the engines have finished.
    pub critic: Option<Critic>,
    pub projects: Arc<Projects>,
}

pub const BUDGET: Duration = Duration::from_secs(5);
/// The part of the budget that is reserved for an engine to end its processes and report.
const SHUTDOWN_MARGIN: Duration = Duration::from_millis(200);
/// The stack size of an engine's thread. The analysis across files is recursive, and its limits on
/// nesting keep it within this size.
const STACK_BYTES: usize = 32 * 1024 * 1024;
/// The most findings in one review whose callers are looked up.
const MAX_WITH_CALLERS: usize = 10;
const PARTLY_INDEXED: &str = "The project is too large to have been indexed yet, so code that calls \
    the changed code may have been missed.";

impl Gate {
    /// A gate with only the engines that are fast enough to run before a write.
    pub fn built_in(cache: Option<ResultCache>, suppressed: &[Suppression]) -> Self {
        let suppressed = suppressed.iter().map(|suppression| suppression.id).collect();
        let projects = Arc::default();
        Self {
            engines: built_in::all(&projects),
            cache,
            suppressed,
            budget: BUDGET,
            lowered: LoweredRules::default(),
            critic: None,
            projects,
        }
    }

    /// Sets the projects and resets the engines to the built-in ones, so call it before adding or
    /// removing engines.
    pub fn in_projects(self, projects: Projects) -> Self {
        let projects = Arc::new(projects);
        Self { engines: built_in::all(&projects), projects, ..self }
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

    /// Runs the engines in parallel, and then the critic. It waits for the engines no longer than
    /// the budget, whatever they do.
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
            std::thread::Builder::new().stack_size(STACK_BYTES).spawn(job).ok();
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
        self.add_callers(&drafts, &mut review, deadline);
        if self.projects.is_partial() {
            review.add_note(Note::new(".", PARTLY_INDEXED));
        }
        self.consult_critic(&drafts, &mut review);
        // Freeing a tree takes a tenth as long as building it, and nobody need wait for that.
        if drafts.iter().any(|draft| draft.after.language.is_some()) {
            std::thread::Builder::new().spawn(move || drop(drafts)).ok();
        }
        review.finished()
    }

    /// The calls of the function around a line of a draft, as far as they are found in time.
    fn callers_at(
        &self,
        drafts: &[Draft],
        place: (&SourceFile, usize),
        deadline: Instant,
    ) -> Vec<CodeLocation> {
        taint::ask(taint::callers_at, (&self.projects, drafts), place, deadline)
    }

    /// Whether the callers disprove a hit. A rule that sees one function must assume the worst of a
    /// value spliced into SQL or a command, but the callers may show that the value is always a
    /// constant or checked input.
    fn is_disproved(
        &self,
        drafts: &[Draft],
        source: &SourceFile,
        hit: &Hit,
        deadline: Instant,
    ) -> bool {
        let now = Instant::now();
        let halfway = now + deadline.saturating_duration_since(now) / 2;
        matches!(&*hit.rule_id, "code.sql" | "code.shell")
            && hit.verdict(EngineName::Rules) == GateVerdict::Block
            && self.engines.iter().any(|engine| engine.name() == EngineName::Taint)
            && taint::ask(
                taint::is_called_safely,
                (&self.projects, drafts),
                (source, hit.line),
                halfway,
            )
    }

    fn add_callers(&self, drafts: &[Draft], review: &mut Review, deadline: Instant) {
        let wants_callers = |finding: &&mut CodeFinding| {
            finding.verdict > GateVerdict::Allow
                && finding.callers.is_empty()
                && !matches!(finding.engine, EngineName::Secrets | EngineName::Syntax)
        };
        for finding in review.findings.iter_mut().filter(wants_callers).take(MAX_WITH_CALLERS) {
            if let Some(draft) = drafts.iter().find(|draft| draft.shown_name() == finding.file) {
                finding.callers = self.callers_at(drafts, (&draft.after, finding.line), deadline);
            }
        }
    }

    /// Runs one engine, and returns its findings that the change introduced or reworded.
    fn run(
        &self,
        engine: &dyn Engine,
        all_drafts: &[Draft],
        deadline: Instant,
    ) -> Result<Review, EngineFailure> {
        let drafts: Vec<_> = all_drafts.iter().filter(|draft| engine.takes(&draft.after)).collect();
        let Comparison { after: now, before } = (engine.compare(&drafts, deadline))
            .unwrap_or_else(|| self.examine_each_version(engine, &drafts, deadline))?;
        let mut earlier = before.into_iter();
        let mut review = Review::default();
        for (draft, mut hits) in drafts.into_iter().zip(now) {
            hits.sort_by_key(|hit| (hit.line, hit.column));
            let baseline = draft.before.as_ref().and_then(|_| earlier.next());
            let novelties = draft.novelties(engine.name(), &hits, baseline.as_deref(), deadline);
            let mut ids = FindingIds::new(engine.name(), &draft.after.name());
            for (hit, novelty) in draft.one_flow_per_line(hits, novelties) {
                let only_warns = novelty == Novelty::Reworded
                    || novelty == Novelty::New
                        && review.findings.len() < MAX_WITH_CALLERS
                        && self.is_disproved(all_drafts, &draft.after, &hit, deadline);
                let hit = if only_warns { hit.capped_at_warning() } else { hit };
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

    /// Examines the new and old versions separately. In the result, `before` is empty if it was not
    /// needed, or not found in time.
    fn examine_each_version(
        &self,
        engine: &dyn Engine,
        drafts: &[&Draft],
        deadline: Instant,
    ) -> Result<Comparison, EngineFailure> {
        let afters: Vec<_> = drafts.iter().map(|draft| &draft.after).collect();
        let after = self.examine(engine, &afters, deadline)?;
        // Examine all the old versions, since a change to one file can cause a fault in another.
        let befores: Vec<_> = drafts.iter().filter_map(|draft| draft.before.as_ref()).collect();
        let needs_baseline =
            drafts.iter().zip(&after).any(|(draft, hits)| draft.needs_baseline(hits));
        let before = needs_baseline.then(|| self.examine(engine, &befores, deadline).ok());
        Ok(Comparison { after, before: before.flatten().unwrap_or_default() })
    }

    /// Returns the engine's cached hits, or runs it.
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
