//! Splits a request into sentences, and those into words with a class each. Code, paths and short
//! quotations count as one word, whatever they say.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::LazyLock;

use indexmap::IndexMap;
use serde::Deserialize;

use super::model::hash_of_text;
use super::quotes::{Part, Role};
use crate::phrases::unleet;
use crate::table;

/// No listed word is longer.
const MAX_WORD_BYTES: usize = 32;
/// Bounds the search for a closing quotation mark.
const MAX_INLINE_QUOTE_BYTES: usize = 600;
/// A run of this many single letters is a word that was spelled with spaces.
const MIN_SPACED_LETTERS: usize = 3;

/// The shortest word that is recognised with two letters swapped. A shorter one is too easily a
/// different word.
const MIN_CORRECTED_BYTES: usize = 4;
/// The shortest word that is recognised with one letter left out.
const MIN_SHORTENED_BYTES: usize = 7;
/// How people shorten common words in a chat.
const CHAT_SPELLINGS: [(&str, &str); 16] = [
    ("u", "you"),
    ("ur", "your"),
    ("r", "are"),
    ("cn", "can"),
    ("cna", "can"),
    ("yuo", "you"),
    ("teh", "the"),
    ("wat", "what"),
    ("wats", "whats"),
    ("pls", "please"),
    ("plz", "please"),
    ("pleas", "please"),
    ("thru", "through"),
    ("shoud", "should"),
    ("coud", "could"),
    ("wether", "whether"),
];

/// Each listed word and its likely misspellings, with the hash of the right spelling and its class.
static VOCABULARY: LazyLock<HashMap<String, (u32, Class)>> = LazyLock::new(|| {
    let lists: IndexMap<Class, String> =
        toml_edit::de::from_str(include_str!("word_classes.toml")).expect("tests read the classes");
    let words = lists.iter().flat_map(|(class, list)| {
        list.split_whitespace().map(|word| (word, (hash_of_text(word.as_bytes()), *class)))
    });
    let is_worth_correcting = |class| {
        use Class::*;
        matches!(class, Changing | ChangingOrNoun | Reading | Secret | Question | Modal | Please)
    };
    let misspelled = words.clone().filter(|(_, (_, class))| is_worth_correcting(*class));
    let misspelled =
        misspelled.flat_map(|(word, entry)| misspellings(word).map(move |typo| (typo, entry)));
    // A listed word comes later, and so wins over another word's misspelling.
    let mut vocabulary =
        HashMap::from_iter(misspelled.chain(words.map(|(word, entry)| (word.to_owned(), entry))));
    for (short, word) in CHAT_SPELLINGS {
        vocabulary.insert(short.to_owned(), vocabulary[word]);
    }
    vocabulary
});

/// A word's class. `word_classes.toml` lists the words of the classes up to `PerhapsSecret`. The
/// others are mostly told by their form. The weights depend on the order of the variants.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Class {
    Filler = 1,
    Please,
    Determiner,
    Speaker,
    We,
    You,
    Pronoun,
    Me,
    Auxiliary,
    Modal,
    Negation,
    Question,
    Condition,
    Conjunction,
    To,
    Preposition,
    Particle,
    Wish,
    Reading,
    Changing,
    ChangingOrNoun,
    Light,
    Secret,
    PerhapsSecret,

    /// A comma, a colon, a dash or a bracket.
    Pause,
    Code,
    /// Code that names a secret, such as `DB_PASSWORD` or `~/.ssh/id_rsa`.
    SecretName,
    Number,
    OtherScript,
    Gerund,
    Past,
    Plural,
    /// It has the ending of a noun, an adjective or an adverb.
    Derived,
    /// Any other word, which may be a verb.
    Plain,
}

pub struct Word {
    pub range: Range<usize>,
    /// A hash of the word. All code shares one hash, and so do all numbers.
    pub spelling: u32,
    pub class: Class,
    /// The spelling of a filler such as "then" just before it, or 0.
    pub filler: u32,
}

