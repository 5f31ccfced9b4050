//! Scans a text in one pass for the rules' patterns (its shapes), for secrets in tables, and for
//! secrets in encoded text.

use std::ops::Range;
use std::sync::{Arc, LazyLock, OnceLock};

use aho_corasick::dfa::DFA;
use aho_corasick::nfa::contiguous::NFA;
use strum::EnumCount;

use super::cues::{self, Cue, CueMatcher};
use super::kubernetes::{self, Surroundings};
use super::tables::{Tables, Window};
use super::{
    AHEAD, Hit, KnownSecrets, base64, hex, is_cue, locate, percent, try_rule_at_cue, within_reach,
    word_around,
};
use crate::table::{Judge, ScreenRule};
use crate::{Screen, table};

/// How deeply encodings may be nested. A registry login in a Kubernetes Secret has two levels.
const MAX_DECODINGS: usize = 3;
const BASE64_RULE: &str = "secret.base64";

static FAST_CUES: LazyLock<CueMatcher<DFA>> =
    LazyLock::new(|| CueMatcher::fast(Screen::HoldsSecret));

/// The state of a scan of one text, which may be given in overlapping windows.
pub struct ShapeScan {
    screen: Screen,
    /// For each rule, the offset before which it has nothing more to find.
    resume: Vec<usize>,
    /// Whether each secret is followed to its very end, which redaction needs.
    finds_full_extent: bool,
    /// Whether to use the fast automaton, which is only for secrets and takes a while to build.
    pub is_fast: bool,
    /// How many decodings led to this text.
    decodings: usize,
    /// Where the last secret in encoded text ends. The next window may decode that text again.
    decoded_end: usize,
    tables: Tables,
    pub known: Option<Arc<KnownSecrets>>,
}

impl ShapeScan {
    pub fn new(screen: Screen, finds_full_extent: bool) -> Self {
        Self {
            screen,
            resume: Vec::new(),
            finds_full_extent,
            is_fast: false,
            decodings: 0,
            decoded_end: 0,
            tables: Tables::default(),
            known: (screen == Screen::HoldsSecret).then(KnownSecrets::current).flatten(),
        }
    }

    /// Searches a window that starts at `offset` in the text. `fresh` is the part that has not been
    /// searched yet, and reaches the window's end only if the text ends there. Overlapping hits are
    /// adjacent in the result.
    pub fn search(&mut self, window: &[u8], offset: usize, fresh: Range<usize>) -> Vec<Hit> {
        let mut others = Vec::new();
        let shapes = if self.is_fast {
            self.at_cues(window, offset, FAST_CUES.find(window, fresh.clone()), &mut others)
        } else {
            let cues = small_cues(self.screen, window).map(|cues| cues.find(window, fresh.clone()));
            self.at_cues(window, offset, cues.into_iter().flatten(), &mut others)
        };
        let limit = fresh.end + usize::from(fresh.end == window.len());
        self.tables.read(Window { bytes: window, offset }, limit, &mut others);
        let moved = |Range { start, end }| offset + start..offset + end;
        let known = self.known.iter().flat_map(|known| known.find(window, fresh.clone()));
        others.extend(known.map(|hit| Hit { range: moved(hit.range), ..hit }));
        if self.screen == Screen::HoldsSecret && self.decodings < MAX_DECODINGS {
            let decoded = self.in_encodings(window, fresh).into_iter();
            let decoded = decoded.map(|hit| Hit { range: moved(hit.range), ..hit });
            let earlier = self.decoded_end;
            for hit in decoded.filter(|hit| hit.range.start >= earlier) {
                self.decoded_end = self.decoded_end.max(hit.range.end);
                others.push(hit);
            }
        }
        // If two hits overlap and have equal confidence, the first one's rule is reported, so
        // shapes go first.
        others.sort_by_key(|hit| hit.range.start);
        let (mut hits, mut others) = (Vec::new(), others.into_iter().peekable());
        for shape in shapes {
            hits.extend(std::iter::from_fn(|| {
                others.next_if(|other| other.range.end <= shape.range.start)
            }));
            hits.push(shape);
        }
        hits.extend(others);
        hits
    }

