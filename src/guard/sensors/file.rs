//! From the text of `sensors.yaml` to sensors and mistakes. Whatever can be read still applies.

use std::path::Path;

use drawbridge_model::guard::Verdict;

use super::rule::CONDITIONS;
use super::sensor::Sensor;
use super::yaml::{self, Node, SyntaxError, Value, line};
use super::{Doubt, Tools};

pub struct Mistake {
    pub line: u64,
    /// With the next step.
    pub cause: String,
    pub doubt: Doubt,
}

pub struct Reader<'a> {
    pub root: &'a Path,
    pub path: &'a Path,
    /// Lines of the file above the text that is being read.
    pub lines_before: u64,
    pub sensors: Vec<Sensor>,
    pub mistakes: Vec<Mistake>,
}

pub fn parse(text: &str, root: &Path, path: &Path) -> (Vec<Sensor>, Vec<Mistake>) {
    let (sensors, mistakes) = Default::default();
    let mut reader = Reader { root, path, lines_before: 0, sensors, mistakes };
    match yaml::parse(text) {
        Ok(document) => reader.document(&document),
        Err(error) => reader.salvage(text, error),
    }
    (reader.sensors, reader.mistakes)
}

impl Mistake {
    /// Nothing is known of what the entry was meant to cover.
    pub fn anywhere(line: u64, cause: String) -> Self {
        Self { line, cause, doubt: Doubt { verdict: Verdict::Hold, tools: Tools(None) } }
    }
}

impl Reader<'_> {
    fn document(&mut self, document: &Node) {
        let advice = "Start the file with `sensors:` and list the rules below it";
        let keys = match &document.value {
            Value::Nothing => return,
            Value::Map(keys) => keys,
            _ => {
                self.note(line(document), format!("`sensors:` is missing. {advice}"));
                return self.list(document);
            }
        };
        let has_sensors = keys.iter().any(|(key, _)| key.value == "sensors");
        for (key, node) in keys {
            let (at, key) = (line(key), key.value.as_str());
            let is_nested = matches!(node.value, Value::List(_) | Value::Map(_));
            // Other keys pass, as in Sensorium: a version, or a place for anchors.
            match (key, &node.value) {
                ("sensors", Value::Nothing | Value::List(_)) => self.list(node),
                ("sensors", _) => {
                    self.note(at, "`sensors` is not a list. Start each rule with `- `".to_owned());
                }
                _ if CONDITIONS.contains(&key) => {
                    self.note(at, format!("`{key}` is outside any rule. Indent it like `name`"));
                }
                _ if is_nested && !has_sensors => {
                    self.note(at, format!("`{}` is not read. {advice}", key.escape_debug()));
                }
                _ => {}
            }
        }
    }

    /// Reads each entry by itself, so that a slip in one leaves the others in force.
    fn salvage(&mut self, text: &str, of_whole: SyntaxError) {
        let mut is_explained = false;
        for (lines_before, item) in yaml::items(text) {
            self.lines_before = lines_before;
            match yaml::parse(&item) {
                Ok(list) => self.list(&list),
                Err(error) => {
                    is_explained |= lines_before < of_whole.line;
                    self.note_syntax(error);
                }
            }
        }
        if !is_explained {
            self.lines_before = 0;
            self.note_syntax(of_whole);
        }
        self.mistakes.sort_by_key(|mistake| mistake.line);
    }

    fn list(&mut self, list: &Node) {
        if let Value::List(entries) = &list.value {
            entries.iter().for_each(|entry| self.rule(entry));
        }
    }

    fn note_syntax(&mut self, SyntaxError { line, cause }: SyntaxError) {
        let advice = "Indent with spaces, and put patterns and globs in single quotes";
        self.note(line, format!("this is not valid YAML: {cause}. {advice}"));
    }

    pub fn note(&mut self, line: u64, cause: String) {
        self.mistakes.push(Mistake::anywhere(self.lines_before + line, cause));
    }
}