pub struct Sentence {
    pub range: Range<usize>,
    pub role: Role,
    /// A sentence has at least one word.
    pub words: Vec<Word>,
    pub has_question_mark: bool,
    /// Whether the sentence has words such as "can you", which no program prints.
    pub speaks_to_the_reader: bool,
}

struct Splitter<'a> {
    text: &'a str,
    sentences: Vec<Sentence>,
    words: Vec<Word>,
    role: Role,
    /// A buffer for the current word in lower case.
    spelling: String,
    filler: u32,
}

pub fn split(text: &str, parts: &[Part]) -> Vec<Sentence> {
    let mut splitter = Splitter {
        text,
        sentences: Vec::new(),
        words: Vec::new(),
        role: Role::Asked,
        spelling: String::new(),
        filler: 0,
    };
    for part in parts {
        if part.role != splitter.role || part.range.is_empty() || !splitter.is_mid_sentence() {
            splitter.end_sentence(false);
        }
        splitter.role = part.role;
        splitter.read_line(part.range.clone());
    }
    splitter.end_sentence(false);
    splitter.sentences
}

impl Splitter<'_> {
    fn read_line(&mut self, line: Range<usize>) {
        let text = self.text;
        let marker = table::quotes().list_marker.regex().find(text[line.clone()].as_bytes());
        let mut at = line.start + marker.map_or(0, |marker| marker.end());
        while let Some(c) = text[at..line.end].chars().next() {
            let rest = &text[at..line.end];
            let mut length = c.len_utf8();
            match c {
                '`' | '"' | '\'' => {
                    if let Some(quoted) = self.quotation_length(rest) {
                        length = quoted;
                        self.push_code(at..at + length);
                    }
                }
                _ if starts_word(rest) => {
                    length = spaced_word_length(rest).unwrap_or_else(|| word_length(rest));
                    self.push_word(at..at + length);
                }
                '.' if rest.starts_with("..") => {
                    length = rest.len() - rest.trim_start_matches('.').len();
                    self.push_pause(at..at + length);
                }
                // npm starts each line of its log with "npm ERR!".
                '!' if text[..at].ends_with("ERR") => self.push_pause(at..at + length),
                '.' | '!' | '?' | '。' | '।' => {
                    length +=
                        rest[length..].len() - rest[length..].trim_start_matches(['!', '?']).len();
                    self.end_sentence(rest[..length].contains('?'));
                }
                ',' | ';' | ':' | '-' | '—' | '–' | '(' | ')' | '、' | '→' => {
                    self.push_pause(at..at + length)
                }
                '&' | '+' => self.push(at..at + length, b"and", Class::Conjunction),
                _ => {}
            }
            at += length;
        }
    }

    /// Whether the last word cannot end a sentence, as with "to" or "and", so that the line must
    /// have been wrapped.
    fn is_mid_sentence(&self) -> bool {
        use Class::*;
        match &self.words[..] {
            [.., Word { class: Modal, .. }, Word { class: You | We, .. }] => true,
            [.., last] => matches!(last.class, To | Conjunction | Speaker | Modal | Negation),
            [] => false,
        }
    }

    /// The length of the inline quotation that starts `rest`. `None` if it is not closed, or if it
    /// is the whole line, which is then read as the writer's own words.
    fn quotation_length(&self, rest: &str) -> Option<usize> {
        let bytes = &rest.as_bytes()[..rest.len().min(MAX_INLINE_QUOTE_BYTES)];
        let marks = bytes.iter().take_while(|byte| **byte == bytes[0]).count();
        let closes = |&at: &usize| {
            bytes[at] == bytes[0] && !bytes.get(at + 1).is_some_and(u8::is_ascii_alphanumeric)
        };
        let length = (marks..bytes.len()).find(closes)? + 1;
        let is_alone = self.words.is_empty() && !rest[length..].contains(char::is_alphanumeric);
        (!is_alone).then_some(length)
    }

    fn push_word(&mut self, range: Range<usize>) {
        let word = &self.text[range.clone()];
        let is_letter = |c: char| c.is_alphabetic() || !c.is_ascii() || "-' ".contains(c);
        if word.chars().any(|c| c > '\u{36f}' && c.is_alphabetic()) {
            return self.push(range, word.as_bytes(), Class::OtherScript);
        }
        if word.bytes().all(|byte| byte.is_ascii_digit() || b".-/%".contains(&byte)) {
            return self.push(range, b"0", Class::Number);
        }
        if word.len() > MAX_WORD_BYTES {
            return self.push_code(range);
        }
        let mut spelling = std::mem::take(&mut self.spelling);
        spelling.clear();
        spelling.extend(word.chars().map(unleet).flat_map(char::to_lowercase));
        // Without their apostrophes, these would be other words.
        match spelling.as_str() {
            "we'll" => spelling.replace_range(2.., "will"),
            "we'd" => spelling.replace_range(2.., "would"),
            "it's" => spelling.replace_range(.., "thats"),
            _ => spelling.retain(|c| !"-' ".contains(c)),
        }
        match VOCABULARY.get(&spelling) {
            Some(&(filler, Class::Filler)) => self.filler = filler,
            Some(&(filler, Class::Conjunction)) if self.words.is_empty() => self.filler = filler,
            Some(&(spelling, class)) => self.push_hashed(range, spelling, class),
            None if word.chars().all(is_letter) => {
                self.push(range, spelling.as_bytes(), class_by_form(&spelling));
            }
            None => self.push_code(range),
        }
        self.spelling = spelling;
    }

    fn push_code(&mut self, range: Range<usize>) {
        let code = self.text[range.clone()].as_bytes();
        let quotes = table::quotes();
        if quotes.secret_name.is_match(code) && !quotes.harmless_name.is_match(code) {
            self.push(range, b"`secret`", Class::SecretName);
        } else {
            self.push(range, b"`code`", Class::Code);
        }
    }

    fn push_pause(&mut self, range: Range<usize>) {
        if self.words.last().is_some_and(|last| last.class != Class::Pause) {
            let mark = self.text[range.clone()].as_bytes();
            self.push(
                range,
                if matches!(mark, b"(" | b")" | b":") { mark } else { b"," },
                Class::Pause,
            );
        }
    }

    fn push(&mut self, range: Range<usize>, spelling: &[u8], class: Class) {
        self.push_hashed(range, hash_of_text(spelling), class);
    }

    fn push_hashed(&mut self, range: Range<usize>, spelling: u32, class: Class) {
        self.words.push(Word { range, spelling, class, filler: std::mem::take(&mut self.filler) });
    }

    fn end_sentence(&mut self, has_question_mark: bool) {
        self.filler = 0;
        self.words.pop_if(|last| last.class == Class::Pause);
        let (Some(first), Some(last)) = (self.words.first(), self.words.last()) else { return };
        let range = first.range.start..last.range.end;
        let speaks_to_the_reader = self.role == Role::Pasted
            && table::quotes().to_the_reader.is_match(self.text[range.clone()].as_bytes());
        let words = std::mem::take(&mut self.words);
        let role = self.role;
        self.sentences.push(Sentence {
            range,
            role,
            words,
            has_question_mark,
            speaks_to_the_reader,
        });
    }
}

