//! Finds things with a fixed shape, such as tokens and commands.
//!
//! One pass finds every rule's cues, which are literals such as `ghp_`. A rule's pattern runs only
//! at its cues, at most once per word and over a bounded range, so the time is linear and most
//! patterns are never compiled. Text in [`base64`], [`hex`] or [`percent`]-encoding is decoded and searched
//! for secrets in the same way.

mod base64;
mod cues;
mod extent;
mod hex;
mod known;
mod kubernetes;
mod names;
mod pass;
mod percent;
mod prefixes;
mod reader;
mod tables;
mod values;

use std::ops::Range;

pub use known::KnownSecrets;
use names::SecretKind;
use pass::ShapeScan;
pub use reader::{Secret, SecretReader};
use regex::bytes::{Match, Regex};
pub use values::Confidence;
#[cfg(test)]
pub use {cues::MAX_CUE_BYTES, reader::with_step};

use super::Screen;
use super::table::{self, Judge, ScreenRule};

/// All that decides a match lies within this many bytes after its cue, and before it.
pub const AHEAD: usize = 16 * 1024;
const BEHIND: usize = 2 * 1024;
/// How much of a name is read on each side of a cue, and how much of a value is judged.
const MAX_NAME_BYTES: usize = 64;
const MAX_VALUE_BYTES: usize = 256;

#[derive(Clone)]
pub struct Hit {
    pub rule: &'static ScreenRule,
    pub range: Range<usize>,
    pub confidence: Confidence,
}

pub fn find(screen: Screen, text: &str) -> Vec<Hit> {
    let mut hits = ShapeScan::new(screen, true).search(text.as_bytes(), 0, 0..text.len());
    hits.dedup_by(|next, last| last.absorb(next));
    hits
}

/// Adds the further parts of each secret, which must be removed along with it.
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
    /// Merges an overlapping hit into this one, keeping the rule with the highest confidence,
    /// and then the one that names a provider.
    fn absorb(&mut self, next: &Self) -> bool {
        let overlaps = next.range.start < self.range.end && self.range.start < next.range.end;
        if overlaps {
            self.range = self.range.start.min(next.range.start)..self.range.end.max(next.range.end);
            let rank = |hit: &Self| (hit.confidence, hit.rule.judge == Judge::Format);
            if rank(next) > rank(self) {
                (self.rule, self.confidence) = (next.rule, next.confidence);
            }
        }
        overlaps
    }
}

/// Tries a rule at one of its cues, which lies in `word`.
fn try_rule_at_cue(
    rule: &ScreenRule,
    finds_full_extent: bool,
    window: &[u8],
    cue: Range<usize>,
    word: Range<usize>,
) -> Option<(Range<usize>, Confidence)> {
    let within_reach = within_reach(rule, window, &cue);
    if rule.judge.reads_name() {
        let separator = rule.then.as_ref()?.regex().find(within_reach.get(word.end..)?)?;
        let start = word.end + separator.end();
        // `Token::new` is a path, `${TOKEN:?unset}` has a message, and `a?token:b` is a choice.
        let (before, after) = (&window[..word.start], &window[word.end..]);
        if after.starts_with(b"::")
            || before.ends_with(b"${") && after.starts_with(b":?")
            || before.ends_with(b"?") && matches!(after, [b':', b'a'..=b'z', ..])
        {
            return None;
        }
        let name = names::read(&window[word])?;
        let mut value = extent::value_at(window, start, MAX_VALUE_BYTES);
        // The bracket after a URL's last parameter closes a Markdown link, and not a call.
        if matches!(before, [.., b'&' | b'?']) && separator.as_bytes() == b"=" {
            value.text = value.text.strip_suffix(b")").unwrap_or(value.text);
        }
        let following = &window[start + value.text.len()..];
        let is_in_place = match rule.judge {
            Judge::Element => {
                before.ends_with(b"<") && table::values().end_of_element.is_match(following)
            }
            _ if value.is_quoted => {
                !values::quote_closes_string(before, separator.as_bytes(), value.text)
            }
            _ => !values::is_variable(before, separator.as_bytes(), value.text, &window[start..]),
        };
        let confidence = values::judge_named(&name, &value, rule.judge != Judge::Mentioned)
            .filter(|_| is_in_place)?;
        let value =
            if finds_full_extent { extent::value_at(window, start, usize::MAX) } else { value };
        let mut end = start + value.text.len();
        if name.holds == SecretKind::Password && rule.judge == Judge::Assigned && !value.is_quoted {
            end += extent::rest_of_passphrase(&window[end..]);
        }
        return Some((start..end, confidence));
    }
    let range = locate(rule, within_reach, &cue)?;
    if rule.except.as_ref().is_some_and(|except| except.is_match(&within_reach[cue.end..])) {
        return None;
    }
    let is_prefix = rule.judge == Judge::Format && window[cue.start].is_ascii_alphanumeric();
    if is_prefix && rule.before.is_none() && !prefixes::starts_token(window, cue.clone()) {
        return None;
    }
    // A prefix is the same in every token, so it is left out of what is judged.
    let start = if range.start == cue.start { cue.end } else { range.start };
    let confidence =
        values::judge(rule.judge, &window[start..range.end.min(start + MAX_VALUE_BYTES)])?;
    // A token with a wrong checksum does not work, though it may be a real one with a typing error.
    let is_damaged = prefixes::has_right_checksum(window, &cue) == Some(false);
    let confidence = if is_damaged { confidence.min(Confidence::Likely) } else { confidence };
    let whole = finds_full_extent.then(|| locate(rule, window, &cue)).flatten();
    Some((whole.unwrap_or(range), confidence))
}

