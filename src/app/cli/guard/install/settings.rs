//! Edits an agent's settings and keeps the rest to the letter: order, comments and line ends.

use std::collections::HashSet;
use std::fmt;
use std::path::Path;

use anyhow::{Context, ensure};
use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstArray, CstInputValue, CstNode, CstObject, CstRootNode};
use serde_json::Value;

use super::agent::Agent;
use super::hooks::Hooks;
use crate::cli::register::read_config;

pub struct Settings {
    document: CstRootNode,
    root: CstObject,
    agent: Agent,
}

impl Settings {
    /// Accepts only what the agent does: it would silently run without the hooks in other files.
    pub fn read(path: &Path, agent: Agent) -> anyhow::Result<Self> {
        let text = read_config(path)?;
        let options = ParseOptions {
            allow_comments: matches!(agent, Agent::Gemini | Agent::Cursor),
            allow_loose_object_property_names: false,
            allow_trailing_commas: false,
            allow_missing_commas: false,
            allow_single_quoted_strings: false,
            allow_hexadecimal_numbers: false,
            allow_unary_plus_numbers: false,
            allow_bare_decimal_point_numbers: false,
            allow_non_finite_numbers: false,
            allow_extended_string_escapes: false,
        };
        // The tree's own parser takes comments whatever the options say.
        jsonc_parser::parse_to_value(&text, &options)?;
        let text = if text.trim().is_empty() { "{}\n" } else { &text };
        let document = CstRootNode::parse(text, &options)?;
        let root = document.object_value_or_create().context("it is not a JSON object")?;
        // The agent takes the last of two equal keys, and an edit would go to the first.
        for object in root.object_value("hooks").iter().chain([&root]) {
            let mut seen = HashSet::new();
            for name in object.properties().iter().filter_map(|property| property.decoded_name()) {
                ensure!(seen.insert(name.clone()), "it has the key {name:?} twice");
            }
        }
        Ok(Self { document, root, agent })
    }

    /// An entry of ours is replaced where it stands, because Codex trusts hooks by their place.
    pub fn add(&self, hooks: &Hooks) -> anyhow::Result<()> {
        if self.agent == Agent::Cursor && self.root.get("version").is_none() {
            self.root.insert(0, "version", 1.into());
        }
        let events = self.root.object_value_or_create("hooks").context("hooks is not an object")?;
        for (event, entry) in hooks.entries() {
            let list = events.array_value_or_create(event);
            let list = list.with_context(|| format!("hooks.{event} is not a list"))?;
            let ours = ours(&list, hooks);
            if let [(place, _)] = ours.as_slice()
                && list.elements()[*place].to_serde_value().as_ref() == Some(&entry)
            {
                continue;
            }
            let place = ours.first().map_or(usize::MAX, |(place, _)| *place);
            ours.into_iter().for_each(|(_, node)| node.remove());
            list.insert(place.min(list.elements().len()), input(entry));
        }
        Ok(())
    }

    /// Also removes what that leaves empty. Says whether there was anything to remove.
    pub fn remove(&self, hooks: &Hooks) -> bool {
        let Some(section) = self.root.get("hooks") else { return false };
        let Some(events) = section.object_value() else { return false };
        let mut found = false;
        for event in events.properties() {
            let Some(list) = event.array_value() else { continue };
            let ours = ours(&list, hooks);
            if ours.is_empty() {
                continue;
            }
            found = true;
            ours.into_iter().for_each(|(_, node)| node.remove());
            if list.elements().is_empty() {
                event.remove();
            }
        }
        if found && events.properties().is_empty() {
            section.remove();
        }
        found
    }

    pub fn holds_nothing(&self) -> bool {
        let text: String = self.to_string().split_whitespace().collect();
        text == "{}" || (self.agent == Agent::Cursor && text == r#"{"version":1}"#)
    }
}

impl fmt::Display for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.document.fmt(f)
    }
}

/// Our entries, or our handlers in entries that also hold others, each with its entry's place.
fn ours(list: &CstArray, hooks: &Hooks) -> Vec<(usize, CstNode)> {
    let is_ours = |handler: &CstNode| {
        let handler = handler.to_serde_value().unwrap_or_default();
        handler["command"].as_str().is_some_and(|command| hooks.is_ours(command))
    };
    let mut found = Vec::new();
    for (place, entry) in list.elements().into_iter().enumerate() {
        let handlers = entry.as_object().and_then(|entry| entry.array_value("hooks"));
        let handlers = handlers.map(|handlers| handlers.elements()).unwrap_or_default();
        if is_ours(&entry) || (!handlers.is_empty() && handlers.iter().all(is_ours)) {
            found.push((place, entry));
        } else {
            found.extend(handlers.into_iter().filter(is_ours).map(|handler| (place, handler)));
        }
    }
    found
}

fn input(value: Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(truth) => truth.into(),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => text.into(),
        Value::Array(items) => CstInputValue::Array(items.into_iter().map(input).collect()),
        Value::Object(keys) => {
            CstInputValue::Object(keys.into_iter().map(|(key, item)| (key, input(item))).collect())
        }
    }
}
