//! Arguments and streams, as far as they can be known without running anything.

use std::ops::Deref;
use std::rc::Rc;

use super::secrets::SecretText;

// Unicode noncharacters serve as placeholders for unknown text. They survive when the text is
// joined, cut, and parsed again by `sh -c`.
pub const UNKNOWN: char = '\u{FDD0}';
/// A variable that the command did not set, and that may be empty.
pub const UNSET: char = '\u{FDD1}';
/// The output of a tool that sets up a shell, such as `ssh-agent`.
pub const SHELL_SETUP: char = '\u{FDD2}';
/// A path component that stands for folders at any depth, as in the output of `find`.
pub const ANY_DEPTH: char = '\u{FDD3}';
/// A value that is known to be a secret.
pub const SECRET: char = '\u{FDD4}';
pub const PLACEHOLDERS: [char; 5] = [UNKNOWN, UNSET, SHELL_SETUP, ANY_DEPTH, SECRET];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Arg {
    pub text: String,
    /// Whether its wildcards are expanded.
    pub glob: bool,
}

/// What flows through a pipe.
#[derive(Clone, Default)]
pub enum Stream {
    /// Nothing is piped or printed.
    #[default]
    Empty,
    Text(Rc<str>),
    /// The content of these files.
    Files(Rc<[Arg]>),
    /// A list of paths.
    Names(Rc<[Arg]>),
    /// Unknown text, derived from these files if there are any.
    Unknown(Rc<[Arg]>),
    /// Text with a secret in it.
    Secret(Rc<SecretText>),
}

impl Arg {
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), glob: false }
    }

    /// Any number of unknown arguments.
    pub fn many() -> Self {
        Self { text: format!("{UNKNOWN}{ANY_DEPTH}"), glob: true }
    }

    /// Whether the text has no placeholder.
    pub fn is_known(&self) -> bool {
        is_known(self)
    }

    /// Whether it may stand for several arguments.
    pub fn is_many(&self) -> bool {
        self.glob || self.text.contains(ANY_DEPTH)
    }

    /// An argument with other text, whose wildcards are expanded if this one's are.
    pub fn with(&self, text: impl Into<String>) -> Self {
        Self { text: text.into(), glob: self.glob }
    }
}

impl Deref for Arg {
    type Target = str;

    fn deref(&self) -> &str {
        &self.text
    }
}

impl Stream {
    pub fn text(text: impl AsRef<str>) -> Self {
        Self::Text(text.as_ref().into())
    }

    pub fn unknown() -> Self {
        Self::Unknown(Rc::default())
    }

    /// The files that the stream comes from.
    pub fn sources(&self) -> Rc<[Arg]> {
        match self {
            Self::Files(files) | Self::Unknown(files) => files.clone(),
            _ => Rc::default(),
        }
    }

    /// The arguments that `xargs` makes of the stream.
    pub fn items(&self) -> Vec<Arg> {
        self.split(|character| character.is_whitespace() || character == '\0')
    }

    pub fn lines(&self) -> Vec<Arg> {
        self.split(|character| matches!(character, '\n' | '\0'))
    }

    fn split(&self, is_separator: fn(char) -> bool) -> Vec<Arg> {
        match self {
            Self::Secret(_) => vec![Arg { text: format!("{SECRET}{ANY_DEPTH}"), glob: true }],
            Self::Text(text) => {
                let items = text.split(is_separator);
                let item =
                    |text: &str| Arg { text: text.into(), glob: text.contains(['*', UNKNOWN]) };
                items.filter(|item| !item.is_empty()).map(item).collect()
            }
            Self::Names(names) => names.to_vec(),
            _ => vec![Arg::many()],
        }
    }

    pub fn size(&self) -> usize {
        match self {
            Self::Empty => 0,
            Self::Text(text) => text.len(),
            Self::Secret(secret) => secret.text.len(),
            Self::Files(args) | Self::Names(args) | Self::Unknown(args) => size(args),
        }
    }
}

pub fn is_known(text: &str) -> bool {
    !text.contains(PLACEHOLDERS)
}

/// What handling these arguments costs from the work budget.
pub fn size(args: &[Arg]) -> usize {
    args.iter().map(|arg| arg.len() + super::limits::WORD_COST).sum()
}

pub fn joined<'a>(args: impl IntoIterator<Item = &'a Arg>) -> String {
    args.into_iter().map(|arg| arg.text.as_str()).collect::<Vec<_>>().join(" ")
}

/// The text as a finding quotes it: shortened, and without placeholders or the logins in URLs.
pub fn display_text(text: &str) -> String {
    let text = super::passwords::without_url_logins(text);
    let start: String = text.chars().take(120).collect();
    let more = if start.len() < text.len() { "…" } else { "" };
    start.replace(ANY_DEPTH, "**").replace(PLACEHOLDERS, "…") + more
}