/// Cuts the window off where the rule's pattern must stop reading after this cue.
fn within_reach<'a>(rule: &ScreenRule, window: &'a [u8], cue: &Range<usize>) -> &'a [u8] {
    &window[..window.len().min(cue.end + rule.reach.unwrap_or(AHEAD))]
}

/// Returns the first capture group that matched, or else the whole match including its cue.
fn locate(rule: &ScreenRule, text: &[u8], cue: &Range<usize>) -> Option<Range<usize>> {
    let search = |regex: &Regex, within: Range<usize>| {
        let part = &text[within.clone()];
        let moved = |found: Match| within.start + found.start()..within.start + found.end();
        let all = regex.find(part)?;
        let groups = (regex.captures_len() > 1).then(|| regex.captures(part)).flatten();
        Some((
            moved(all),
            groups.and_then(|groups| groups.iter().skip(1).flatten().next()).map(moved),
        ))
    };
    let start = if rule.from_cue { cue.start } else { cue.end };
    let (after, group) = search(rule.then.as_ref()?.regex(), start..text.len())?;
    let (before, earlier_group) = match &rule.before {
        Some(before) => {
            let start = cue.start.saturating_sub(rule.reach.unwrap_or(BEHIND).min(BEHIND));
            search(before.regex_to_end(), start..cue.start)?
        }
        None => (cue.clone(), None),
    };
    Some(earlier_group.or(group).unwrap_or(before.start..after.end))
}

/// Whether a case-insensitive match of a cue really counts, given its case and what precedes it.
fn is_cue(rule: &ScreenRule, spelling: &[u8], text: &[u8], cue: Range<usize>) -> bool {
    let is_prefix = rule.judge == Judge::Format;
    if (is_prefix || spelling.iter().any(u8::is_ascii_uppercase)) && text[cue.clone()] != *spelling
    {
        return false;
    }
    if rule.judge.reads_name()
        || rule.judge == Judge::Column
        || rule.before.is_some()
        || !spelling[0].is_ascii_alphanumeric()
    {
        return true;
    }
    // A long cue is distinctive enough even when something is attached to its front.
    is_prefix || spelling.len() >= 6 || prefixes::starts_word(&text[..cue.start])
}

fn word_around(text: &[u8], cue: Range<usize>) -> Range<usize> {
    let in_word = |byte: &&u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-');
    let is_key = text[cue.clone()].eq_ignore_ascii_case(b"key");
    let before = text[..cue.start].iter().rev().take(MAX_NAME_BYTES).enumerate();
    // "key" alone says too little, so "API key" is treated as one name.
    let before = before
        .take_while(|(at, byte)| {
            in_word(byte) || **byte == b'.' || is_key && (*at, **byte) == (0, b' ')
        })
        .count();
    let after = text[cue.end..].iter().take(MAX_NAME_BYTES).take_while(in_word).count();
    cue.start - before..cue.end + after
}
