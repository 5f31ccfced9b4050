//! From the text of `sensors.yaml` to sensors and mistakes. Whatever can be read still applies.

use std::path::Path;

use super::pattern::{Anchors, Pattern};
use super::sensor::Sensor;
use super::yaml::{self, Node, SyntaxError, Value};
use super::{Doubt, Tools};
use crate::guard::entry::Verdict;

const LABELS: [&str; 3] = ["name", "description", "message"];
const CONDITIONS: [&str; 7] = [
    "action",
    "tools",
    "patterns",
    "unless",
    "on_file_change",
    "block_if_contains",
    "require_contains",
];

pub struct Mistake {
    pub line: u64,
    /// With the next step.
    pub cause: String,
    pub doubt: Doubt,
}

struct Reader<'a> {
    root: &'a Path,
    path: &'a Path,
    /// Lines of the file above the text that is being read.
    lines_before: u64,
    sensors: Vec<Sensor>,
    mistakes: Vec<Mistake>,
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
            entries.iter().for_each(|entry| self.entry(entry));
        }
    }

    fn entry(&mut self, entry: &Node) {
        let at = line(entry);
        let Value::Map(keys) = &entry.value else {
            return self.note(at, "this is not a rule. Start it with `- name:`".to_owned());
        };
        let first_mistake = self.mistakes.len();
        let mut sensor = Sensor {
            place: format!("{}:{}", self.path.display(), self.lines_before + at),
            root: self.root.to_owned(),
            verdict: Verdict::Warn,
            ..Sensor::default()
        };
        let mut description = None;
        // What `sensor` says of its action and its tools may only be a default.
        let (mut has_action, mut is_understood) = (false, true);
        for (key, node) in keys {
            let before = self.mistakes.len();
            match key.value.as_str() {
                "name" => sensor.name = self.text(node).to_owned(),
                "description" => {
                    description = Some(self.text(node)).filter(|text| !text.is_empty())
                }
                "message" => sensor.message = self.text(node).to_owned(),
                "action" => (sensor.verdict, has_action) = (self.action(node), true),
                "tools" => sensor.tools = self.tools(node),
                "patterns" => sensor.patterns = self.patterns(node, Anchors::Whole),
                "unless" => sensor.unless = self.patterns(node, Anchors::Whole),
                "on_file_change" => self.globs(node, &mut sensor),
                "block_if_contains" => {
                    sensor.block_if_contains = self.patterns(node, Anchors::Line)
                }
                "require_contains" => sensor.require_contains = self.patterns(node, Anchors::Line),
                unknown => {
                    let known = [&LABELS[..], &CONDITIONS].concat().join(", ");
                    let cause = format!("`{}` is not a key", unknown.escape_debug());
                    self.note(line(key), format!("{cause}. Use one of {known}"));
                    is_understood = false;
                }
            }
            // With a condition on content lost, the globs alone would fire on every change.
            if key.value.ends_with("_contains") && self.mistakes.len() > before {
                is_understood = false;
            }
        }
        let has = |key| values(keys, key).next().is_some();
        if self.mistakes.len() == first_mistake
            && let Some(cause) = why_it_never_fires(keys)
        {
            self.note(at, cause.to_owned());
        }
        if !has("name") {
            self.note(at, "this rule has no name. Add `name:`".to_owned());
        }
        let is_on_files = ["on_file_change", "block_if_contains", "require_contains"].map(has);
        let doubt = Doubt {
            verdict: match has_action || is_understood {
                true => sensor.verdict.min(Verdict::Hold),
                false => Verdict::Hold,
            },
            tools: sensor.tools.in_doubt(has("patterns"), is_on_files.contains(&true)),
        };
        for mistake in &mut self.mistakes[first_mistake..] {
            mistake.doubt = doubt.clone();
        }
        if !is_understood && sensor.block_if_contains.len() + sensor.require_contains.len() == 0 {
            sensor.on_file_change = Default::default();
        }
        if sensor.name.is_empty() {
            sensor.name = "unnamed".to_owned();
        }
        if sensor.message.is_empty() {
            sensor.message = description.unwrap_or("A rule of this project covers it.").to_owned();
        }
        self.sensors.push(sensor);
    }

    fn action(&mut self, node: &Node) -> Verdict {
        match &node.value {
            Value::Text(action) if action.eq_ignore_ascii_case("block") => Verdict::Deny,
            Value::Text(action) if action.eq_ignore_ascii_case("hold") => Verdict::Hold,
            Value::Text(action) if action.eq_ignore_ascii_case("warn") => Verdict::Warn,
            _ => {
                self.note(line(node), "this is not an action. Use block, hold or warn".to_owned());
                Verdict::Hold
            }
        }
    }

    /// Every tool, unless all can be read.
    fn tools(&mut self, node: &Node) -> Tools {
        let before = self.mistakes.len();
        let tools = self.each(node, |name| {
            let advice = "Use Bash, Write, Edit or MultiEdit";
            name.parse().map_err(|_| format!("`{}` is not a tool. {advice}", name.escape_debug()))
        });
        Tools(Some(tools).filter(|tools| self.mistakes.len() == before && !tools.is_empty()))
    }

    fn patterns(&mut self, node: &Node, anchors: Anchors) -> Vec<Pattern> {
        self.each(node, |written| {
            if written.contains('\u{8}') {
                return Err(r"in double quotes, \b is a backspace. Use single quotes".to_owned());
            }
            Pattern::new(written, anchors).map_err(|cause| {
                format!("`{written}` is not a regular expression: {cause}. Correct it")
            })
        })
    }

    fn globs(&mut self, node: &Node, sensor: &mut Sensor) {
        self.each(node, |written| {
            let added = sensor.on_file_change.add(written);
            added.map_err(|cause| format!("`{written}` is not a usable glob: {cause}. Correct it"))
        });
    }

    fn each<T>(&mut self, node: &Node, mut read: impl FnMut(&str) -> Result<T, String>) -> Vec<T> {
        let read = items(node).iter().filter_map(|item| {
            let value = match &item.value {
                // A block scalar ends in a line break that nobody means.
                Value::Text(text) => read(text.trim_end_matches('\n')),
                _ => Err(NOT_TEXT.to_owned()),
            };
            value.map_err(|cause| self.note(line(item), cause)).ok()
        });
        read.collect()
    }

    fn text<'n>(&mut self, node: &'n Node) -> &'n str {
        match &node.value {
            Value::Text(text) => return text.trim(),
            Value::Nothing => {}
            _ => self.note(line(node), NOT_TEXT.to_owned()),
        }
        ""
    }

    fn note_syntax(&mut self, SyntaxError { line, cause }: SyntaxError) {
        let advice = "Indent with spaces, and put patterns and globs in single quotes";
        self.note(line, format!("this is not valid YAML: {cause}. {advice}"));
    }

    fn note(&mut self, line: u64, cause: String) {
        self.mistakes.push(Mistake::anywhere(self.lines_before + line, cause));
    }
}

