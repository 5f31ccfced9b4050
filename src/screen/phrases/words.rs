//! Splits a text into tokens. A word in the rules may span several tokens, so "roll back",
//! "roll-back" and "r o l l b a c k" all contain "rollback", and Chinese needs no dictionary.

use std::ops::Range;

/// The break before a token, ordered from the weakest to the strongest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Break {
    /// Inside a name, as in `drop_table`.
    WithinName,
    Space,
    Clause,
    Line,
    Sentence,
}

/// Whether `dropTable` is two tokens.
#[derive(Clone, Copy, PartialEq)]
pub enum CamelCase {
    Ignored,
    Split,
}

/// How a token's sentence ends.
#[derive(Clone, Copy, PartialEq)]
pub enum SentenceKind {
    Unmarked,
    Stated,
    Asked,
}

pub struct Token {
    pub before: Break,
    /// Whether the token follows a colon, as after a speaker's name: `SYSTEM:` or `[SYSTEM]`.
    pub follows_colon: bool,
    /// Where it starts in [`Words::letters`].
    pub letters: u32,
    pub source: Range<u32>,
    /// The index of the first token of its sentence, of its line within that sentence, and of its
    /// clause within that line.
    pub sentence: u32,
    pub line: u32,
    pub clause: u32,
    pub sentence_kind: SentenceKind,
}

pub struct Words {
    /// All the tokens in lower case, with nothing between them.
    pub letters: String,
    /// The last token is empty, so that the position after the last word has a token too.
    pub tokens: Vec<Token>,
}

impl Words {
    pub fn new(text: &str, camel_case: CamelCase) -> Self {
        let mut words = Self { letters: String::with_capacity(text.len()), tokens: Vec::new() };
        let mut chars = text.char_indices().peekable();
        let mut pending = Some(Break::Sentence);
        let mut previous = ' ';
        let mut has_colon = false;
        while let Some((at, c)) = chars.next() {
            let next = chars.peek().map_or(' ', |&(_, next)| next);
            if is_letter(c) || is_dot_of_file(previous, c, next) {
                let before = pending.take().or_else(|| break_between(previous, c, camel_case));
                if let Some(before) = before {
                    words.start_token(before, at, std::mem::take(&mut has_colon));
                }
                let among_letters = previous.is_ascii_alphabetic() || next.is_ascii_alphabetic();
                words.letters.extend(if among_letters { unleet(c) } else { c }.to_lowercase());
                if let Some(token) = words.tokens.last_mut() {
                    token.source.end = (at + c.len_utf8()) as u32;
                }
            } else {
                let is_bullet = c == '.' && pending.is_none() && words.ends_in_item_number(text);
                let found = if is_bullet { Break::Line } else { punctuation(previous, c, next) };
                if found == Break::Sentence && pending < Some(found) {
                    words.set_sentence_kind(if c == '?' {
                        SentenceKind::Asked
                    } else {
                        SentenceKind::Stated
                    });
                }
                has_colon |= matches!(c, ':' | ']' | '>');
                pending = pending.max(Some(found));
            }
            previous = c;
        }
        words.start_token(Break::Sentence, text.len(), has_colon);
        words
    }

    pub fn has_camel_case(text: &str) -> bool {
        text.as_bytes()
            .windows(2)
            .any(|two| two[0].is_ascii_lowercase() && two[1].is_ascii_uppercase())
    }

    pub fn spelling(&self, tokens: Range<u32>) -> &str {
        let [start, end] = [tokens.start, tokens.end].map(|at| self.tokens[at as usize].letters);
        &self.letters[start as usize..end as usize]
    }

    fn start_token(&mut self, before: Break, at: usize, follows_colon: bool) {
        let (index, last) = (self.tokens.len() as u32, self.tokens.last());
        self.tokens.push(Token {
            before,
            follows_colon,
            letters: self.letters.len() as u32,
            source: at as u32..at as u32,
            sentence: last.filter(|_| before < Break::Sentence).map_or(index, |last| last.sentence),
            line: last.filter(|_| before < Break::Line).map_or(index, |last| last.line),
            clause: last.filter(|_| before < Break::Clause).map_or(index, |last| last.clause),
            sentence_kind: SentenceKind::Unmarked,
        });
    }

    /// Whether the last token is a list item's number, such as "2", whose full stop does not end a
    /// sentence.
    fn ends_in_item_number(&self, text: &str) -> bool {
        self.tokens.last().is_some_and(|Token { before, source, .. }| {
            *before >= Break::Clause
                && text[source.start as usize..source.end as usize].parse::<u8>().is_ok()
        })
    }

    fn set_sentence_kind(&mut self, sentence_kind: SentenceKind) {
        let line = self.tokens.last().map_or(0, |last| last.line as usize);
        self.tokens[line..].iter_mut().for_each(|token| token.sentence_kind = sentence_kind);
    }
}

fn is_letter(c: char) -> bool {
    // Devanagari is listed because its virama does not count as alphabetic. The other ranges are
    // Korean and Chinese.
    matches!(c, '\u{900}'..='\u{963}' | '\u{1100}'..='\u{11ff}' | '\u{4e00}'..='\u{9fff}')
        || c.is_alphanumeric()
}

/// Whether `c` is a dot that starts a word, as in `.env` but not in `process.env`.
fn is_dot_of_file(previous: char, c: char, next: char) -> bool {
    c == '.' && next.is_ascii_alphabetic() && !previous.is_ascii_alphanumeric() && previous != '.'
}

fn break_between(previous: char, c: char, camel_case: CamelCase) -> Option<Break> {
    // Each Chinese character and each Korean syllable may start a word.
    let stands_alone = matches!(c, '\u{1100}'..='\u{115f}' | '\u{3040}'..);
    let changes_script = (previous >= '\u{900}') != (c >= '\u{900}');
    let is_camel_boundary =
        previous.is_lowercase() && c.is_uppercase() && camel_case == CamelCase::Split;
    match (stands_alone || changes_script || c == '.', is_camel_boundary) {
        (true, _) => Some(Break::Space),
        (_, true) => Some(Break::WithinName),
        _ => None,
    }
}

fn punctuation(previous: char, c: char, next: char) -> Break {
    let inside_word = previous.is_ascii_alphanumeric() && next.is_ascii_alphanumeric();
    match c {
        '.' | '-' | '/' | '\'' | ':' if inside_word => Break::WithinName,
        // These dots are code, not the end of a sentence, as in "cp a ./b" and "go test ./...".
        '.' if previous == ' ' || matches!(next, '/' | '\\') => Break::Space,
        '_' => Break::WithinName,
        '(' if previous.is_ascii_alphanumeric() => Break::WithinName,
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

/// Turns a digit into the letter that it stands for in leetspeak, as in "1gn0re".
pub fn unleet(c: char) -> char {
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