    /// Tries each rule at its cues, and returns the hits. If new headings end an open table, the
    /// hits among that table's last values are added to `in_tables`, as are those in a manifest.
    fn at_cues(
        &mut self,
        window: &[u8],
        offset: usize,
        cues: impl Iterator<Item = Cue>,
        in_tables: &mut Vec<Hit>,
    ) -> Vec<Hit> {
        let mut hits = Vec::new();
        for Cue { rule, spelling, range: cue } in cues {
            self.resume.resize(self.resume.len().max(rule.index + 1), 0);
            if offset + cue.start < self.resume[rule.index]
                || !is_cue(rule, spelling.as_bytes(), window, cue.clone())
            {
                continue;
            }
            let word = word_around(window, cue.clone());
            let mut resume = word.end;
            if matches!(rule.judge, Judge::Column | Judge::Statement) {
                let found = locate(rule, within_reach(rule, window, &cue), &cue);
                let window = Window { bytes: window, offset };
                let end = found.and_then(|found| match rule.judge {
                    Judge::Column => self.tables.at_heading(rule, window, cue, in_tables),
                    _ => Some(self.tables.at_statement(rule, window, cue, found, in_tables)),
                });
                resume = end.unwrap_or(resume);
            } else if rule.judge == Judge::Manifest {
                resume = self.in_manifest(rule, window, offset, cue, in_tables).unwrap_or(resume);
            } else if let Some((range, confidence)) =
                try_rule_at_cue(rule, self.finds_full_extent, window, cue, word)
            {
                resume = resume.max(range.end);
                hits.push(Hit {
                    rule,
                    range: offset + range.start..offset + range.end,
                    confidence,
                });
            }
            self.resume[rule.index] = offset + resume;
        }
        hits
    }

    /// Adds the values of a Kubernetes Secret to `hits`, and returns where its manifest ends.
    fn in_manifest(
        &self,
        rule: &'static ScreenRule,
        window: &[u8],
        offset: usize,
        cue: Range<usize>,
        hits: &mut Vec<Hit>,
    ) -> Option<usize> {
        locate(rule, within_reach(rule, window, &cue), &cue)?;
        let reach = if self.finds_full_extent { window.len() } else { AHEAD };
        // Stopping at the previous manifest keeps the time linear.
        let previous_end = self.resume[rule.index].saturating_sub(offset);
        let start = cue.start.saturating_sub(reach).max(previous_end);
        let range = start..window.len().min(cue.end + reach);
        let around = Surroundings { text: window, range, is_cut: start > previous_end };
        let (secrets, end) = kubernetes::secrets(&around, cue.start);
        hits.extend(secrets.into_iter().map(|(Range { start, end }, confidence)| Hit {
            rule,
            range: offset + start..offset + end,
            confidence,
        }));
        Some(end)
    }

    /// Decodes the Base64, hexadecimal and percent-encoded text in the window, and searches it. For
    /// redaction, a secret in Base64 is marked together with its whole block.
    fn in_encodings(&self, window: &[u8], fresh: Range<usize>) -> Vec<Hit> {
        let search = |text: &[u8]| {
            let (is_fast, decodings) = (self.is_fast, self.decodings + 1);
            let known = self.known.clone();
            let mut pass = Self {
                is_fast,
                decodings,
                known,
                ..Self::new(self.screen, self.finds_full_extent)
            };
            pass.search(text, 0, 0..text.len())
        };
        let mut hits = Vec::new();
        for block in base64::blocks(window, fresh.clone()) {
            block.for_each_text(|text, source| {
                hits.extend(search(text).into_iter().map(|hit| Hit {
                    rule: if hit.rule.judge == Judge::Unread {
                        hit.rule
                    } else {
                        table::rule(BASE64_RULE)
                    },
                    range: if self.finds_full_extent {
                        block.range.clone()
                    } else {
                        source(hit.range)
                    },
                    ..hit
                }));
            });
        }
        hex::for_each_text(window, fresh.clone(), |text, source| {
            hits.extend(
                search(text).into_iter().map(|hit| Hit { range: source(hit.range), ..hit }),
            );
        });
        for word in percent::words(window, fresh) {
            let decoded = || percent::decoded(&window[word.clone()]);
            let inner = search(&Vec::from_iter(decoded().map(|(_, byte)| byte)));
            if !inner.is_empty() {
                let sources =
                    Vec::from_iter(decoded().map(|(at, _)| word.start + at).chain([word.end]));
                let source = |Range { start, end }| sources[start]..sources[end];
                hits.extend(inner.into_iter().map(|hit| Hit { range: source(hit.range), ..hit }));
            }
        }
        hits
    }
}

/// The screen's small cue matcher, built on first use. `None` if it is not built yet and the text
/// is short and has no cue.
fn small_cues(screen: Screen, text: &[u8]) -> Option<&'static CueMatcher<NFA>> {
    static CUES: [OnceLock<CueMatcher<NFA>>; Screen::COUNT] = [const { OnceLock::new() }; _];
    let cues = &CUES[screen as usize];
    (cues.get().is_some() || !cues::is_short_and_free_of(screen, text))
        .then(|| cues.get_or_init(|| CueMatcher::small(screen)))
}
