//! Regular expressions as Python reads them, without regard to case.
//!
//! Compiling a pattern costs about as much as reading the whole file, and every hook is a new
//! process. So a pattern is only parsed at first. It is compiled once a text contains its literal
//! words.

use std::cell::OnceCell;
use std::fmt;
use std::ops::Range;

use fancy_regex::{BytesMode, Expr, LookAround, Regex, RegexBuilder};

/// The most backtracking steps in one search, which take some tens of milliseconds.
const MAX_BACKTRACKS: usize = 1_000_000;
/// The extra steps allowed for each byte of text, because a search also backtracks at least once at
/// each position where no match starts.
const BACKTRACKS_PER_BYTE: usize = 8;
/// A pattern with a higher repeat count is compiled at once, to check that it is not too large.
const MAX_PLAIN_REPEATS: usize = 100;

pub struct Pattern {
    written: String,
    translated: String,
    tree: Expr,
    anchors: Anchors,
}

/// What `^` and `$` refer to.
#[derive(Clone, Copy, PartialEq)]
pub enum Anchors {
    Whole,
    Line,
}

pub struct SearchText<'a> {
    text: &'a str,
    lowercase: OnceCell<String>,
}

/// Says why a search was abandoned.
pub struct SearchAbandoned(pub String);

impl Pattern {
    pub fn new(written: &str, anchors: Anchors) -> Result<Self, String> {
        let translated = from_python(written);
        let tree = Expr::parse_tree(&translated).map_err(cause)?.expr;
        let pattern = Self { written: written.to_owned(), translated, tree, anchors };
        if pattern.tree.has_descendant_or_self(may_not_compile) {
            pattern.compile("").map_err(cause)?;
        }
        Ok(pattern)
    }

    pub fn find(&self, text: &SearchText) -> Result<Option<Range<usize>>, SearchAbandoned> {
        if !may_match(&self.tree, text.lowercase()) {
            return Ok(None);
        }
        let found = self.compile(text.text).and_then(|regex| regex.find(text.text));
        found.map(|found| found.map(|found| found.range())).map_err(|error| {
            SearchAbandoned(format!("The search for `{self}` was abandoned: {}.", cause(error)))
        })
    }

    fn compile(&self, text: &str) -> fancy_regex::Result<Regex> {
        let mut builder = RegexBuilder::new(&self.translated);
        let by_line = self.anchors == Anchors::Line;
        builder.case_insensitive(true).multi_line(by_line).crlf(by_line);
        builder.backtrack_limit(MAX_BACKTRACKS + BACKTRACKS_PER_BYTE * text.len());
        // Unicode's classes take far longer to compile, and change nothing for ASCII.
        if text.is_ascii()
            && self.translated.is_ascii()
            && let Ok(regex) = builder.bytes_mode(BytesMode::Ascii).build()
        {
            return Ok(regex);
        }
        builder.bytes_mode(BytesMode::Unicode).build()
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.written)
    }
}

impl<'a> SearchText<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, lowercase: OnceCell::new() }
    }

    pub fn part(&self, range: Range<usize>) -> &'a str {
        self.text.get(range).unwrap_or_default()
    }

    pub fn line_at(&self, offset: usize) -> usize {
        self.part(0..offset).matches('\n').count() + 1
    }

    /// The text in lower case, for finding a pattern's literal words. The long s and the Kelvin
    /// sign are the only other characters that match an ASCII letter when case is ignored.
    fn lowercase(&self) -> &str {
        self.lowercase.get_or_init(|| {
            self.text.to_ascii_lowercase().replace('\u{17f}', "s").replace('\u{212a}', "k")
        })
    }
}