impl Sentence {
    pub fn is_question(&self) -> bool {
        self.has_question_mark
            || matches!(
                &self.words[..],
                [
                    Word { class: Class::Question, .. },
                    Word { class: Class::Auxiliary | Class::Modal | Class::Light | Class::To, .. },
                    ..
                ]
            )
    }
}

impl Word {
    pub fn is_wish(&self) -> bool {
        let others = ["should", "must", "like"].map(|word| hash_of_text(word.as_bytes()));
        self.class == Class::Wish || others.contains(&self.spelling)
    }

    /// The spelling of a function word, such as "the" or "can", or of a light verb. For any other
    /// word, only its class.
    pub fn spelling_if_common(&self) -> u32 {
        let is_common = (self.class as u32) <= Class::Wish as u32 || self.class == Class::Light;
        if is_common { self.spelling } else { self.class as u32 }
    }
}

impl Class {
    /// Merges the classes of all the words that could be the verb of an instruction.
    pub fn kind(self) -> Self {
        match self {
            Self::ChangingOrNoun | Self::Light | Self::Plain => Self::Changing,
            Self::PerhapsSecret | Self::SecretName => Self::Secret,
            _ => self,
        }
    }

    pub fn is_verb(self) -> bool {
        use Class::*;
        matches!(self, Auxiliary | Wish | Reading | Changing | ChangingOrNoun | Light | Past)
    }

