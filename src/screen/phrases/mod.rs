//! Finds phrases of natural language.
//!
//! As regular expressions, the word lists would cost megabytes and tens of milliseconds to compile.
//! Here each word is looked up once, and a phrase joins the places of its terms from left to right.
//! Gaps and repeats are bounded, so the work for each word is too.

mod grammar;
mod words;

use std::cell::OnceCell;
use std::ops::Range;

use grammar::{GRAMMAR, Place, Side, Step, Term, TermId};
use words::{Break, Humps, Piece, Words};

use super::Screen;
use super::table::ScreenRule;

const MAX_REPEATS: usize = 4;
/// In pieces: the longest word that is looked for just before a run, and how far is lately or soon.
const MAX_WORD: u32 = 8;
const NEARBY: u32 = 40;
/// In pieces: how far a window moves, and what it has of the text on both sides. The longest phrase
/// fits ahead even when each of its letters is a piece.
pub const STEP: u32 = 2048;
const BEHIND: u32 = 64;
const AHEAD: u32 = 256;

/// From one piece up to, and without, another.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Run {
    start: u32,
    end: u32,
}

/// Looks at one window of a text, which bounds its memory.
struct Search<'a> {
    words: &'a Words,
    window: Range<u32>,
    /// For each term, where it matches, sorted. Only the words are found up front.
    runs: Vec<OnceCell<Vec<Run>>>,
}

pub fn find(screens: &[Screen], text: &str) -> Vec<(&'static ScreenRule, Range<usize>)> {
    let mut found = Vec::new();
    if screens.iter().all(|&screen| screen == Screen::HoldsSecret) {
        return found;
    }
    let plain = Words::new(text, Humps::Ignored);
    let split = Words::has_humps(text).then(|| Words::new(text, Humps::Split));
    for words in [plain].into_iter().chain(split) {
        let count = words.pieces.len() as u32;
        for start in (0..count).step_by(STEP as usize) {
            let window = start.saturating_sub(BEHIND)..count.min(start + STEP + AHEAD);
            let search = Search::new(&words, window);
            for &(rule, term) in GRAMMAR.rules.iter().filter(|(it, _)| screens.contains(&it.screen))
            {
                found.extend(search.starting(term, start..start + STEP).iter().map(|run| {
                    let (first, last) = (search.piece(run.start), search.piece(run.end - 1));
                    (rule, first.source.start as usize..last.source.end as usize)
                }));
            }
        }
    }
    found
}

impl<'a> Search<'a> {
    fn new(words: &'a Words, window: Range<u32>) -> Self {
        let mut listed = vec![Vec::new(); GRAMMAR.terms.len()];
        for start in window.clone() {
            for end in start + 1..window.end {
                let Some(terms) = GRAMMAR.look_up(words.spelling(start..end)) else { break };
                terms.for_each(|term| listed[usize::from(term)].push(Run { start, end }));
                if matches!(words.pieces[end as usize].before, Break::Clause | Break::Sentence) {
                    break;
                }
            }
        }
        let runs = listed.into_iter().zip(&GRAMMAR.terms).map(|(runs, term)| match term {
            Term::Listed => OnceCell::from(runs),
            _ => OnceCell::new(),
        });
        Self { words, window, runs: runs.collect() }
    }

    fn runs(&self, term: TermId) -> &[Run] {
        self.runs[usize::from(term)].get_or_init(|| match &GRAMMAR.terms[usize::from(term)] {
            Term::Listed => Vec::new(),
            Term::AnyOf(terms) => {
                tidy(terms.iter().flat_map(|&it| self.runs(it)).copied().collect())
            }
            Term::Sequence(steps) => self.sequence(steps),
            Term::Stem => {
                let pieces =
                    (self.window.start + 1..self.window.end).map(|end| Run { start: end - 1, end });
                pieces.filter(|run| is_stem(self.words.spelling(run.start..run.end))).collect()
            }
            Term::Place(place) => {
                let is_at = |piece: &Piece| match place {
                    Place::ClauseEdge => piece.before >= Break::Clause,
                    Place::Anywhere => true,
                    Place::Joint => piece.before == Break::Joint,
                    Place::Mood(mood) => piece.mood == *mood,
                };
                let places = self.window.clone().filter(|&at| is_at(self.piece(at)));
                places.map(|at| Run { start: at, end: at }).collect()
            }
        })
    }