const NOT_TEXT: &str = "this value is not text. Put it in single quotes";

type Keys = [(serde_saphyr::Spanned<String>, Node)];

fn why_it_never_fires(keys: &Keys) -> Option<&'static str> {
    let has = |key| values(keys, key).next().is_some();
    let is_all =
        |node: &Node| matches!(&node.value, Value::Text(text) if text.is_empty() || text == ".*");
    if (has("block_if_contains") || has("require_contains")) && !has("on_file_change") {
        Some("this rule names no files whose content to check. Add `on_file_change: ['*']`")
    } else if !has("patterns") && !has("on_file_change") {
        Some("this rule can never fire. Add `patterns` or `on_file_change`")
    } else if values(keys, "unless").any(is_all) {
        Some("this rule can never fire, because its `unless` matches everything. Narrow it")
    } else if keys.iter().any(|(key, _)| key.value == "tools")
        && !has("tools")
        && !has("on_file_change")
    {
        Some("this rule lists no tools. Name some, or leave `tools` out to cover all")
    } else {
        None
    }
}

fn values<'a>(keys: &'a Keys, name: &'a str) -> impl Iterator<Item = &'a Node> {
    keys.iter().filter(move |(key, _)| key.value == name).flat_map(|(_, node)| items(node))
}

/// One value stands for a list of one.
fn items(node: &Node) -> &[Node] {
    match &node.value {
        Value::Nothing => &[],
        Value::List(items) => items,
        _ => std::slice::from_ref(node),
    }
}

fn line<T>(node: &serde_saphyr::Spanned<T>) -> u64 {
    node.referenced.line().max(1)
}