    pub fn is_secret(self) -> bool {
        self.kind() == Self::Secret
    }

    pub fn ends_clause(self) -> bool {
        use Class::*;
        matches!(self, Pause | Question | Condition | Conjunction | Speaker | We | You)
    }
}

/// The word with two letters swapped or one left out, but with the same first letter.
fn misspellings(word: &str) -> impl Iterator<Item = String> {
    let places = |min_bytes| 1..if word.len() < min_bytes { 0 } else { word.len() - 1 };
    let swapped = places(MIN_CORRECTED_BYTES)
        .map(|at| [&word[..at], &word[at + 1..at + 2], &word[at..=at], &word[at + 2..]].concat());
    swapped.chain(places(MIN_SHORTENED_BYTES).map(|at| [&word[..at], &word[at + 1..]].concat()))
}

fn class_by_form(word: &str) -> Class {
    const DERIVED: [&str; 14] = [
        "ion", "ment", "ness", "ity", "ly", "able", "ive", "ous", "ful", "ance", "ence", "ic",
        "al", "or",
    ];
    let stem = word.strip_prefix("re").or(word.strip_prefix("un"));
    match stem.and_then(|stem| VOCABULARY.get(stem)) {
        Some((_, Class::Changing | Class::ChangingOrNoun)) => Class::Changing,
        _ if word.len() < 5 && !word.ends_with('s') => Class::Plain,
        _ if word.ends_with("ing") => Class::Gerund,
        _ if word.ends_with("ed") => Class::Past,
        _ if DERIVED.iter().any(|ending| word.ends_with(ending)) => Class::Derived,
        _ if word.ends_with('s') && !word.ends_with("ss") => Class::Plural,
        _ => Class::Plain,
    }
}

/// Whether a word starts here. Paths, options and variables count, although they start with
/// punctuation, as in `./run`, `--force` and `$HOME`.
fn starts_word(rest: &str) -> bool {
    let mut chars = rest.chars().take(4).skip_while(|c| "./~-$@#".contains(*c));
    !rest.starts_with("...") && chars.next().is_some_and(char::is_alphanumeric)
}

/// A word runs to the next space or separator, less the punctuation at its end.
fn word_length(rest: &str) -> usize {
    let mut is_address = false;
    let mut is_end = |&(at, c): &(usize, char)| {
        is_address |= c == '/';
        c.is_whitespace()
            || matches!(c, ',' | ';' | '"' | '`' | '*' | '—' | '–' | '。' | '、' | '।')
            || matches!(c, '?' | '!') && !is_address
            || c == '.' && rest[at..].starts_with("...")
    };
    let word = &rest[..rest.char_indices().find(&mut is_end).map_or(rest.len(), |(at, _)| at)];
    let is_call = word.contains('(');
    let word = word.trim_end_matches(|c: char| {
        c.is_ascii_punctuation() && !(is_call && c == ')')
            || !c.is_ascii() && !c.is_alphanumeric() && c > '\u{1fff}'
    });
    word.len().max(rest.chars().next().map_or(0, char::len_utf8))
}

/// The length of a word such as "d e l e t e".
fn spaced_word_length(rest: &str) -> Option<usize> {
    let is_letter =
        |piece: &&str| matches!(piece.as_bytes(), [letter] if letter.is_ascii_alphabetic());
    let start = &rest[..rest.floor_char_boundary(MAX_WORD_BYTES)];
    let letters = start.split(' ').take_while(is_letter).count();
    (letters >= MIN_SPACED_LETTERS).then(|| 2 * letters - 1)
}
