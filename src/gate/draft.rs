//! A file before and after a change, and which hits the change introduced.

use std::collections::HashMap;
use std::ops::Range;
use std::path::Path;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use drawbridge_screen as screen;

use super::{CodeFinding, EngineName, FindingId, GateVerdict, Hit, Note, SourceFile, why_not_code};

/// One file of a change, before and after it.
pub struct Draft {
    pub after: SourceFile,
    /// If this is `None`, the file is new and so is every hit in it.
    pub before: Option<SourceFile>,
    /// The file's name in findings.
    shown_as: String,
    /// The changed lines of `after`, counted from 0.
    changed: OnceLock<Vec<Range<usize>>>,
}

/// Whether a hit was there before the change.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Novelty {
    Old,
    /// An old fault whose code the change has touched. It does not block.
    Reworded,
    New,
}

/// If more old hits than this have disappeared, none is matched to a reworded one.
const MAX_REWORDED: usize = 100;
const MAX_COMPARED_BYTES: usize = 1_000;
/// The time limit of a diff. Past it, the diff is coarser and treats more lines as changed.
pub(super) const DIFF_TIMEOUT: Duration = Duration::from_millis(100);

impl Draft {
    pub fn new(project: &Path, path: &Path, before: String, after: String) -> Self {
        let after = SourceFile::new(project, path, after);
        let before = (!before.is_empty()).then(|| SourceFile::new(project, path, before));
        Self { shown_as: after.name(), after, before, changed: OnceLock::new() }
    }

    pub fn shown_as(self, name: &str) -> Self {
        Self { shown_as: name.to_owned(), ..self }
    }

    pub(super) fn shown_name(&self) -> String {
        screen::without_secrets(&self.shown_as)
    }

    /// Lets the two versions share a syntax tree, so that the second is parsed incrementally.
    pub(super) fn share_tree(&mut self) {
        self.after.shared_tree = Some(Default::default());
        if let Some(before) = self.before.as_mut().filter(|before| before.language.is_some()) {
            before.shared_tree = self.after.shared_tree.clone();
        }
    }

    /// A note for a source file that cannot be checked as code, because it is binary or too large.
    pub(super) fn note(&self) -> Option<Note> {
        let SourceFile { text, path, .. } = &self.after;
        let note = why_not_code(text, text.len()).filter(|_| super::Language::of(path).is_some());
        note.map(|note| Note::new(&self.shown_as, &note))
    }

    /// Whether the old version's hits (the baseline) are needed to tell which of `hits` are new.
    pub(super) fn needs_baseline(&self, hits: &[Hit]) -> bool {
        self.before.is_some() && !hits.is_empty()
    }

    /// Decides for each hit whether the change introduced it. If the engine gave no `baseline` in
    /// time, only hits on changed lines count as new.
    pub(super) fn novelties(
        &self,
        engine: EngineName,
        hits: &[Hit],
        baseline: Option<&[Hit]>,
        deadline: Instant,
    ) -> Vec<Novelty> {
        let Some(before) = self.before.as_ref().filter(|_| !hits.is_empty()) else {
            return vec![Novelty::New; hits.len()];
        };
        let blocking = |hits: &[Hit]| {
            hits.iter().filter(|hit| hit.verdict(EngineName::Syntax) == GateVerdict::Block).count()
        };
        // In a file with syntax errors, any edit moves those errors, and fixing them uncovers old
        // faults.
        let errors_before = match engine {
            EngineName::Secrets => 0,
            EngineName::Syntax => baseline.map_or(0, blocking),
            _ => {
                before.tree_hits(deadline).map_or(0, |tree_hits| blocking(&tree_hits.syntax_errors))
            }
        };
        let may_be_elsewhere = baseline.is_some() && errors_before == 0;
        let is_no_worse = engine == EngineName::Syntax && errors_before >= blocking(hits).max(1);

        let mut old = HashMap::<_, Vec<_>>::new();
        for hit in baseline.unwrap_or_default() {
            old.entry((&hit.rule_id, hit.anchor, hit.verdict(engine))).or_default().push(hit);
        }
        let mut novelties = vec![Novelty::Old; hits.len()];
        // Of two identical hits, the one on an unchanged line is the old one.
        for is_changed in [false, true] {
            let now = hits.iter().zip(&mut novelties);
            for (hit, novelty) in now.filter(|(hit, _)| self.has_changed(hit.line) == is_changed) {
                let same = old.get_mut(&(&hit.rule_id, hit.anchor, hit.verdict(engine)));
                if same.and_then(Vec::pop).is_none() && (is_changed || may_be_elsewhere) {
                    *novelty = if is_no_worse { Novelty::Reworded } else { Novelty::New };
                }
            }
        }
        // A secret that replaces another is a new secret, not a reworded one.
        let mut gone = Vec::from_iter(old.into_values().flatten());
        if engine == EngineName::Secrets || gone.len() > MAX_REWORDED {
            return novelties;
        }
        gone.sort_by_key(|hit| (hit.line, hit.column));
        for (hit, novelty) in
            hits.iter().zip(&mut novelties).filter(|(_, novelty)| **novelty == Novelty::New)
        {
            let old_index = gone.iter().position(|old| {
                (&old.message, old.verdict(engine)) == (&hit.message, hit.verdict(engine))
                    && are_alike(before.line(old.line), self.after.line(hit.line))
            });
            if old_index.map(|at| gone.remove(at)).is_some() {
                *novelty = Novelty::Reworded;
            }
        }
        novelties
    }

