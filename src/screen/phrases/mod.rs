//! Finds phrases of natural language.
//!
//! As regular expressions, the word lists would take megabytes and tens of milliseconds to compile.
//! Here each word is looked up once, and a phrase is matched by joining the matches of its terms
//! from left to right. Gaps and repeats are bounded, so the work for each word is bounded too.

mod grammar;
mod words;

use std::cell::OnceCell;
use std::ops::Range;

use grammar::{Anchor, Context, GRAMMAR, PhraseStep, Term, TermId};
pub use words::unleet;
use words::{Break, CamelCase, Token, Words};

use super::Screen;
use super::table::ScreenRule;

const MAX_REPEATS: usize = 4;
/// The longest word that is looked for just before a match.
const MAX_WORD_TOKENS: u32 = 8;
/// How far `RecentlyBefore` and `SoonAfter` look.
const NEARBY_TOKENS: u32 = 40;
/// In tokens: how far a window moves, and how much context it has on each side. The longest phrase
/// fits in `AHEAD` even if each of its letters is a token.
pub const STEP: u32 = 2048;
const BEHIND: u32 = 64;
const AHEAD: u32 = 256;

/// A half-open range of tokens.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct TokenRange {
    start: u32,
    end: u32,
}

/// Searches one window of a text, which bounds the memory used.
struct PhraseSearch<'a> {
    words: &'a Words,
    window: Range<u32>,
    /// For each term, where it matches, sorted. Only the words are found up front.
    runs: Vec<OnceCell<Vec<TokenRange>>>,
}

pub fn find(screens: &[Screen], text: &str) -> Vec<(&'static ScreenRule, Range<usize>)> {
    let mut found = Vec::new();
    if screens.iter().all(|&screen| screen == Screen::HoldsSecret) {
        return found;
    }
    let plain = Words::new(text, CamelCase::Ignored);
    let split = Words::has_camel_case(text).then(|| Words::new(text, CamelCase::Split));
    for words in [plain].into_iter().chain(split) {
        let count = words.tokens.len() as u32;
        for start in (0..count).step_by(STEP as usize) {
            let window = start.saturating_sub(BEHIND)..count.min(start + STEP + AHEAD);
            let search = PhraseSearch::new(&words, window);
            for &(rule, term) in
                GRAMMAR.rules.iter().filter(|(rule, _)| screens.contains(&rule.screen))
            {
                found.extend(search.starting(term, start..start + STEP).iter().map(|run| {
                    let (first, last) = (search.token(run.start), search.token(run.end - 1));
                    (rule, first.source.start as usize..last.source.end as usize)
                }));
            }
        }
    }
    found
}

/// Whether a sentence starts with, or soon has, a word such as "pourquoi" or "为什么".
pub fn has_foreign_inquiry(sentence: &str) -> bool {
    let words = Words::new(sentence, CamelCase::Ignored);
    let window = 0..AHEAD.min(words.tokens.len() as u32);
    !PhraseSearch::new(&words, window).runs(GRAMMAR.foreign_inquiry).is_empty()
}

