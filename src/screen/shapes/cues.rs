//! Finds every rule's cues in one pass. A cue is a literal, such as `ghp_`, at which a rule's
//! pattern is tried.

use std::ops::Range;

use aho_corasick::Anchored;
use aho_corasick::automaton::Automaton;
use aho_corasick::dfa::DFA;
use aho_corasick::nfa::contiguous::NFA;
use aho_corasick::nfa::noncontiguous;

use crate::table::ScreenRule;
use crate::{Screen, table};

pub const MAX_CUE_BYTES: usize = 32;
/// How many parts of the text are searched in step. Each step of an automaton depends on the
/// previous one, so a core can only overlap the work on separate parts.
const LANES: usize = 4;
const MAX_SHORT_BYTES: usize = 512;
/// The cues for secrets, in lower case, with a NUL between them.
const SECRET_CUES: &str = include_str!(concat!(env!("OUT_DIR"), "/secret_cues.txt"));

pub struct CueMatcher<A> {
    automaton: A,
    /// For each pattern of the automaton, its rule and its cue.
    owners: Vec<(&'static ScreenRule, &'static str)>,
}

/// One occurrence of a cue, matched case-insensitively.
pub struct Cue {
    pub rule: &'static ScreenRule,
    pub spelling: &'static str,
    pub range: Range<usize>,
}

/// Whether the text is short and has no cue for a secret. Always false for the other screens. This
/// lets a short-lived process, such as the guard's hook, avoid reading the rules and building an
/// automaton.
pub fn is_short_and_free_of(screen: Screen, text: &[u8]) -> bool {
    screen == Screen::HoldsSecret && text.len() <= MAX_SHORT_BYTES && {
        let text = String::from_utf8_lossy(text).to_ascii_lowercase();
        !SECRET_CUES.split('\0').any(|cue| text.contains(cue))
    }
}

impl CueMatcher<NFA> {
    /// The smaller automaton, used for messages because a node keeps it in memory.
    pub fn small(screen: Screen) -> Self {
        Self::new(screen, |trie| NFA::builder().build_from_noncontiguous(trie).ok())
    }
}

impl CueMatcher<DFA> {
    pub fn fast(screen: Screen) -> Self {
        Self::new(screen, |trie| DFA::builder().build_from_noncontiguous(trie).ok())
    }
}

impl<A: Automaton> CueMatcher<A> {
    fn new(screen: Screen, build: impl Fn(&noncontiguous::NFA) -> Option<A>) -> Self {
        let rules = table::rules().iter().filter(|rule| rule.screen == screen);
        let owners: Vec<_> =
            rules.flat_map(|rule| rule.cues.iter().map(move |cue| (rule, cue.as_str()))).collect();
        let mut builder = noncontiguous::NFA::builder();
        builder.ascii_case_insensitive(true).prefilter(false);
        let trie = builder.build(owners.iter().map(|(_, cue)| cue)).ok();
        Self { automaton: trie.as_ref().and_then(build).expect("the cues are few"), owners }
    }

    /// Returns the cues whose last byte is in `fresh`, ordered by where they end.
    pub fn find(&self, text: &[u8], fresh: Range<usize>) -> impl Iterator<Item = Cue> {
        let automaton = &self.automaton;
        let step = |state, byte: &u8| automaton.next_state(Anchored::No, state, *byte);
        let start = automaton.start_state(Anchored::No).expect("it was built unanchored");
        let length = fresh.len() / LANES;
        let firsts: [_; LANES] = std::array::from_fn(|lane| fresh.start + lane * length);
        let lanes = firsts.map(|first| &text[first..][..length]);
        let mut states = firsts
            .map(|first| text[first.saturating_sub(MAX_CUE_BYTES)..first].iter().fold(start, step));
        let (mut ends, mut offset) = (Vec::new(), 0);
        while offset < length {
            // This loop calls nothing, so that all of its states stay in registers.
            let mut may_match = false;
            while offset < length && !may_match {
                for lane in 0..LANES {
                    states[lane] = step(states[lane], &lanes[lane][offset]);
                    may_match |= automaton.is_special(states[lane]);
                }
                offset += 1;
            }
            let stops = firsts.map(|first| first + offset).into_iter().zip(states);
            ends.extend(stops.filter(|(_, state)| automaton.is_match(*state)));
        }
        let mut state = states[LANES - 1];
        for (at, byte) in text[..fresh.end].iter().enumerate().skip(fresh.start + LANES * length) {
            state = step(state, byte);
            ends.extend(automaton.is_match(state).then_some((at + 1, state)));
        }
        ends.sort_unstable();
        ends.into_iter().flat_map(move |(end, state)| {
            (0..automaton.match_len(state)).map(move |index| {
                let (rule, spelling) = self.owners[automaton.match_pattern(state, index)];
                Cue { rule, spelling, range: end - spelling.len()..end }
            })
        })
    }
}