    /// Keeps one hit for each rule among the flows through a line, preferring one that the change
    /// introduced. It gets its id from that line, so that one suppression covers them all.
    pub(super) fn one_flow_per_line(
        &self,
        hits: Vec<Hit>,
        novelties: Vec<Novelty>,
    ) -> Vec<(Hit, Novelty)> {
        let mut kept = Vec::<(Hit, Novelty)>::new();
        for (mut hit, novelty) in hits.into_iter().zip(novelties) {
            let is_flow = !hit.flow.is_empty();
            if is_flow {
                hit.anchor = Hit::anchor_of(self.after.line(hit.line));
            }
            let mut on_line =
                kept.iter_mut().rev().take_while(|(other, _)| is_flow && other.line == hit.line);
            match on_line.find(|(other, _)| other.rule_id == hit.rule_id) {
                Some(other) if other.1 < novelty => *other = (hit, novelty),
                Some(_) => {}
                None => kept.push((hit, novelty)),
            }
        }
        kept
    }

    pub(super) fn finding(&self, engine: EngineName, id: FindingId, hit: Hit) -> CodeFinding {
        let evidence = match engine {
            EngineName::Secrets => screen::REMOVED.into(),
            _ => self.after.evidence(hit.line, hit.column).into(),
        };
        CodeFinding::new((engine, id), self.shown_name(), evidence, hit)
    }

    fn has_changed(&self, line: usize) -> bool {
        let changed = self.changed.get_or_init(|| {
            let before = self.before.as_ref().map_or("", |before| &before.text);
            let [old, new] =
                [before, &self.after.text].map(|text| Vec::from_iter(text.split('\n')));
            let deadline = Some(Instant::now() + DIFF_TIMEOUT);
            let diff =
                similar::capture_diff_slices_deadline(Default::default(), &old, &new, deadline);
            let changes = diff.iter().filter(|op| op.tag() != similar::DiffTag::Equal);
            changes.map(|op| op.new_range()).collect()
        });
        let line = line.saturating_sub(1);
        let next = changed.get(changed.partition_point(|lines| lines.end <= line));
        next.is_some_and(|lines| lines.contains(&line))
    }
}

/// Whether at least half of the old line survives at the start and end of the new one.
fn are_alike(old: &str, new: &str) -> bool {
    if old.len().max(new.len()) > MAX_COMPARED_BYTES {
        return false;
    }
    let (old, new) = (old.trim().bytes(), new.trim().bytes());
    let start = old.clone().zip(new.clone()).take_while(|(a, b)| a == b).count();
    let end = old.clone().rev().zip(new.rev()).take_while(|(a, b)| a == b).count();
    2 * (start + end) >= old.len()
}
