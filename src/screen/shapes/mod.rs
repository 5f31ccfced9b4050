//! Finds things with a fixed shape, such as tokens and commands.
//!
//! One pass finds every rule's cues. A rule's pattern runs only at its cues, at most once a word and
//! over a bounded reach, so the time is linear and most patterns are never compiled. Text that is in
//! [`base64`] or [`percent`]-encoding is decoded, and searched for secrets in the same way.

mod base64;
mod columns;
mod cues;
mod extent;
mod names;
mod percent;
mod reader;
mod values;

use std::ops::Range;
use std::sync::{LazyLock, OnceLock};

use aho_corasick::dfa::DFA;
use aho_corasick::nfa::contiguous::NFA;
use regex::bytes::{Match, Regex};

pub use reader::{Secret, SecretReader};
pub use values::Confidence;
#[cfg(test)]
pub use {cues::MAX_CUE_BYTES, reader::with_step};

use super::Screen;
use super::table::{self, Judge, Rule};
use columns::{Headings, Table};
use cues::{Cue, Cues};
use names::Holds;

/// All that decides a match lies within this many bytes after its cue, and before it.
pub const AHEAD: usize = 16 * 1024;
const BEHIND: usize = 2 * 1024;
/// How much of a name is read on each side of a cue, and how much of a value is judged.
const MAX_NAME_BYTES: usize = 64;
const MAX_VALUE_BYTES: usize = 256;
/// Encodings within each other. A registry's login in a Kubernetes Secret has two.
const MAX_DECODINGS: usize = 3;
const BASE64_RULE: &str = "secret.base64";

static FAST_CUES: LazyLock<Cues<DFA>> = LazyLock::new(|| Cues::fast(Screen::HoldsSecret));

#[derive(Clone)]
pub struct Hit {
    pub rule: &'static Rule,
    pub range: Range<usize>,
    pub confidence: Confidence,
}

/// One pass over a text, which may be given in overlapping windows.
struct Pass {
    screen: Screen,
    /// For each rule, the offset before which it has nothing more to find.
    resume: Vec<usize>,
    /// Whether a secret is followed to its very end, which removing it needs.
    is_whole: bool,
    /// Whether to use the fast automaton, which is only for secrets and takes a while to build.
    is_fast: bool,
    /// How many decodings led to this text.
    decodings: usize,
    /// Where the last secret in encoded text ends. The next window may decode that text again.
    decoded_end: usize,
    table: Option<Table>,
}

pub fn find(screen: Screen, text: &str) -> Vec<Hit> {
    let mut hits = Pass::new(screen, true).search(text.as_bytes(), 0, 0..text.len());
    hits.dedup_by(|next, last| last.absorb(next));
    hits
}

/// `None` if the text plainly holds none.
fn small_cues(screen: Screen, text: &[u8]) -> Option<&'static Cues<NFA>> {
    static CUES: [OnceLock<Cues<NFA>>; Screen::ALL.len()] = [const { OnceLock::new() }; _];
    let cues = &CUES[screen as usize];
    (cues.get().is_some() || !cues::is_short_and_free_of(screen, text))
        .then(|| cues.get_or_init(|| Cues::small(screen)))
}

/// The hits with all that has to go when they are removed.
pub fn with_parts(hits: Vec<Hit>, text: &str) -> Vec<Hit> {
    let limits = hits.iter().skip(1).map(|next| next.range.start).chain([text.len()]);
    let secrets = hits.iter().zip(limits).filter(|(hit, _)| hit.rule.screen == Screen::HoldsSecret);
    let parts = secrets.flat_map(|(hit, limit)| {
        let parts = extent::parts_after(text.as_bytes(), hit.range.end, limit);
        parts.into_iter().map(|range| Hit { range, ..*hit })
    });
    [parts.collect(), hits].concat()
}

impl Hit {
    /// One secret is one hit, under the rule that is surest of it.
    fn absorb(&mut self, next: &Self) -> bool {
        let overlaps = next.range.start < self.range.end && self.range.start < next.range.end;
        if overlaps {
            self.range = self.range.start.min(next.range.start)..self.range.end.max(next.range.end);
            if next.confidence > self.confidence {
                (self.rule, self.confidence) = (next.rule, next.confidence);
            }
        }
        overlaps
    }
}

