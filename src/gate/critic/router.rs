//! Decides, without a model, whether a change needs the critic, and which faults are likely.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use similar::ChangeTag;

use super::diff::{Line, without_white_space};
use super::knowledge::{self, Cue, KnowledgeEntry};
use crate::{CodeFinding, EngineName, GateVerdict};

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Route {
    #[default]
    Pass,
    /// The other engines' findings say all that is needed.
    Warn,
    Review,
}

/// What some hunks and their findings suggest.
pub(super) struct Assessment {
    pub route: Route,
    /// One score for each entry of the knowledge base.
    scores: Vec<usize>,
}

/// What counts towards an entry's score: a finding with its CWE, and each of its cues in a changed
/// line or in the lines around it.
const FINDING_SCORE: usize = 100;
const CHANGED_SCORE: usize = 10;
const NEARBY_SCORE: usize = 1;
const ENTRIES_SHOWN: usize = 3;
/// A longer line is taken to be generated or minified, and is not searched for cues.
const MAX_LINE_BYTES: usize = 1_000;
const SOURCE_EXTENSIONS: &str = "astro bash c cc cjs cpp cs cts dart ex exs go h hpp java js jsx kt \
    lua mjs mts php pl ps1 py pyw rb rs scala sh sql svelte swift tf ts tsx vue zsh";
const TEST_WORDS: &str = "test tests spec specs testdata fixtures conftest e2e";
const NOT_CODE_STARTS: &str = "//,/*,* ,# ,import ,from ,use ";

/// Whether the file is source code. Only source code is sent to the model, because settings and
/// data files may hold secrets that were not recognised.
pub(super) fn is_source(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    SOURCE_EXTENSIONS.split(' ').any(|known| extension.eq_ignore_ascii_case(known))
}

/// Whether the file holds tests or test data, judging by its name within its project.
pub(super) fn is_test(name: &str) -> bool {
    let mut words = name.split(['/', '.', '_', '-']);
    words.any(|word| TEST_WORDS.split(' ').any(|known| word.eq_ignore_ascii_case(known)))
}

impl Assessment {
    pub fn of<'a>(hunks: impl IntoIterator<Item = &'a [Line]>, findings: &[&CodeFinding]) -> Self {
        let hunks = Vec::from_iter(hunks);
        let lines = || hunks.iter().copied().flatten();
        let texts = |tag| -> HashSet<_> {
            lines()
                .filter(|line| line.tag == tag)
                .map(|line| without_white_space(&line.text))
                .collect()
        };
        let (added, removed) = (texts(ChangeTag::Insert), texts(ChangeTag::Delete));
        // A line that was only moved or indented has not changed.
        let is_changed = |line: &&Line| match line.tag {
            ChangeTag::Equal => false,
            ChangeTag::Insert => !removed.contains(&without_white_space(&line.text)),
            ChangeTag::Delete => !added.contains(&without_white_space(&line.text)),
        };
        let protections = |tag| {
            cues(lines().filter(|line| line.tag == tag))
                .filter(|cue| *cue == Cue::Protection)
                .count()
        };
        let mut needs_review = protections(ChangeTag::Delete) > protections(ChangeTag::Insert);
        let (mut changed, mut nearby) = (BTreeSet::new(), BTreeSet::new());
        for hunk in &hunks {
            let changed_here = BTreeSet::from_iter(cues(hunk.iter().filter(is_changed)));
            let here = BTreeSet::from_iter(cues(hunk.iter()));
            needs_review |= is_risky(&changed_here, &here);
            changed.extend(changed_here);
            nearby.extend(here);
        }

        let mut scores = vec![0; knowledge::entries().len()];
        for (cues, score) in [(changed, CHANGED_SCORE), (nearby, NEARBY_SCORE)] {
            operations(&cues).for_each(|entry| scores[entry] += score);
        }
        let mut route = if needs_review { Route::Review } else { Route::Pass };
        for finding in findings.iter().filter(|finding| finding.verdict > GateVerdict::Allow) {
            let entry = knowledge::entries().iter().position(|entry| {
                finding.cwe.as_ref().is_some_and(|cwe| *cwe == format!("CWE-{}", entry.cwe))
            });
            // A model cannot judge a secret that it is not shown.
            let is_security = finding.cwe.is_some() && finding.engine != EngineName::Secrets;
            entry
                .filter(|_| is_security)
                .into_iter()
                .for_each(|entry| scores[entry] += FINDING_SCORE);
            route = route.max(if is_security { Route::Review } else { Route::Warn });
        }
        Self { route, scores }
    }

    pub fn top_score(&self) -> usize {
        self.scores.iter().copied().max().unwrap_or_default()
    }

    pub fn likely_cwe(&self) -> Option<String> {
        let likeliest = self.entries().into_iter().next().filter(|_| self.top_score() > 0);
        likeliest.map(|entry| format!("CWE-{}", entry.cwe))
    }

    /// Returns the entries with the most relevant first. Among equals, the more common fault comes
    /// first.
    pub fn entries(&self) -> Vec<&'static KnowledgeEntry> {
        let mut ranked = Vec::from_iter(knowledge::entries().iter().zip(&self.scores));
        ranked.sort_by_key(|(_, score)| Reverse(**score));
        ranked.into_iter().take(ENTRIES_SHOWN).map(|(entry, _)| entry).collect()
    }
}

/// A hunk is risky if it changes an operation that can be misused, or brings input near one.
fn is_risky(changed: &BTreeSet<Cue>, nearby: &BTreeSet<Cue>) -> bool {
    operations(changed).next().is_some()
        || changed.contains(&Cue::Input) && operations(nearby).next().is_some()
}

/// The index of the knowledge base's entry for each cue that is an operation.
fn operations(cues: &BTreeSet<Cue>) -> impl Iterator<Item = usize> {
    cues.iter().filter_map(|cue| match cue {
        Cue::Operation { entry, .. } => Some(*entry),
        Cue::Input | Cue::Protection => None,
    })
}

fn cues<'a>(lines: impl Iterator<Item = &'a Line>) -> impl Iterator<Item = Cue> {
    let is_code = |text: &&str| {
        text.len() <= MAX_LINE_BYTES
            && !NOT_CODE_STARTS.split(',').any(|start| text.starts_with(start))
    };
    lines.map(|line| line.text.trim_start()).filter(is_code).flat_map(knowledge::cues_in)
}