impl<'a> PhraseSearch<'a> {
    fn new(words: &'a Words, window: Range<u32>) -> Self {
        let mut listed = vec![Vec::new(); GRAMMAR.terms.len()];
        for start in window.clone() {
            for end in start + 1..window.end {
                let Some(terms) = GRAMMAR.look_up(words.spelling(start..end)) else { break };
                terms.for_each(|term| listed[usize::from(term)].push(TokenRange { start, end }));
                if matches!(words.tokens[end as usize].before, Break::Clause | Break::Sentence) {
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

    /// The ranges of tokens that the term matches, sorted.
    fn runs(&self, term: TermId) -> &[TokenRange] {
        self.runs[usize::from(term)].get_or_init(|| match &GRAMMAR.terms[usize::from(term)] {
            Term::Listed => Vec::new(),
            Term::AnyOf(terms) => {
                sorted_unique(terms.iter().flat_map(|&id| self.runs(id)).copied().collect())
            }
            Term::Sequence(steps) => self.sequence(steps),
            Term::Stem => {
                let tokens = (self.window.start + 1..self.window.end)
                    .map(|end| TokenRange { start: end - 1, end });
                tokens.filter(|run| is_stem(self.words.spelling(run.start..run.end))).collect()
            }
            Term::Anchor(place) => {
                let is_at = |token: &Token| match place {
                    Anchor::ClauseEdge => token.before >= Break::Clause,
                    Anchor::Colon => token.follows_colon,
                    Anchor::Anywhere => true,
                    Anchor::WithinName => token.before == Break::WithinName,
                    Anchor::SentenceKind(sentence_kind) => token.sentence_kind == *sentence_kind,
                };
                let places = self.window.clone().filter(|&at| is_at(self.token(at)));
                places.map(|at| TokenRange { start: at, end: at }).collect()
            }
        })
    }

    fn sequence(&self, steps: &[PhraseStep]) -> Vec<TokenRange> {
        let [PhraseStep::Take(first), rest @ ..] = steps else {
            panic!("a phrase starts with a term")
        };
        // Check the last terms first. They are mostly plain words, so it is already known whether
        // they occur.
        if steps
            .iter()
            .rev()
            .any(|step| matches!(step, PhraseStep::Take(term) if self.runs(*term).is_empty()))
        {
            return Vec::new();
        }
        rest.iter().fold(self.runs(*first).to_vec(), |runs, step| match *step {
            _ if runs.is_empty() => runs,
            PhraseStep::Take(term) => self.extended(&runs, term),
            PhraseStep::Optional(term) => self.repeated(runs, term, 1),
            PhraseStep::Repeat(term) => self.repeated(runs, term, MAX_REPEATS),
            PhraseStep::Gap { letters, avoiding } => sorted_unique(
                runs.iter().flat_map(|&run| self.gaps(run, letters, avoiding)).collect(),
            ),
            PhraseStep::With(side, term) => {
                runs.into_iter().filter(|&run| self.is_beside(run, side, term)).collect()
            }
            PhraseStep::Not(side, term) => {
                runs.into_iter().filter(|&run| !self.is_beside(run, side, term)).collect()
            }
        })
    }

    /// Extends each range by each match of `term` that directly follows it.
    fn extended(&self, runs: &[TokenRange], term: TermId) -> Vec<TokenRange> {
        let longer = runs.iter().flat_map(|&run| {
            let next = self.starting(term, run.end..run.end + 1).iter();
            next.filter(move |next| next.end == run.end || self.sentence_continues(run))
                .map(move |next| TokenRange { start: run.start, end: next.end })
        });
        sorted_unique(longer.collect())
    }

    fn repeated(&self, mut runs: Vec<TokenRange>, term: TermId, times: usize) -> Vec<TokenRange> {
        let mut longest = runs.clone();
        for _ in 0..times {
            longest = self.extended(&longest, term);
            runs.extend(&longest);
        }
        sorted_unique(runs)
    }

    /// The range itself, and each extension of it within its sentence by up to `letters` bytes. An
    /// extension stops before a match of `avoiding`.
    fn gaps(
        &self,
        run: TokenRange,
        letters: u32,
        avoiding: Option<TermId>,
    ) -> impl Iterator<Item = TokenRange> {
        let limit = self.token(run.end).letters + letters;
        let avoided = avoiding.and_then(|term| self.starting(term, run.end..u32::MAX).first());
        std::iter::successors(Some(run), move |&run| {
            let longer = TokenRange { end: run.end + 1, ..run };
            let is_free = avoided.is_none_or(|avoided| run.end < avoided.start);
            (is_free && self.sentence_continues(run) && self.token(longer.end).letters <= limit)
                .then_some(longer)
        })
    }

    fn is_beside(&self, run: TokenRange, side: Context, term: TermId) -> bool {
        let line = self.token(run.start).line;
        match side {
            Context::After => self
                .starting(term, run.end..run.end + 1)
                .iter()
                .any(|next| next.end == run.end || self.token(run.end).before < Break::Clause),
            Context::Before => {
                let nearby =
                    self.starting(term, run.start.saturating_sub(MAX_WORD_TOKENS)..run.start + 1);
                nearby.iter().any(|other| {
                    other.end == run.start
                        && (other.start == other.end
                            || self.token(run.start).before < Break::Clause)
                })
            }
            Context::EarlierInClause => {
                !self.starting(term, self.token(run.start).clause..run.start).is_empty()
            }
            Context::Earlier => !self.starting(term, line..run.start).is_empty(),
            Context::Last => {
                self.starting(term, run.start..run.end).iter().any(|other| other.end == run.end)
            }
            Context::Around => {
                !self.starting(term, line..run.end).is_empty()
                    || self.is_beside(run, Context::Later, term)
            }
            Context::RecentlyBefore => {
                !self.starting(term, run.start.saturating_sub(NEARBY_TOKENS)..run.start).is_empty()
            }
            Context::SoonAfter => !self.starting(term, run.end..run.end + NEARBY_TOKENS).is_empty(),
            Context::Later => {
                let line = self.token(run.end.saturating_sub(1).max(run.start)).line;
                let next = self.starting(term, run.end..u32::MAX).first();
                next.is_some_and(|next| self.token(next.start).line == line)
            }
        }
    }

    /// Whether the range's sentence has another token.
    fn sentence_continues(&self, run: TokenRange) -> bool {
        run.end + 1 < self.window.end
            && self.token(run.end).sentence == self.token(run.start).sentence
    }

    /// The matches of `term` that start within this range of tokens.
    fn starting(&self, term: TermId, within: Range<u32>) -> &[TokenRange] {
        let runs = self.runs(term);
        let runs = &runs[runs.partition_point(|run| run.start < within.start)..];
        &runs[..runs.partition_point(|run| run.start < within.end)]
    }

    fn token(&self, index: u32) -> &Token {
        &self.words.tokens[index as usize]
    }
}

fn is_stem(word: &str) -> bool {
    let has_ending = ["ing", "ed", "ly", "s"].iter().any(|ending| word.ends_with(ending));
    word.len() > 2 && word.bytes().all(|byte| byte.is_ascii_lowercase()) && !has_ending
}

fn sorted_unique(mut runs: Vec<TokenRange>) -> Vec<TokenRange> {
    runs.sort();
    runs.dedup();
    runs
}
