//! A file before and after a change, and which hits the change brought.

use std::collections::HashMap;
use std::ops::Range;
use std::path::Path;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use drawbridge_screen as screen;

use super::{CodeFinding, EngineName, FindingId, GateVerdict, Hit, Note, SourceFile, why_not_code};

pub struct Draft {
    pub after: SourceFile,
    /// Without one, everything in it is new.
    pub before: Option<SourceFile>,
    /// What its findings call it.
    shown_as: String,
    /// Lines of `after`, from 0.
    changed: OnceLock<Vec<Range<usize>>>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Age {
    Old,
    /// An old fault whose code the change has touched. It does not block.
    Reworded,
    New,
}

const MAX_REWORDED: usize = 100;
const MAX_COMPARED_BYTES: usize = 1_000;
/// Past it the comparison is coarser, and takes more lines for changed.
const DIFF_PATIENCE: Duration = Duration::from_millis(100);

impl Draft {
    pub fn new(project: &Path, path: &Path, before: String, after: String) -> Self {
        let after = SourceFile::new(project, path, after);
        let before = (!before.is_empty()).then(|| SourceFile::new(project, path, before));
        Self { shown_as: after.name(), after, before, changed: OnceLock::new() }
    }

    pub fn shown_as(self, name: &str) -> Self {
        Self { shown_as: name.to_owned(), ..self }
    }

    pub(super) fn share_tree(&mut self) {
        self.after.kept_tree = Some(Default::default());
        if let Some(before) = self.before.as_mut().filter(|it| it.language.is_some()) {
            before.kept_tree = self.after.kept_tree.clone();
        }
    }

    pub(super) fn note(&self) -> Option<Note> {
        let SourceFile { text, path, .. } = &self.after;
        let note = why_not_code(text, text.len()).filter(|_| super::Language::of(path).is_some());
        note.map(|note| Note::new(&self.shown_as, note))
    }

    pub(super) fn needs_baseline(&self, hits: &[Hit]) -> bool {
        self.before.is_some() && !hits.is_empty()
    }

    /// For each hit. If the engine gave no `baseline` in time, only the changed lines count.
    pub(super) fn ages(
        &self,
        engine: EngineName,
        hits: &[Hit],
        baseline: Option<&[Hit]>,
        deadline: Instant,
    ) -> Vec<Age> {
        let Some(before) = self.before.as_ref().filter(|_| !hits.is_empty()) else {
            return vec![Age::New; hits.len()];
        };
        let blocking = |hits: &[Hit]| {
            hits.iter().filter(|hit| hit.verdict(EngineName::Syntax) == GateVerdict::Block).count()
        };
        // In a broken file any edit moves the parser's errors, and mending it uncovers old faults.
        let errors_before = match engine {
            EngineName::Secrets => 0,
            EngineName::Syntax => baseline.map_or(0, blocking),
            _ => before.marks(deadline).map_or(0, |marks| blocking(&marks.syntax_errors)),
        };
        let may_be_elsewhere = baseline.is_some() && errors_before == 0;
        let is_no_worse = engine == EngineName::Syntax && errors_before >= blocking(hits).max(1);

        let mut old = HashMap::<_, Vec<_>>::new();
        for hit in baseline.unwrap_or_default() {
            old.entry((&hit.rule_id, hit.anchor, hit.verdict(engine))).or_default().push(hit);
        }
        let mut ages = vec![Age::Old; hits.len()];
        // Of two alike, the one on an unchanged line is the old one.
        for is_changed in [false, true] {
            let now = hits.iter().zip(&mut ages);
            for (hit, age) in now.filter(|(hit, _)| self.has_changed(hit.line) == is_changed) {
                let same = old.get_mut(&(&hit.rule_id, hit.anchor, hit.verdict(engine)));
                if same.and_then(Vec::pop).is_none() && (is_changed || may_be_elsewhere) {
                    *age = if is_no_worse { Age::Reworded } else { Age::New };
                }
            }
        }
        // One key in the place of another is a new key.
        let mut gone = Vec::from_iter(old.into_values().flatten());
        if engine == EngineName::Secrets || gone.len() > MAX_REWORDED {
            return ages;
        }
        gone.sort_by_key(|hit| (hit.line, hit.column));
        for (hit, age) in hits.iter().zip(&mut ages).filter(|(_, age)| **age == Age::New) {
            let was = gone.iter().position(|old| {
                (&old.message, old.verdict(engine)) == (&hit.message, hit.verdict(engine))
                    && are_alike(before.line(old.line), self.after.line(hit.line))
            });
            if was.map(|at| gone.remove(at)).is_some() {
                *age = Age::Reworded;
            }
        }
        ages
    }

    pub(super) fn finding(&self, engine: EngineName, id: FindingId, hit: Hit) -> CodeFinding {
        let evidence = match engine {
            EngineName::Secrets => screen::REMOVED.into(),
            _ => self.after.evidence(hit.line, hit.column).into(),
        };
        CodeFinding::new((engine, id), screen::without_secrets(&self.shown_as), evidence, hit)
    }

    fn has_changed(&self, line: usize) -> bool {
        let changed = self.changed.get_or_init(|| {
            let before = self.before.as_ref().map_or("", |before| &before.text);
            let [old, new] =
                [before, &self.after.text].map(|text| Vec::from_iter(text.split('\n')));
            let deadline = Some(Instant::now() + DIFF_PATIENCE);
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

/// At least half of the old line still stands at the ends of the new one.
fn are_alike(old: &str, new: &str) -> bool {
    if old.len().max(new.len()) > MAX_COMPARED_BYTES {
        return false;
    }
    let (old, new) = (old.trim().bytes(), new.trim().bytes());
    let start = old.clone().zip(new.clone()).take_while(|(a, b)| a == b).count();
    let end = old.clone().rev().zip(new.rev()).take_while(|(a, b)| a == b).count();
    2 * (start + end) >= old.len()
}
