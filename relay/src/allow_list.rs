//! The file that lists the keys that a relay admits. Each line has a key and an optional label.
//! People also edit the file by hand.

use std::collections::HashSet;
use std::convert::Infallible;
use std::fmt;
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::sleep;

use crate::folder::{create_private_folder, unusable};
use crate::{FileError, Key};

const POLL_INTERVAL: Duration = Duration::from_millis(500);
/// How long the file must stay the same before it is applied. An editor may empty the file before
/// it writes the new content, which must not disconnect everyone.
const SETTLE_TIME: Duration = Duration::from_millis(100);
const MAX_FILE_BYTES: u64 = 4 * 1024 * 1024;
const MAX_LABEL_CHARACTERS: usize = 64;
const HEADING: &str = "# Computers that may use this relay: on each line a key, then any label.\n";

/// The current set of keys that may listen and dial onward.
pub type AdmittedKeys = watch::Receiver<HashSet<Key>>;

/// The allow list, as the path of its file.
pub struct AllowList(PathBuf);

#[derive(Debug, Default, PartialEq, Eq)]
pub struct AllowListContents {
    /// Each key appears once, in the order of the file.
    pub entries: Vec<AllowedKey>,
    pub bad_lines: Vec<BadLine>,
}

#[derive(Debug, PartialEq, Eq)]
pub struct AllowedKey {
    pub key: Key,
    pub label: Option<Label>,
}

/// A note for the operator. It is a single line, and is safe to print.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Label(String);

/// The number of a line that could not be parsed. Its text is not kept, as it may contain a key.
#[derive(Debug, PartialEq, Eq)]
pub struct BadLine(pub usize);

enum Line {
    Comment,
    Key(AllowedKey),
    Bad,
}

impl AllowList {
    pub fn at(path: PathBuf) -> Self {
        Self(path)
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// A missing file is an empty list.
    pub fn read(&self) -> Result<AllowListContents, FileError> {
        Ok(AllowListContents::parse(&self.text()?))
    }

    /// Returns whether the key is new. If it is already listed, a given label replaces its old one.
    pub fn allow(&self, key: Key, label: Option<Label>) -> Result<bool, FileError> {
        let line = label.as_ref().map_or_else(|| key.to_string(), |name| format!("{key} {name}"));
        self.edit(|lines| {
            let known = lines.iter().position(|line| admits(line, key));
            match known {
                Some(index) if label.is_some() => lines[index] = line,
                Some(_) => {}
                None => lines.push(line),
            }
            known.is_none()
        })
    }

    /// Returns whether the key was there.
    pub fn remove(&self, key: Key) -> Result<bool, FileError> {
        if !self.read()?.entries.iter().any(|entry| entry.key == key) {
            return Ok(false);
        }
        self.edit(|lines| lines.retain(|line| !admits(line, key))).map(|()| true)
    }

    /// Returns the current keys, and a future that reloads them when the file changes and logs any
    /// errors.
    pub fn follow(self) -> Result<(AdmittedKeys, impl Future<Output = Infallible>), FileError> {
        let mut applied = Ok(self.text()?);
        let (keys, admitted) = watch::channel(self.keys(&applied));
        let reloading = async move {
            let read = || self.text().map_err(|error| error.to_string());
            loop {
                sleep(POLL_INTERVAL).await;
                let mut seen = read();
                while seen != applied {
                    sleep(SETTLE_TIME).await;
                    let earlier = std::mem::replace(&mut seen, read());
                    if seen == earlier {
                        keys.send_replace(self.keys(&seen));
                        applied = earlier;
                    }
                }
            }
        };
        Ok((admitted, reloading))
    }

    /// Parses the file's text, and logs its bad lines. A file that could not be read admits nobody.
    fn keys(&self, text: &Result<String, String>) -> HashSet<Key> {
        let text = text.as_ref().inspect_err(|error| tracing::warn!("Admitting nobody. {error}"));
        let listing = AllowListContents::parse(text.map_or("", String::as_str));
        for line in &listing.bad_lines {
            tracing::warn!("{}: {line}", self.0.display());
        }
        listing.entries.iter().map(|entry| entry.key).collect()
    }

    fn text(&self) -> Result<String, FileError> {
        match File::open(&self.0) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(String::new()),
            file => file.and_then(|file| read_text(&file)).map_err(unusable(&self.0)),
        }
    }

