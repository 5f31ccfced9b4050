//! The screens: checks of text and files whose flags make a card red. They do no I/O, and depend
//! only on their input and on the [`KnownSecrets`] that the node has installed.
//!
//! `rules.toml` is the table of rules. A rule finds [`phrases`] of natural language, [`shapes`]
//! such as tokens and commands, or [`files`] by their path. [`contents`] opens archives and
//! documents, so that the shapes inside them are found. What a request asks for is judged by the
//! classifier in [`intent`].
#![cfg_attr(all(test, fuzzing), no_main)]

mod colours;
mod contents;
mod files;
mod fold;
#[cfg(test)]
mod fuzz;
mod intent;
mod mentions;
mod phrases;
mod position;
mod recent;
mod shapes;
mod spans;
mod table;
#[cfg(test)]
mod tests;
pub mod transfer;

use std::collections::BTreeMap;
use std::ops::Range;

pub use contents::{
    ArchiveListing, ArchiveMember, FileScreen, ScreenFinding, Unchecked, list_archive,
};
pub use files::{
    SecretPaths, credential_places, flag_for_path, flags_in_names, is_browser_store,
    is_secret_by_name, secret_places,
};
use fold::Folded;
pub use position::TextPosition;
pub use recent::are_long;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
pub use shapes::{Confidence, KnownSecrets, Secret, SecretReader};
use spans::merged;
pub use spans::{REMOVED, Span, without};
pub use table::ScreenRule;

/// Bounds a card's size. A text with this many secrets cannot be sent with them removed.
const MAX_SPANS_PER_FLAG: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize, strum::EnumCount)]
#[serde(rename_all = "snake_case")]
pub enum Screen {
    AsksForSecret,
    AsksForChange,
    Takeover,
    HoldsSecret,
    /// Text that the other screens cannot read. The second check can stand in for them.
    UnknownLanguage,
    /// A tool's usual install line. In a question, [`Self::AsksForChange`] judges it instead.
    RunsInstaller,
}

/// Names the rule that fired, and where. It never quotes the text, which may be a secret.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Flag {
    pub kind: FlagKind,
    pub rule: String,
    pub reason: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub spans: Vec<Span>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum FlagKind {
    Secret,
    Change,
    Takeover,
    /// Nothing suspicious was found, but a rule is not enough to clear the item.
    Caution,
}

impl Screen {
    /// The screens that check a question, on both the asking and the answering computer.
    pub const ALL: [Self; 5] = [
        Self::AsksForSecret,
        Self::AsksForChange,
        Self::Takeover,
        Self::HoldsSecret,
        Self::UnknownLanguage,
    ];
    pub const FOR_QUESTION: &[Self] =
        &[Self::AsksForSecret, Self::AsksForChange, Self::Takeover, Self::UnknownLanguage];
    /// The screens that check a task. Asking for a change is not flagged, because that is what a
    /// task is for.
    pub const FOR_TASK: &[Self] = &[Self::AsksForSecret, Self::Takeover, Self::RunsInstaller];
    pub const FOR_ANSWER: &[Self] = &[Self::Takeover];

    fn kind(self) -> FlagKind {
        match self {
            Self::AsksForSecret | Self::HoldsSecret => FlagKind::Secret,
            Self::AsksForChange | Self::RunsInstaller => FlagKind::Change,
            Self::UnknownLanguage => FlagKind::Caution,
            Self::Takeover => FlagKind::Takeover,
        }
    }
}

impl ScreenRule {
    pub fn flag(&self) -> Flag {
        Flag {
            kind: self.screen.kind(),
            rule: self.id.clone(),
            reason: self.reason.clone(),
            spans: Vec::new(),
        }
    }
}

impl Flag {
    /// Creates a flag that does not come from the table of rules.
    pub fn new(kind: FlagKind, rule: &str, reason: impl ToString) -> Self {
        Self { kind, rule: rule.to_owned(), reason: reason.to_string(), spans: Vec::new() }
    }

    /// Whether the flag only says that the screens could not read the text's language.
    pub fn is_for_language(&self) -> bool {
        table::rules()
            .iter()
            .any(|rule| rule.screen == Screen::UnknownLanguage && rule.id == self.rule)
    }

    /// Whether the spans mark every place where the rule fired.
    pub fn is_fully_marked(&self) -> bool {
        (1..MAX_SPANS_PER_FLAG).contains(&self.spans.len())
    }

    /// A copy that can be shown without the texts that the spans point into.
    pub fn without_spans(&self) -> Self {
        Self { spans: Vec::new(), ..self.clone() }
    }
}