impl Pass {
    fn new(screen: Screen, is_whole: bool) -> Self {
        let resume = vec![0; table::rules().len()];
        Self { screen, resume, is_whole, is_fast: false, decodings: 0, decoded_end: 0, table: None }
    }

    /// The window starts at `offset` of the text. `fresh` is the part that is searched now, and
    /// reaches the window's end only if the text ends there. Hits that overlap are neighbours.
    fn search(&mut self, window: &[u8], offset: usize, fresh: Range<usize>) -> Vec<Hit> {
        let mut others = Vec::new();
        let shapes = if self.is_fast {
            self.at_cues(window, offset, FAST_CUES.find(window, fresh.clone()), &mut others)
        } else {
            let cues = small_cues(self.screen, window).map(|cues| cues.find(window, fresh.clone()));
            self.at_cues(window, offset, cues.into_iter().flatten(), &mut others)
        };
        let limit = fresh.end + usize::from(fresh.end == window.len());
        self.table =
            self.table.take().and_then(|table| table.read(window, offset, limit, &mut others));
        if self.screen == Screen::HoldsSecret && self.decodings < MAX_DECODINGS {
            let moved = |Range { start, end }| offset + start..offset + end;
            let decoded = self.in_encodings(window, fresh).into_iter();
            let decoded = decoded.map(|hit| Hit { range: moved(hit.range), ..hit });
            let earlier = self.decoded_end;
            for hit in decoded.filter(|hit| hit.range.start >= earlier) {
                self.decoded_end = self.decoded_end.max(hit.range.end);
                others.push(hit);
            }
        }
        // Of two that overlap and are equally sure, the first names the rule, so a shape goes first.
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

    /// A table that ends at new headings adds its last values to `in_tables`.
    fn at_cues(
        &mut self,
        window: &[u8],
        offset: usize,
        cues: impl Iterator<Item = Cue>,
        in_tables: &mut Vec<Hit>,
    ) -> Vec<Hit> {
        let mut hits = Vec::new();
        for Cue { rule, spelling, range: cue } in cues {
            if offset + cue.start < self.resume[rule.index]
                || !is_cue(rule, spelling.as_bytes(), window, cue.clone())
            {
                continue;
            }
            let word = word_around(window, cue.clone());
            let mut resume = word.end;
            if rule.judge == Judge::Column {
                let line = locate(rule, within_reach(rule, window, &cue), &cue)
                    .and_then(|_| columns::heading_line(window, cue));
                if let Some((line, delimiter)) = line {
                    resume = line.end;
                    if let Some(headings) = Headings::read(window, offset, line.clone(), delimiter)
                    {
                        let earlier = self
                            .table
                            .take()
                            .and_then(|table| table.read(window, offset, line.start, in_tables));
                        self.table = Some(Table::after(earlier, rule, headings, offset + line.end));
                    }
                }
            } else if let Some((range, confidence)) = self.attempt(rule, window, cue, word) {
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

    /// To be removed, a secret in Base64 is marked with all of its block.
    fn in_encodings(&self, window: &[u8], fresh: Range<usize>) -> Vec<Hit> {
        let search = |text: &[u8]| {
            let (is_fast, decodings) = (self.is_fast, self.decodings + 1);
            let mut pass = Self { is_fast, decodings, ..Self::new(self.screen, self.is_whole) };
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
                    range: if self.is_whole { block.range.clone() } else { source(hit.range) },
                    ..hit
                }));
            });
        }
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

