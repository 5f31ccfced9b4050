//! One folder of `tests/snapshots`. Its `wording.txt` has the product's sentences, and the other
//! files have all the rest, so that a change of wording alone touches only that file.

use std::collections::{BTreeMap, HashSet};
use std::fmt::Write;
use std::path::Path;

use serde_json::Value;

use super::placeholders::Placeholders;

const WORDING: &str = "wording";
/// The fields that hold a sentence, unless it is one that the test itself has said.
const SENTENCE_FIELDS: &[&str] = &[
    ".advice",
    ".cause",
    ".description",
    ".failure.detail",
    ".fix",
    ".instructions",
    ".message",
    ".next",
    ".off",
    ".reason",
    ".text",
    ".what",
];
const WIDTH: usize = 120;

pub struct Snapshot {
    name: &'static str,
    pub placeholders: Placeholders,
    own_words: HashSet<String>,
    heading: String,
    /// Each file's text, and the last heading in it.
    files: BTreeMap<&'static str, (String, String)>,
    /// What was last recorded under each file and label.
    latest: BTreeMap<(&'static str, String), Value>,
}

impl Snapshot {
    pub fn new(name: &'static str) -> Self {
        let (placeholders, own_words, heading, files, latest) = Default::default();
        Self { name, placeholders, own_words, heading, files, latest }
    }

    pub fn heading(&mut self, heading: &str) {
        heading.clone_into(&mut self.heading);
    }

    /// The texts in this are the test's own, and so no wording.
    pub fn note_input(&mut self, input: &Value) {
        match input {
            Value::String(text) => drop(self.own_words.insert(text.clone())),
            Value::Array(items) => items.iter().for_each(|item| self.note_input(item)),
            Value::Object(fields) => fields.values().for_each(|field| self.note_input(field)),
            _ => {}
        }
    }

    pub fn write(&mut self, file: &'static str, line: &str) {
        let (text, heading) = self.files.entry(file).or_default();
        if *heading != self.heading {
            heading.clone_from(&self.heading);
            writeln!(text, "{}## {heading}", if text.is_empty() { "" } else { "\n" }).unwrap();
        }
        writeln!(text, "{line}").unwrap();
    }

    pub fn write_wording(&mut self, line: &str) {
        self.write(WORDING, line);
    }

    pub fn record(&mut self, file: &'static str, label: &str, value: &Value) {
        let label = self.placeholders.in_text(label);
        let (structure, sentences) = self.split(value);
        self.write(file, &format!("{label} {}", layout(&structure, 0, label.len())));
        self.write_sentences(&label, &sentences);
    }

    /// Records how all the things whose labels begin with `group` differ from the last call: `+` for
    /// a new one, `~` with the fields that have changed, and `-` for one that has gone.
    pub fn record_changes(&mut self, file: &'static str, group: &str, all: &[(String, Value)]) {
        let is_in_group =
            |key: &(&str, String), _: &mut _| key.0 == file && key.1.starts_with(group);
        let mut earlier: BTreeMap<_, _> = self.latest.extract_if(.., is_in_group).collect();
        for (label, value) in all {
            let label = format!("{group} {}", self.placeholders.in_text(label));
            let (structure, sentences) = self.split(value);
            let before = earlier.remove(&(file, label.clone()));
            let (mark, shown) = match &before {
                None => ('+', Some(structure.clone())),
                Some(before) => ('~', changes(&before[0], &structure)),
            };
            if let Some(shown) = shown {
                self.write(file, &format!("{mark} {label} {}", layout(&shown, 0, label.len())));
            }
            let old = before.as_ref().and_then(|before| before[1].as_array());
            let is_new =
                |line: &&String| old.is_none_or(|old| !old.contains(&line.as_str().into()));
            self.write_sentences(
                &label,
                &sentences.iter().filter(is_new).cloned().collect::<Vec<_>>(),
            );
            self.latest.insert((file, label), Value::Array(vec![structure, sentences.into()]));
        }
        earlier.into_keys().for_each(|(_, label)| self.write(file, &format!("- {label}")));
    }

