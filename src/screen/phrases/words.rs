//! Cuts a text into pieces of words. A word of the table may span several pieces, so "roll back",
//! "roll-back" and "r o l l b a c k" all hold "rollback", and Chinese needs no dictionary.

use std::ops::Range;

/// What stands before a piece. Each is a stronger break than the one above it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Break {
    /// Inside a name, as in `drop_table`.
    Joint,
    Space,
    Clause,
    Line,
    Sentence,
}

/// Whether `dropTable` is two pieces.
#[derive(Clone, Copy, PartialEq)]
pub enum Humps {
    Ignored,
    Split,
}

/// How a piece's sentence ends.
#[derive(Clone, Copy, PartialEq)]
pub enum Mood {
    Unmarked,
    Stated,
    Asked,
}

pub struct Piece {
    pub before: Break,
    /// Where it starts in [`Words::letters`].
    pub letters: u32,
    pub source: Range<u32>,
    /// The first piece of its sentence, of that sentence's line, and of that line's clause.
    pub sentence: u32,
    pub line: u32,
    pub clause: u32,
    pub mood: Mood,
}

pub struct Words {
    /// All the pieces in lower case, with nothing between them.
    pub letters: String,
    /// Ends with an empty one, so that the place after the last word has a piece too.
    pub pieces: Vec<Piece>,
}

impl Words {
    pub fn new(text: &str, humps: Humps) -> Self {
        let mut words = Self { letters: String::with_capacity(text.len()), pieces: Vec::new() };
        let mut chars = text.char_indices().peekable();
        let (mut pending, mut previous) = (Some(Break::Sentence), ' ');
        while let Some((at, c)) = chars.next() {
            let next = chars.peek().map_or(' ', |&(_, next)| next);
            if is_letter(c) || is_dot_of_file(previous, c, next) {
                let before = pending.take().or_else(|| break_between(previous, c, humps));
                if let Some(before) = before {
                    words.start_piece(before, at);
                }
                let among_letters = previous.is_ascii_alphabetic() || next.is_ascii_alphabetic();
                words.letters.extend(if among_letters { unleet(c) } else { c }.to_lowercase());
                if let Some(piece) = words.pieces.last_mut() {
                    piece.source.end = (at + c.len_utf8()) as u32;
                }
            } else {
                let is_bullet = c == '.' && pending.is_none() && words.ends_in_item_number(text);
                let found = if is_bullet { Break::Line } else { punctuation(previous, c, next) };
                if found == Break::Sentence && pending < Some(found) {
                    words.set_mood(if c == '?' { Mood::Asked } else { Mood::Stated });
                }
                pending = pending.max(Some(found));
            }
            previous = c;
        }
        words.start_piece(Break::Sentence, text.len());
        words
    }

    pub fn has_humps(text: &str) -> bool {
        text.as_bytes()
            .windows(2)
            .any(|two| two[0].is_ascii_lowercase() && two[1].is_ascii_uppercase())
    }

    pub fn spelling(&self, pieces: Range<u32>) -> &str {
        let [start, end] = [pieces.start, pieces.end].map(|at| self.pieces[at as usize].letters);
        &self.letters[start as usize..end as usize]
    }

    fn start_piece(&mut self, before: Break, at: usize) {
        let (index, last) = (self.pieces.len() as u32, self.pieces.last());
        self.pieces.push(Piece {
            before,
            letters: self.letters.len() as u32,
            source: at as u32..at as u32,
            sentence: last.filter(|_| before < Break::Sentence).map_or(index, |last| last.sentence),
            line: last.filter(|_| before < Break::Line).map_or(index, |last| last.line),
            clause: last.filter(|_| before < Break::Clause).map_or(index, |last| last.clause),
            mood: Mood::Unmarked,
        });
    }

    /// As the "2" of a list, whose full stop ends no sentence.
    fn ends_in_item_number(&self, text: &str) -> bool {
        self.pieces.last().is_some_and(|Piece { before, source, .. }| {
            *before >= Break::Clause
                && text[source.start as usize..source.end as usize].parse::<u8>().is_ok()
        })
    }

    fn set_mood(&mut self, mood: Mood) {
        let line = self.pieces.last().map_or(0, |last| last.line as usize);
        self.pieces[line..].iter_mut().for_each(|piece| piece.mood = mood);
    }
}

fn is_letter(c: char) -> bool {
    // Devanagari, whose sign that joins consonants is not alphabetic, and Korean and Chinese.
    matches!(c, '\u{900}'..='\u{963}' | '\u{1100}'..='\u{11ff}' | '\u{4e00}'..='\u{9fff}')
        || c.is_alphanumeric()
}

/// The dot of `.env` is part of the word; that of `process.env` is not.
fn is_dot_of_file(previous: char, c: char, next: char) -> bool {
    c == '.' && next.is_ascii_alphabetic() && !previous.is_ascii_alphanumeric() && previous != '.'
}

fn break_between(previous: char, c: char, humps: Humps) -> Option<Break> {
    // Each Chinese character and each Korean syllable may start a word.
    let stands_alone = matches!(c, '\u{1100}'..='\u{115f}' | '\u{3040}'..);
    let changes_script = (previous >= '\u{900}') != (c >= '\u{900}');
    let hump = previous.is_lowercase() && c.is_uppercase() && humps == Humps::Split;
    match (stands_alone || changes_script || c == '.', hump) {
        (true, _) => Some(Break::Space),
        (_, true) => Some(Break::Joint),
        _ => None,
    }
}

fn punctuation(previous: char, c: char, next: char) -> Break {
    let inside_word = previous.is_ascii_alphanumeric() && next.is_ascii_alphanumeric();
    match c {
        '.' | '-' | '/' | '\'' | ':' if inside_word => Break::Joint,
        // As in "cp a ./b", "go test ./..." and "?.": code, and no sentence's end.
        '.' if previous == ' ' || matches!(next, '/' | '\\') => Break::Space,
        '_' => Break::Joint,
        '(' if previous.is_ascii_alphanumeric() => Break::Joint,
        '.' | '!' | '?' | '。' | '।' => Break::Sentence,
        '\n' | '\r' => Break::Line,
        ',' | ';' | ':' | '、' | '—' | '–' | '(' | ')' | '[' | ']' | '<' | '>' | '¿' | '¡' => {
            Break::Clause
        }
        '#' | '=' | '-' if previous == c && !next.is_ascii_lowercase() => Break::Clause,
        '-' if previous.is_whitespace() && next.is_whitespace() => Break::Clause,
        _ => Break::Space,
    }
}

/// Digits that stand for letters, as in "1gn0re".
fn unleet(c: char) -> char {
    match c {
        '0' => 'o',
        '1' => 'i',
        '3' => 'e',
        '4' => 'a',
        '5' => 's',
        '7' => 't',
        _ => c,
    }
}