    /// Edits the file in place so that it keeps its owner, and under a lock so that concurrent
    /// edits are not lost.
    fn edit<T>(&self, change: impl FnOnce(&mut Vec<String>) -> T) -> Result<T, FileError> {
        let edit = || {
            self.0.parent().map_or(Ok(()), create_private_folder)?;
            let mut file = File::options()
                .read(true)
                .write(true)
                .create(true)
                .truncate(false)
                .open(&self.0)?;
            file.lock()?;
            let text = read_text(&file)?;
            let text = if text.is_empty() { HEADING } else { &text };
            let mut lines = text.lines().map(str::to_owned).collect();
            let result = change(&mut lines);
            let text: String = lines.iter().flat_map(|line| [line, "\n"]).collect();
            file.rewind()?;
            file.write_all(text.as_bytes())?;
            file.set_len(text.len() as u64)?;
            file.sync_all()?;
            Ok(result)
        };
        edit().map_err(unusable(&self.0))
    }
}

fn read_text(file: &File) -> io::Result<String> {
    let mut bytes = Vec::new();
    if file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_FILE_BYTES {
        return Err(io::Error::other(format!("it is over {} MiB", MAX_FILE_BYTES >> 20)));
    }
    Ok(encoding_rs::UTF_8.decode(&bytes).0.replace("\r\n", "\n").replace('\r', "\n"))
}

fn admits(line: &str, key: Key) -> bool {
    matches!(Line::parse(line), Line::Key(entry) if entry.key == key)
}

impl AllowListContents {
    fn parse(text: &str) -> Self {
        let mut listing = Self::default();
        let mut seen = HashSet::new();
        for (index, line) in text.lines().enumerate() {
            match Line::parse(line) {
                Line::Key(entry) if seen.insert(entry.key) => listing.entries.push(entry),
                Line::Key(_) | Line::Comment => {}
                Line::Bad => listing.bad_lines.push(BadLine(index + 1)),
            }
        }
        listing
    }
}

impl Line {
    fn parse(line: &str) -> Self {
        let line = line
            .trim_matches(|character: char| character.is_whitespace() || character == '\u{feff}');
        if line.is_empty() || line.starts_with('#') {
            return Self::Comment;
        }
        let is_separator = |character: char| character.is_whitespace() || ",;#".contains(character);
        let (key, rest) = line.split_once(is_separator).unwrap_or((line, ""));
        // Reject a line with a second key, which would look admitted but would only be a label.
        let has_second_key = rest.split(is_separator).any(|word| word.parse::<Key>().is_ok());
        match key.parse() {
            Ok(key) if !has_second_key => {
                let label = rest.trim_matches(is_separator).chars().take(MAX_LABEL_CHARACTERS);
                let label: String = label
                    .map(|character| if is_printable(character) { character } else { ' ' })
                    .collect();
                Self::Key(AllowedKey { key, label: label.parse().ok() })
            }
            _ => Self::Bad,
        }
    }
}

fn is_printable(character: char) -> bool {
    let breaks_or_reorders_text =
        matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    !character.is_control() && !breaks_or_reorders_text
}

impl FromStr for Label {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim();
        let fits = (1..=MAX_LABEL_CHARACTERS).contains(&text.chars().count());
        (fits && text.chars().all(is_printable) && text.parse::<Key>().is_err())
            .then(|| Self(text.to_owned()))
            .ok_or_else(|| {
                format!(
                    "A label must be a name of 1 to {MAX_LABEL_CHARACTERS} characters, on one line."
                )
            })
    }
}

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl fmt::Display for BadLine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "line {} admits nobody. Start it with one key of 64 hexadecimal digits, or with #.",
            self.0
        )
    }
}
