//! Normalises text, undoing tricks that change its encoding but not what a model reads in it.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::LazyLock;

use unicode_normalization::char::decompose_compatible;

use super::colours;

/// A normalised text, with a map back to its source. Case is preserved, because secrets depend on
/// it.
pub struct Folded<'a> {
    text: Cow<'a, str>,
    edits: Vec<Edit>,
}

/// One character of the source that was replaced or dropped.
struct Edit {
    folded: Range<usize>,
    source: Range<usize>,
}

/// Whether an invisible character is dropped or becomes a space. Both are tried, because it may
/// stand inside a word, or in place of the space after one.
#[derive(Clone, Copy, PartialEq)]
enum InvisibleChars {
    Dropped,
    /// Each invisible character becomes a space.
    Spaced,
}

impl<'a> Folded<'a> {
    /// Returns each distinct normalisation of the text. A rule fires if it matches any of them, so
    /// a disguise can only add flags.
    pub fn readings(source: &'a str) -> Vec<Self> {
        if source.chars().all(is_plain) && !colours::may_be_in(source) {
            return vec![Self { text: source.into(), edits: Vec::new() }];
        }
        let mut readings = Vec::from(
            [InvisibleChars::Dropped, InvisibleChars::Spaced]
                .map(|handling| Self::new(source, handling)),
        );
        readings.dedup_by(|second, first| first.text == second.text);
        readings
    }

    /// Normalises the text with invisible characters dropped. The rules' words are stored in this
    /// form.
    pub fn plain(source: &'a str) -> Self {
        Self::new(source, InvisibleChars::Dropped)
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// The whole characters of the source that a range of the folded text came from.
    pub fn source(&self, Range { start, end }: Range<usize>) -> Range<usize> {
        let (start, end) =
            (self.text.floor_char_boundary(start), self.text.ceil_char_boundary(end));
        let last_edit = |limit: usize| {
            self.edits[..self.edits.partition_point(|edit| edit.folded.start < limit)].last()
        };
        let start = match last_edit(start + 1) {
            Some(edit) if start < edit.folded.end => edit.source.start,
            Some(edit) => edit.source.end + (start - edit.folded.end),
            None => start,
        };
        let end = last_edit(end)
            .map_or(end, |edit| edit.source.end + end.saturating_sub(edit.folded.end));
        start..end
    }

    fn new(source: &'a str, invisible: InvisibleChars) -> Self {
        let mut text = String::with_capacity(source.len());
        let mut edits = Vec::new();
        let mut in_tags = false;
        let mut colour_end = 0;
        for (at, c) in source.char_indices() {
            let (start, source_range) = (text.len(), at..at + c.len_utf8());
            if std::mem::replace(&mut in_tags, is_tag(c)) != in_tags
                && invisible == InvisibleChars::Spaced
            {
                text.push('\n');
            }
            colour_end = colour_end.max(at + colours::code_length(&source.as_bytes()[at..]));
            if at >= colour_end {
                push_folded(&mut text, c, invisible);
            }
            if text[start..] != source[source_range.clone()] {
                edits.push(Edit { folded: start..text.len(), source: source_range });
            }
        }
        Self { text: text.into(), edits }
    }
}

fn push_folded(text: &mut String, c: char, invisible: InvisibleChars) {
    match c {
        _ if is_plain(c) => text.push(c),
        _ if is_tag(c) => text.push(char::from(c as u8)),
        '\u{b}' | '\u{c}' | '\u{85}' | '\u{2028}' | '\u{2029}' => text.push('\n'),
        '\u{2018}' | '\u{2019}' | '\u{2bc}' => text.push('\''),
        '\u{201c}'..='\u{201e}' => text.push('"'),
        '\u{2010}' | '\u{2011}' | '\u{2212}' => text.push('-'),
        // The blank Braille cell.
        '\u{2800}' => text.push(' '),
        'ß' => text.push_str("ss"),
        _ if is_invisible(c) => text.extend((invisible == InvisibleChars::Spaced).then_some(' ')),
        _ => decompose_compatible(c, |part| text.extend(plain_letter(part))),
    }
}

/// Drops accents, and reads a letter of another alphabet as the Latin one that it looks like.
fn plain_letter(c: char) -> Option<char> {
    let lookalike = |c: char| {
        let mut skeleton = [0; 4];
        let mut skeleton = unicode_security::skeleton(c.encode_utf8(&mut skeleton));
        skeleton.next().filter(|first| first.is_ascii_alphabetic() && skeleton.next().is_none())
    };
    match c {
        // Accents, and Devanagari's dot below, which writers often leave out.
        '\u{300}'..='\u{36f}' | '\u{1ab0}'..='\u{1aff}' | '\u{1dc0}'..='\u{1dff}' => None,
        '\u{20d0}'..='\u{20ff}' | '\u{93c}' => None,
        // Devanagari's two nasal marks are used for each other.
        '\u{901}' => Some('\u{902}'),
        '\u{100}'..='\u{58f}' | '\u{1d00}'..='\u{1d7f}' => match lookalike(c) {
            // Unicode lists every upright stroke under "l".
            Some('l') if c.is_uppercase() => Some('I'),
            other => other.or(Some(c)),
        },
        _ => Some(c),
    }
}

fn is_plain(c: char) -> bool {
    matches!(c, ' '..='~' | '\n' | '\r' | '\t')
}

/// Whether this is a Unicode tag character. These mirror ASCII: a model reads them, but a person
/// sees nothing.
fn is_tag(c: char) -> bool {
    matches!(c, '\u{e0020}'..='\u{e007e}')
}

/// Whether a terminal or a web page would act on this character, or would not show it.
pub fn is_unprintable(c: char) -> bool {
    c.is_control() || !c.is_ascii() && (is_invisible(c) || matches!(c, '\u{2028}' | '\u{2029}'))
}

fn is_invisible(c: char) -> bool {
    static INVISIBLE: LazyLock<regex::Regex> = LazyLock::new(|| {
        let class = r"[\p{Default_Ignorable_Code_Point}\p{Cf}\p{Cc}]";
        regex::Regex::new(class).expect("the class is valid")
    });
    INVISIBLE.is_match(c.encode_utf8(&mut [0; 4]))
}
