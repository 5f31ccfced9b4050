//! Parses `sensors.yaml` into sensors and a list of mistakes. The rules that can be read still
//! apply.

use std::path::Path;

use drawbridge_model::guard::Verdict;

use super::rule::CONDITIONS;
use super::sensor::Sensor;
use super::yaml::{self, SyntaxError, YamlNode, YamlValue, line};
use super::{MistakeEffect, ToolFilter};

pub struct Mistake {
    pub line: u64,
    /// What is wrong, and what to do about it.
    pub cause: String,
    pub effect: MistakeEffect,
}

pub struct SensorParser<'a> {
    pub root: &'a Path,
    pub path: &'a Path,
    /// Lines of the file above the text that is being read.
    pub lines_before: u64,
    pub sensors: Vec<Sensor>,
    pub mistakes: Vec<Mistake>,
}

pub fn parse(text: &str, root: &Path, path: &Path) -> (Vec<Sensor>, Vec<Mistake>) {
    let mut parser =
        SensorParser { root, path, lines_before: 0, sensors: Vec::new(), mistakes: Vec::new() };
    match yaml::parse(text) {
        Ok(document) => parser.document(&document),
        Err(error) => parser.read_entries_separately(text, error),
    }
    (parser.sensors, parser.mistakes)
}

impl Mistake {
    /// A mistake that holds every action, because it is unknown what the rule was meant to cover.
    pub fn anywhere(line: u64, cause: String) -> Self {
        Self {
            line,
            cause,
            effect: MistakeEffect { verdict: Verdict::Hold, tools: ToolFilter(None) },
        }
    }
}

impl SensorParser<'_> {
    fn document(&mut self, document: &YamlNode) {
        let advice = "Start the file with `sensors:` and list the rules below it";
        let keys = match &document.value {
            YamlValue::Null => return,
            YamlValue::Map(keys) => keys,
            _ => {
                self.note(line(document), format!("`sensors:` is missing. {advice}"));
                return self.list(document);
            }
        };
        let has_sensors = keys.iter().any(|(key, _)| key.value == "sensors");
        for (key, node) in keys {
            let at = line(key);
            let key = key.value.as_str();
            let is_nested = matches!(node.value, YamlValue::List(_) | YamlValue::Map(_));
            // Other keys are allowed, as they are in Sensorium. They may give a version or define
            // YAML anchors.
            match (key, &node.value) {
                ("sensors", YamlValue::Null | YamlValue::List(_)) => self.list(node),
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

    /// Parses each entry by itself, so that a syntax error in one leaves the others in force.
    fn read_entries_separately(&mut self, text: &str, file_error: SyntaxError) {
        let mut is_explained = false;
        for (lines_before, item) in yaml::items(text) {
            self.lines_before = lines_before;
            match yaml::parse(&item) {
                Ok(list) => self.list(&list),
                Err(error) => {
                    is_explained |= lines_before < file_error.line;
                    self.note_syntax(error);
                }
            }
        }
        if !is_explained {
            self.lines_before = 0;
            self.note_syntax(file_error);
        }
        self.mistakes.sort_by_key(|mistake| mistake.line);
    }

    fn list(&mut self, list: &YamlNode) {
        if let YamlValue::List(entries) = &list.value {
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