    fn attempt(
        &self,
        rule: &Rule,
        window: &[u8],
        cue: Range<usize>,
        word: Range<usize>,
    ) -> Option<(Range<usize>, Confidence)> {
        let within_reach = within_reach(rule, window, &cue);
        if matches!(rule.judge, Judge::Assigned | Judge::Mentioned) {
            let link = rule.then.as_ref()?.regex().find(within_reach.get(word.end..)?)?;
            let start = word.end + link.end();
            // `Token::new` is a path, and `a?token:b` a choice.
            let (before, after) = (&window[..word.start], &window[word.end..]);
            if after.starts_with(b"::")
                || before.ends_with(b"?") && matches!(after, [b':', b'a'..=b'z', ..])
            {
                return None;
            }
            let name = names::read(&window[word])?;
            let value = extent::value_at(window, start, MAX_VALUE_BYTES);
            let confidence = values::judge_named(&name, &value, rule.judge == Judge::Assigned)?;
            let value =
                if self.is_whole { extent::value_at(window, start, usize::MAX) } else { value };
            let mut end = start + value.text.len();
            if name.holds == Holds::Password && rule.judge == Judge::Assigned && !value.is_quoted {
                end += extent::rest_of_passphrase(&window[end..]);
            }
            return Some((start..end, confidence));
        }
        let range = locate(rule, within_reach, &cue)?;
        // A prefix is the same in every token, so it is left out of what is judged.
        let start = if range.start == cue.start { cue.end } else { range.start };
        let confidence =
            values::judge(rule.judge, &window[start..range.end.min(start + MAX_VALUE_BYTES)])?;
        let whole = self.is_whole.then(|| locate(rule, window, &cue)).flatten();
        Some((whole.unwrap_or(range), confidence))
    }
}

fn within_reach<'a>(rule: &Rule, window: &'a [u8], cue: &Range<usize>) -> &'a [u8] {
    &window[..window.len().min(cue.end + rule.reach.unwrap_or(AHEAD))]
}

/// The rule's first group that matched, or else all of the match with its cue.
fn locate(rule: &Rule, text: &[u8], cue: &Range<usize>) -> Option<Range<usize>> {
    let search = |regex: &Regex, within: Range<usize>| {
        let (part, moved) =
            (&text[within.clone()], |it: Match| within.start + it.start()..within.start + it.end());
        let all = regex.find(part)?;
        let groups = (regex.captures_len() > 1).then(|| regex.captures(part)).flatten();
        Some((moved(all), groups.and_then(|it| it.iter().skip(1).flatten().next()).map(moved)))
    };
    let start = if rule.from_cue { cue.start } else { cue.end };
    let (after, group) = search(rule.then.as_ref()?.regex(), start..text.len())?;
    let (before, earlier_group) = match &rule.before {
        Some(before) => search(before.regex_to_end(), cue.start.saturating_sub(BEHIND)..cue.start)?,
        None => (cue.clone(), None),
    };
    Some(earlier_group.or(group).unwrap_or(before.start..after.end))
}

fn is_cue(rule: &Rule, spelling: &[u8], text: &[u8], cue: Range<usize>) -> bool {
    if spelling.iter().any(u8::is_ascii_uppercase) && text[cue.clone()] != *spelling {
        return false;
    }
    // A long prefix is telling enough even when something is glued to its front.
    let is_telling = spelling.len() >= if spelling.contains(&b'_') { 4 } else { 6 };
    is_telling
        || matches!(rule.judge, Judge::Assigned | Judge::Mentioned | Judge::Column)
        || rule.before.is_some()
        || !spelling[0].is_ascii_alphanumeric()
        || starts_word(&text[..cue.start])
}

fn starts_word(before: &[u8]) -> bool {
    match before {
        // Escapes, as in a terminal's colours, JSON and URLs.
        [.., b'[' | b';', b'0'..=b'9', b'm'] | [.., b'[' | b';', _, b'0'..=b'9', b'm'] => true,
        [.., b'\\', b'n' | b'r' | b't'] | [.., b'%', _, _] | [] => true,
        [.., previous, b'-' | b'_'] | [.., previous] => !previous.is_ascii_alphanumeric(),
    }
}

fn word_around(text: &[u8], cue: Range<usize>) -> Range<usize> {
    let in_word = |byte: &&u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-');
    let is_key = text[cue.clone()].eq_ignore_ascii_case(b"key");
    let before = text[..cue.start].iter().rev().take(MAX_NAME_BYTES).enumerate();
    // Alone, "key" says too little, so "API key" is one name.
    let before = before
        .take_while(|(at, byte)| {
            in_word(byte) || **byte == b'.' || is_key && (*at, **byte) == (0, b' ')
        })
        .count();
    let after = text[cue.end..].iter().take(MAX_NAME_BYTES).take_while(in_word).count();
    cue.start - before..cue.end + after
}