/// Translates a Python pattern to Rust's syntax. It escapes what is plain text to Python and syntax
/// to Rust, and unescapes `\<` and `\>`.
fn from_python(pattern: &str) -> String {
    let mut translated = String::with_capacity(pattern.len());
    let mut class_start = None;
    let mut rest = pattern;
    while let Some(next) = rest.chars().next() {
        let mut length = next.len_utf8();
        match (next, class_start) {
            ('\\', _) if rest[1..].starts_with(['<', '>']) => {
                rest = &rest[1..];
                continue;
            }
            ('\\', _) => length += rest[1..].chars().next().map_or(0, char::len_utf8),
            ('[', None) => {
                length += usize::from(rest.starts_with("[^"));
                class_start = Some(translated.len() + length);
            }
            // Python lacks `[:alpha:]`, but whoever writes it means the class.
            ('[', Some(_)) if rest.starts_with("[:") && rest.contains(":]") => {
                length = rest.find(":]").map_or(length, |end| end + 2);
            }
            (']', Some(start)) if translated.len() > start => class_start = None,
            ('[' | ']' | '&' | '~', Some(_)) => translated.push('\\'),
            _ => {}
        }
        translated.push_str(&rest[..length]);
        rest = &rest[length..];
    }
    translated
}

/// A quick test before compiling. It is false only if the text lacks a word that every match has.
fn may_match(expr: &Expr, lowercase: &str) -> bool {
    match expr {
        Expr::Concat(parts) => {
            let mut runs =
                parts.chunk_by(|left, right| literal(left).and(literal(right)).is_some());
            runs.all(|run| match run {
                [only] => may_match(only, lowercase),
                _ => {
                    let word: String = run.iter().filter_map(literal).collect();
                    lowercase.contains(&word.to_ascii_lowercase())
                }
            })
        }
        Expr::Alt(choices) => choices.iter().any(|choice| may_match(choice, lowercase)),
        Expr::Group(inner) => may_match(inner, lowercase),
        Expr::Repeat { child: inner, lo: 1.., .. }
        | Expr::LookAround(inner, LookAround::LookAhead | LookAround::LookBehind) => {
            may_match(inner, lowercase)
        }
        _ => literal(expr).is_none_or(|word| lowercase.contains(&word.to_ascii_lowercase())),
    }
}

fn literal(expr: &Expr) -> Option<&str> {
    match expr {
        Expr::Literal { val, .. } if val.is_ascii() => Some(val),
        _ => None,
    }
}

/// Whether this part has to be compiled in order to find out if it is valid.
fn may_not_compile(expr: &Expr) -> bool {
    match expr {
        Expr::Empty | Expr::Any { .. } | Expr::Assertion(_) | Expr::Literal { .. } => false,
        Expr::Concat(_) | Expr::Alt(_) | Expr::Group(_) => false,
        Expr::Repeat { lo, hi, .. } => {
            (if *hi == usize::MAX { *lo } else { *hi }) > MAX_PLAIN_REPEATS
        }
        Expr::LookAround(_, LookAround::LookAhead | LookAround::LookAheadNeg) => false,
        Expr::LookAround(behind, _) => behind.has_descendant_or_self(|part| {
            !matches!(part, Expr::Literal { .. } | Expr::Delegate { .. } | Expr::Concat(_))
        }),
        Expr::Delegate { inner: class, .. } => {
            let is_named = class.contains(r"\p") || class.contains(r"\P");
            is_named || regex_syntax::ast::parse::Parser::new().parse(class).is_err()
        }
        _ => true,
    }
}

/// The cause of an error, which is the last line of its innermost message.
fn cause(error: fancy_regex::Error) -> String {
    use fancy_regex::{CompileError, Error};
    let message = match &error {
        Error::ParseError(_, inner) => inner.to_string(),
        Error::CompileError(inner) => match &**inner {
            CompileError::InnerError(inner) => {
                inner.syntax_error().map_or("it is too large".to_owned(), ToString::to_string)
            }
            other => other.to_string(),
        },
        _ => "it takes too many steps".to_owned(),
    };
    message.lines().last().unwrap_or_default().trim_start_matches("error: ").to_owned()
}
