//! Parses one entry of `sensors`. Its valid parts apply even if other parts have mistakes.

use drawbridge_model::guard::Verdict;
use serde_saphyr::Spanned;

use super::file::SensorParser;
use super::glob::Globs;
use super::pattern::Anchors::{self, Line, Whole};
use super::pattern::Pattern;
use super::sensor::Sensor;
use super::yaml::{YamlNode, YamlValue, line};
use super::{MistakeEffect, SensorTool, ToolFilter};

const LABELS: [&str; 3] = ["name", "description", "message"];
pub const CONDITIONS: [&str; 7] = [
    "action",
    "tools",
    "patterns",
    "unless",
    "on_file_change",
    "block_if_contains",
    "require_contains",
];
const NOT_TEXT: &str = "this value is not text. Put it in single quotes";

type Keys = [(Spanned<String>, YamlNode)];

impl SensorParser<'_> {
    pub fn rule(&mut self, entry: &YamlNode) {
        let at = line(entry);
        let YamlValue::Map(keys) = &entry.value else {
            return self.note(at, "this is not a rule. Start it with `- name:`".to_owned());
        };
        let first_mistake = self.mistakes.len();
        let mut sensor = Sensor {
            name: "unnamed".to_owned(),
            source: format!("{}:{}", self.path.display(), self.lines_before + at),
            root: self.root.to_owned(),
            verdict: Verdict::Warn,
            ..Sensor::default()
        };
        self.fill(&mut sensor, keys);
        if self.mistakes.len() == first_mistake
            && let Some(cause) = why_it_never_fires(keys)
        {
            self.note(at, cause.to_owned());
        }
        if !has(keys, "name") {
            self.note(at, "this rule has no name. Add `name:`".to_owned());
        }
        for mistake in &mut self.mistakes[first_mistake..] {
            mistake.effect = effect(&sensor, keys);
        }
        // If the conditions on content were invalid, the globs alone would match every change, so
        // drop them too.
        if (checks_content(keys) || has_unknown(keys)) && !sensor.checks_content() {
            sensor.on_file_change = Globs::default();
        }
        self.sensors.push(sensor);
    }

    fn fill(&mut self, sensor: &mut Sensor, keys: &Keys) {
        let mut message = None;
        let mut description = None;
        for (key, node) in keys {
            match key.value.as_str() {
                "name" => self.text(node).unwrap_or("unnamed").clone_into(&mut sensor.name),
                "description" => description = self.text(node),
                "message" => message = self.text(node),
                "action" => sensor.verdict = self.action(node),
                "tools" => sensor.tools = self.tools(node),
                "patterns" => sensor.patterns = self.patterns(node, Whole),
                "unless" => sensor.unless = self.patterns(node, Whole),
                "on_file_change" => self.globs(node, sensor),
                "block_if_contains" => sensor.block_if_contains = self.patterns(node, Line),
                "require_contains" => sensor.require_contains = self.patterns(node, Line),
                unknown => {
                    let known = [&LABELS[..], &CONDITIONS].concat().join(", ");
                    let cause = format!("`{}` is not a key", unknown.escape_debug());
                    self.note(line(key), format!("{cause}. Use one of {known}"));
                }
            }
        }
        let message = message.or(description).unwrap_or("A rule of this project covers it.");
        message.clone_into(&mut sensor.message);
    }

    fn action(&mut self, node: &YamlNode) -> Verdict {
        match &node.value {
            YamlValue::Text(action) if action.eq_ignore_ascii_case("block") => Verdict::Deny,
            YamlValue::Text(action) if action.eq_ignore_ascii_case("hold") => Verdict::Hold,
            YamlValue::Text(action) if action.eq_ignore_ascii_case("warn") => Verdict::Warn,
            _ => {
                self.note(line(node), "this is not an action. Use block, hold or warn".to_owned());
                Verdict::Hold
            }
        }
    }

    /// Reads the value of `tools`. If any name is invalid, the rule applies to all tools.
    fn tools(&mut self, node: &YamlNode) -> ToolFilter {
        let before = self.mistakes.len();
        let tools = self.each(node, |name| {
            let advice = "Use Bash, Write, Edit or MultiEdit";
            name.parse().map_err(|_| format!("`{}` is not a tool. {advice}", name.escape_debug()))
        });
        ToolFilter(Some(tools).filter(|tools| self.mistakes.len() == before && !tools.is_empty()))
    }

    fn patterns(&mut self, node: &YamlNode, anchors: Anchors) -> Vec<Pattern> {
        self.each(node, |written| {
            if written.contains('\u{8}') {
                return Err(r"in double quotes, \b is a backspace. Use single quotes".to_owned());
            }
            Pattern::new(written, anchors).map_err(|cause| {
                format!("`{written}` is not a regular expression: {cause}. Correct it")
            })
        })
    }

    fn globs(&mut self, node: &YamlNode, sensor: &mut Sensor) {
        self.each(node, |written| {
            let added = sensor.on_file_change.add(written);
            added.map_err(|cause| format!("`{written}` is not a usable glob: {cause}. Correct it"))
        });
    }

    fn each<T>(
        &mut self,
        node: &YamlNode,
        mut read: impl FnMut(&str) -> Result<T, String>,
    ) -> Vec<T> {
        let read = items(node).iter().filter_map(|item| {
            let value = match &item.value {
                // A YAML block scalar ends in a line break, which is not part of the pattern.
                YamlValue::Text(text) => read(text.trim_end_matches('\n')),
                _ => Err(NOT_TEXT.to_owned()),
            };
            value.map_err(|cause| self.note(line(item), cause)).ok()
        });
        read.collect()
    }

    fn text<'n>(&mut self, node: &'n YamlNode) -> Option<&'n str> {
        match &node.value {
            YamlValue::Text(text) => return Some(text.trim()).filter(|text| !text.is_empty()),
            YamlValue::Null => {}
            _ => self.note(line(node), NOT_TEXT.to_owned()),
        }
        None
    }
}