    fn sequence(&self, steps: &[Step]) -> Vec<Run> {
        let [Step::Take(first), rest @ ..] = steps else { panic!("a phrase starts with a term") };
        // The last terms are mostly plain words, whose absence is known already.
        if steps
            .iter()
            .rev()
            .any(|step| matches!(step, Step::Take(term) if self.runs(*term).is_empty()))
        {
            return Vec::new();
        }
        rest.iter().fold(self.runs(*first).to_vec(), |runs, step| match *step {
            _ if runs.is_empty() => runs,
            Step::Take(term) => self.extended(&runs, term),
            Step::Optional(term) => self.repeated(runs, term, 1),
            Step::Repeat(term) => self.repeated(runs, term, MAX_REPEATS),
            Step::Gap { letters, avoiding } => {
                tidy(runs.iter().flat_map(|&run| self.gaps(run, letters, avoiding)).collect())
            }
            Step::With(side, term) => {
                runs.into_iter().filter(|&run| self.is_beside(run, side, term)).collect()
            }
            Step::Not(side, term) => {
                runs.into_iter().filter(|&run| !self.is_beside(run, side, term)).collect()
            }
        })
    }

    fn extended(&self, runs: &[Run], term: TermId) -> Vec<Run> {
        let longer = runs.iter().flat_map(|&run| {
            let next = self.starting(term, run.end..run.end + 1).iter();
            next.filter(move |next| next.end == run.end || self.goes_on(run))
                .map(move |next| Run { start: run.start, end: next.end })
        });
        tidy(longer.collect())
    }

    fn repeated(&self, mut runs: Vec<Run>, term: TermId, times: usize) -> Vec<Run> {
        let mut longest = runs.clone();
        for _ in 0..times {
            longest = self.extended(&longest, term);
            runs.extend(&longest);
        }
        tidy(runs)
    }

    fn gaps(&self, run: Run, letters: u32, avoiding: Option<TermId>) -> impl Iterator<Item = Run> {
        let limit = self.piece(run.end).letters + letters;
        let avoided = avoiding.and_then(|term| self.starting(term, run.end..u32::MAX).first());
        std::iter::successors(Some(run), move |&run| {
            let longer = Run { end: run.end + 1, ..run };
            let is_free = avoided.is_none_or(|avoided| run.end < avoided.start);
            (is_free && self.goes_on(run) && self.piece(longer.end).letters <= limit)
                .then_some(longer)
        })
    }

    fn is_beside(&self, run: Run, side: Side, term: TermId) -> bool {
        let line = self.piece(run.start).line;
        match side {
            Side::After => self
                .starting(term, run.end..run.end + 1)
                .iter()
                .any(|next| next.end == run.end || self.piece(run.end).before < Break::Clause),
            Side::Before => {
                let nearby = self.starting(term, run.start.saturating_sub(MAX_WORD)..run.start + 1);
                nearby.iter().any(|it| {
                    it.end == run.start
                        && (it.start == it.end || self.piece(run.start).before < Break::Clause)
                })
            }
            Side::EarlierInClause => {
                !self.starting(term, self.piece(run.start).clause..run.start).is_empty()
            }
            Side::Earlier => !self.starting(term, line..run.start).is_empty(),
            Side::Last => {
                self.starting(term, run.start..run.end).iter().any(|it| it.end == run.end)
            }
            Side::Around => {
                !self.starting(term, line..run.end).is_empty()
                    || self.is_beside(run, Side::Later, term)
            }
            Side::Lately => {
                !self.starting(term, run.start.saturating_sub(NEARBY)..run.start).is_empty()
            }
            Side::Soon => !self.starting(term, run.end..run.end + NEARBY).is_empty(),
            Side::Later => {
                let line = self.piece(run.end.saturating_sub(1).max(run.start)).line;
                let next = self.starting(term, run.end..u32::MAX).first();
                next.is_some_and(|next| self.piece(next.start).line == line)
            }
        }
    }

    /// Whether the run's sentence has another piece.
    fn goes_on(&self, run: Run) -> bool {
        run.end + 1 < self.window.end
            && self.piece(run.end).sentence == self.piece(run.start).sentence
    }

    fn starting(&self, term: TermId, within: Range<u32>) -> &[Run] {
        let runs = self.runs(term);
        let runs = &runs[runs.partition_point(|run| run.start < within.start)..];
        &runs[..runs.partition_point(|run| run.start < within.end)]
    }

    fn piece(&self, index: u32) -> &Piece {
        &self.words.pieces[index as usize]
    }
}

fn is_stem(word: &str) -> bool {
    let has_ending = ["ing", "ed", "ly", "s"].iter().any(|ending| word.ends_with(ending));
    word.len() > 2 && word.bytes().all(|byte| byte.is_ascii_lowercase()) && !has_ending
}

fn tidy(mut runs: Vec<Run>) -> Vec<Run> {
    runs.sort();
    runs.dedup();
    runs
}
