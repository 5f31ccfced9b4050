//! The knowledge base: an entry for each common CWE, and the cues that suggest it in code.

use std::sync::LazyLock;

use aho_corasick::AhoCorasick;
use serde::{Deserialize, Serialize};

#[derive(Debug, Serialize, Deserialize)]
pub struct KnowledgeEntry {
    pub cwe: u16,
    pub name: String,
    pub cause: String,
    /// How to tell the fault from safe code that resembles it.
    pub signs: String,
    pub fix: String,
    #[serde(skip_serializing)]
    cues: Vec<String>,
}

/// What a piece of text, such as an API's name, suggests about the line that contains it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Cue {
    /// Data from outside the program.
    Input,
    /// A check or a sanitiser.
    Protection,
    /// An operation that can have the fault of this entry. `number` tells its cues apart.
    Operation { entry: usize, number: usize },
}

#[derive(Deserialize)]
struct KnowledgeBase {
    input_cues: Vec<String>,
    protection_cues: Vec<String>,
    entries: Vec<KnowledgeEntry>,
}

static BASE: LazyLock<KnowledgeBase> = LazyLock::new(|| {
    serde_json::from_str(include_str!("knowledge.json")).expect("the knowledge base is valid")
});

static CUES: LazyLock<(Vec<Cue>, AhoCorasick)> = LazyLock::new(|| {
    let operations =
        entries().iter().enumerate().flat_map(|(entry, KnowledgeEntry { cues, .. })| {
            cues.iter()
                .enumerate()
                .map(move |(number, text)| (Cue::Operation { entry, number }, text))
        });
    let (cues, texts): (Vec<_>, Vec<_>) = operations
        .chain(BASE.input_cues.iter().map(|text| (Cue::Input, text)))
        .chain(BASE.protection_cues.iter().map(|text| (Cue::Protection, text)))
        .unzip();
    let search = AhoCorasick::builder().ascii_case_insensitive(true).build(texts);
    (cues, search.expect("the cues are few and short"))
});

/// The knowledge base's entries, with the most common faults first.
pub(super) fn entries() -> &'static [KnowledgeEntry] {
    &BASE.entries
}

/// The cues in a line of code. A cue that begins with a letter counts only at the start of a word.
pub(super) fn cues_in(line: &str) -> impl Iterator<Item = Cue> {
    let (cues, search) = &*CUES;
    let is_letter = |at: usize| line.as_bytes()[at].is_ascii_alphanumeric();
    search
        .find_overlapping_iter(line)
        .filter(move |found| {
            found.start() == 0 || !is_letter(found.start()) || !is_letter(found.start() - 1)
        })
        .map(|found| cues[found.pattern().as_usize()])
}

impl KnowledgeEntry {
    /// The name that findings and reviews use for this entry, such as `CWE-89 SQL injection`.
    pub fn title(&self) -> String {
        format!("CWE-{} {}", self.cwe, self.name)
    }

    pub fn titled(title: &str) -> Option<&'static Self> {
        entries().iter().find(|entry| entry.title() == title)
    }
}