/// What applies instead of a rule that has a mistake.
fn effect(sensor: &Sensor, keys: &Keys) -> MistakeEffect {
    // The unknown key may be a misspelt `action`.
    let is_action_known = has(keys, "action") || !has_unknown(keys);
    let verdict = if is_action_known { sensor.verdict.min(Verdict::Hold) } else { Verdict::Hold };
    if !has(keys, "on_file_change") && !checks_content(keys) {
        return MistakeEffect { verdict, tools: sensor.tools.clone() };
    }
    // A rule on files covers them whatever `tools` says.
    let mut tools = vec![SensorTool::Write, SensorTool::Edit, SensorTool::MultiEdit];
    tools.extend(
        (has(keys, "patterns") && sensor.tools.cover_commands()).then_some(SensorTool::Bash),
    );
    MistakeEffect { verdict, tools: ToolFilter(Some(tools)) }
}

fn why_it_never_fires(keys: &Keys) -> Option<&'static str> {
    let is_on_files = has(keys, "on_file_change");
    let has_no_tools =
        keys.iter().any(|(key, node)| key.value == "tools" && items(node).is_empty());
    let matches_all = |node: &YamlNode| match &node.value {
        YamlValue::Text(text) => text.is_empty() || text == ".*",
        _ => false,
    };
    if checks_content(keys) && !is_on_files {
        Some("this rule names no files whose content to check. Add `on_file_change: ['*']`")
    } else if !has(keys, "patterns") && !is_on_files {
        Some("this rule can never fire. Add `patterns` or `on_file_change`")
    } else if values(keys, "unless").any(matches_all) {
        Some("this rule can never fire, because its `unless` matches everything. Narrow it")
    } else if has_no_tools && !is_on_files {
        Some("this rule lists no tools. Name some, or leave `tools` out to cover all")
    } else {
        None
    }
}

fn checks_content(keys: &Keys) -> bool {
    has(keys, "block_if_contains") || has(keys, "require_contains")
}

fn has_unknown(keys: &Keys) -> bool {
    let mut names = keys.iter().map(|(key, _)| key.value.as_str());
    names.any(|name| !LABELS.contains(&name) && !CONDITIONS.contains(&name))
}

fn has(keys: &Keys, name: &str) -> bool {
    values(keys, name).next().is_some()
}

fn values<'a>(keys: &'a Keys, name: &'a str) -> impl Iterator<Item = &'a YamlNode> {
    keys.iter().filter(move |(key, _)| key.value == name).flat_map(|(_, node)| items(node))
}

/// The items of a list. A single value counts as a list with one item.
fn items(node: &YamlNode) -> &[YamlNode] {
    match &node.value {
        YamlValue::Null => &[],
        YamlValue::List(items) => items,
        _ => std::slice::from_ref(node),
    }
}