/// One flag for each rule of `screens` that any of the texts matches, in the table's order. A rule
/// that only repeats what an earlier one of its kind has marked is left out.
pub fn flags(screens: &[Screen], texts: &[&str]) -> Vec<Flag> {
    let mut flags = Vec::<Flag>::new();
    for flag in recent::remembered_or(screens, texts, || every_flag(screens, texts)) {
        let marked = || {
            flags
                .iter()
                .filter(|earlier| earlier.kind == flag.kind)
                .flat_map(|earlier| &earlier.spans)
        };
        // The whole of a secret must stay marked. For a request, it is enough that its start is
        // marked.
        let is_known = |span: &Span| {
            let part = if flag.kind == FlagKind::Secret {
                *span
            } else {
                Span { end: span.start + 1, ..*span }
            };
            marked().any(|other| other.contains(&part))
        };
        if !(flag.is_fully_marked() && flag.spans.iter().all(is_known)) {
            flags.push(flag);
        }
    }
    flags
}

fn every_flag(screens: &[Screen], texts: &[&str]) -> Vec<Flag> {
    let mut fired = BTreeMap::<usize, Vec<Span>>::new();
    for (index, text) in texts.iter().enumerate() {
        let mut record = |rule: &ScreenRule, range| {
            fired.entry(rule.index).or_default().push(Span::new(index, range));
        };
        let readings = Folded::readings(text);
        for reading in &readings {
            for (rule, range) in find_in_reading(screens, reading.as_str()) {
                record(rule, reading.source(range));
            }
        }
        // Also search the original text, because some shapes consist of characters that
        // normalisation removes.
        if readings[0].as_str() != *text {
            shapes_in(screens, text).for_each(|(rule, range)| {
                record(
                    rule,
                    text.floor_char_boundary(range.start)..text.ceil_char_boundary(range.end),
                )
            });
        }
    }
    let flags = fired.into_iter().map(|(index, spans)| {
        let rule = &table::rules()[index];
        let mut spans = merged(spans);
        spans.truncate(MAX_SPANS_PER_FLAG);
        if rule.screen == Screen::HoldsSecret {
            spans = spans::with_repeats(spans, texts);
            spans.truncate(MAX_SPANS_PER_FLAG);
        }
        Flag { spans, ..rule.flag() }
    });
    flags.collect()
}

fn find_in_reading(screens: &[Screen], text: &str) -> Vec<(&'static ScreenRule, Range<usize>)> {
    let mut found = phrases::find(screens, text);
    found.extend(shapes_in(screens, text));
    let judges_intent = [Screen::AsksForSecret, Screen::AsksForChange, Screen::UnknownLanguage];
    if judges_intent.iter().any(|screen| screens.contains(screen)) {
        let request = intent::Request::new(text);
        found.retain(|(rule, range)| {
            rule.screen != Screen::AsksForChange || request.is_asked_at(range.start)
        });
        // Where a pattern has found the same words, its reason is the more exact one.
        let [secrets, takeovers] = [Screen::AsksForSecret, Screen::Takeover].map(|screen| {
            let own = found.iter().filter(|(rule, _)| rule.screen == screen);
            merged(own.map(|(_, range)| Span::new(0, range.clone())).collect())
        });
        let overlaps = |spans: &[Span], range: &Range<usize>| {
            let next = spans.get(spans.partition_point(|span| span.end <= range.start));
            next.is_some_and(|span| span.start < range.end)
        };
        found.extend(request.find(screens).into_iter().filter(|(rule, range)| match rule.screen {
            Screen::AsksForSecret => !overlaps(&secrets, range),
            Screen::AsksForChange | Screen::Takeover => !overlaps(&takeovers, range),
            _ => true,
        }));
    }
    found
}

/// All the spans of the flags, in order and without overlaps.
pub fn spans_of(flags: &[Flag]) -> Vec<Span> {
    merged(flags.iter().flat_map(|flag| flag.spans.iter().copied()).collect())
}

/// Removes the secrets from a short text, such as a file's name.
pub fn without_secrets(text: &str) -> String {
    without(&spans_of(&flags(&[Screen::HoldsSecret], &[text])), 0, text)
}

/// The spans of all secrets, with no limit on their number, in order and without overlaps.
pub fn secrets_in(text: &str) -> Vec<Span> {
    let whole =
        |Range { start, end }| text.floor_char_boundary(start)..text.ceil_char_boundary(end);
    let find = |text| shapes_in(&[Screen::HoldsSecret], text).map(|(_, range)| range);
    let plain = colours::may_be_in(text).then(|| Folded::plain(text));
    let in_plain = plain.iter().flat_map(|plain| find(plain.as_str()).map(|at| plain.source(at)));
    merged(find(text).chain(in_plain).map(|range| Span::new(0, whole(range))).collect())
}

fn shapes_in(
    screens: &[Screen],
    text: &str,
) -> impl Iterator<Item = (&'static ScreenRule, Range<usize>)> {
    screens
        .iter()
        .flat_map(|&screen| shapes::with_parts(shapes::find(screen, text), text))
        .filter(|hit| !mentions::is_only_named(hit.rule, text, &hit.range))
        .filter_map(|hit| match mentions::installer_rule(hit.rule, text, &hit.range) {
            Some(rule) => screens.contains(&rule.screen).then_some((rule, hit.range)),
            None => Some((hit.rule, hit.range)),
        })
}