    pub fn check(self) {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/snapshots").join(self.name);
        let updates = std::env::var_os("UPDATE_SNAPSHOTS").is_some_and(|value| value == "1");
        let mut differences = String::new();
        for (file, (text, _)) in &self.files {
            let path = folder.join(format!("{file}.txt"));
            let stored = std::fs::read_to_string(&path).unwrap_or_default();
            if updates {
                std::fs::create_dir_all(&folder).unwrap();
                std::fs::write(&path, text).unwrap();
            } else if stored != *text {
                let patch = diffy::create_patch(&stored, text).to_string();
                let start: Vec<_> = patch.lines().skip(2).take(60).collect();
                writeln!(differences, "{} differs:\n{}", path.display(), start.join("\n")).unwrap();
            }
        }
        assert!(
            differences.is_empty(),
            "{differences}If that is intended, run the test again with UPDATE_SNAPSHOTS=1."
        );
    }

    fn write_sentences(&mut self, label: &str, sentences: &[String]) {
        sentences.iter().for_each(|sentence| self.write_wording(&format!("{label} {sentence}")));
    }

    fn split(&mut self, value: &Value) -> (Value, Vec<String>) {
        let (mut value, mut sentences) = (value.clone(), Vec::new());
        value.sort_all_objects();
        self.placeholders.apply(&mut value);
        self.take_sentences(&mut value, "", &mut sentences);
        (value, sentences)
    }

    fn take_sentences(&self, value: &mut Value, path: &str, sentences: &mut Vec<String>) {
        match value {
            Value::Object(fields) => fields.iter_mut().for_each(|(name, field)| {
                self.take_sentences(field, &format!("{path}.{name}"), sentences);
            }),
            Value::Array(items) => items.iter_mut().enumerate().for_each(|(index, item)| {
                self.take_sentences(item, &format!("{path}[{index}]"), sentences);
            }),
            Value::String(text) if self.is_sentence(path, text) => {
                sentences.push(format!("{path}: {}", text.replace('\n', "\\n")));
                *value = "<wording>".into();
            }
            _ => {}
        }
    }

    fn is_sentence(&self, path: &str, text: &str) -> bool {
        // A file's preview and a run's transcript have a `text` that is not the product's.
        let is_quoted = path.contains(".preview.") || path.contains(".lines[");
        SENTENCE_FIELDS.iter().any(|field| path.ends_with(field))
            && !is_quoted
            && !self.own_words.contains(text)
    }
}

/// The fields that differ, at any depth. A list is given whole.
fn changes(before: &Value, after: &Value) -> Option<Value> {
    let (Value::Object(before), Value::Object(after)) = (before, after) else {
        return (before != after).then(|| after.clone());
    };
    let changed = after.iter().filter_map(|(name, field)| match before.get(name) {
        Some(earlier) => Some((name.clone(), changes(earlier, field)?)),
        None => Some((name.clone(), field.clone())),
    });
    let gone = before.keys().filter(|name| !after.contains_key(*name));
    let all: serde_json::Map<_, _> =
        changed.chain(gone.map(|name| (name.clone(), "<gone>".into()))).collect();
    (!all.is_empty()).then_some(all.into())
}

/// JSON on one line if it fits after `used` columns, and otherwise with its parts filling lines.
fn layout(value: &Value, indent: usize, used: usize) -> String {
    let inner = indent + 2;
    let part = |name: String, part| name.clone() + &layout(part, inner, inner + name.len());
    let (open, close, parts): (_, _, Vec<_>) = match value {
        Value::Object(fields) => (
            '{',
            '}',
            fields.iter().map(|(name, field)| part(format!("{name}: "), field)).collect(),
        ),
        Value::Array(items) => {
            ('[', ']', items.iter().map(|item| part(String::new(), item)).collect())
        }
        plain => return plain.to_string(),
    };
    let one_line = parts.join(", ");
    if !one_line.contains('\n') && used + one_line.len() <= WIDTH {
        return format!("{open}{one_line}{close}");
    }
    let mut lines = Vec::<String>::new();
    for part in parts {
        match lines.last_mut() {
            Some(line) if inner + line.len() + part.len() <= WIDTH && !part.contains('\n') => {
                write!(line, " {part},").unwrap();
            }
            _ => lines.push(format!("{part},")),
        }
    }
    let lines: String = lines.iter().map(|line| format!("{:inner$}{line}\n", "")).collect();
    format!("{open}\n{lines}{:indent$}{close}", "")
}
