//! Edits the hooks in a client's settings. Everything else stays exactly as it is, including order,
//! comments and line endings.

use std::cell::RefCell;
use std::collections::HashSet;
use std::fmt;
use std::path::Path;

use anyhow::{Context, ensure};
use drawbridge_clients::hooks::{HookCommand, HookInstaller};
use drawbridge_clients::mcp::to_syntax;
use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstArray, CstNode, CstObject, CstRootNode};

use crate::cli::client_config::read_config;

pub enum HookSettings {
    Json(JsonSettings),
    /// A JavaScript plugin. Drawbridge writes the whole file.
    Plugin {
        text: RefCell<String>,
        installer: &'static dyn HookInstaller,
    },
}

pub struct JsonSettings {
    document: CstRootNode,
    root: CstObject,
    installer: &'static dyn HookInstaller,
}

impl HookSettings {
    pub fn read(path: &Path, installer: &'static dyn HookInstaller) -> anyhow::Result<Self> {
        let text = read_config(path)?;
        Ok(match installer.file_name().ends_with(".js") {
            true => Self::Plugin { text: text.into(), installer },
            false => Self::Json(JsonSettings::parse(text, installer)?),
        })
    }

    pub fn add(&self, hook: &HookCommand) -> anyhow::Result<()> {
        match self {
            Self::Json(settings) => settings.add(hook),
            Self::Plugin { text, installer } => {
                ensure!(self.remove(hook) || self.is_empty(), "it is another plugin");
                text.replace(installer.plugin(hook).unwrap_or_default());
                Ok(())
            }
        }
    }

    /// Returns whether there was anything to remove.
    pub fn remove(&self, hook: &HookCommand) -> bool {
        match self {
            Self::Json(settings) => settings.remove(hook),
            Self::Plugin { text, .. } => {
                let call = format!(" {} --agent {}", hook.subcommand, hook.client.option_name());
                let is_ours = text.borrow().contains(&call);
                is_ours && !text.take().is_empty()
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        match self {
            Self::Json(settings) => settings.is_empty(),
            Self::Plugin { text, .. } => text.borrow().trim().is_empty(),
        }
    }
}

impl JsonSettings {
    /// Accepts only the syntax that the client accepts. With any other, the client would silently
    /// run without the hooks.
    fn parse(text: String, installer: &'static dyn HookInstaller) -> anyhow::Result<Self> {
        let options = ParseOptions {
            allow_comments: installer.allows_comments(),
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
        // Parse twice, because the syntax tree's parser accepts comments whatever the options say.
        jsonc_parser::parse_to_value(&text, &options)?;
        let text = if text.trim().is_empty() { "{}\n" } else { &text };
        let document = CstRootNode::parse(text, &options)?;
        let root = document.object_value_or_create().context("it is not a JSON object")?;
        // If a key appears twice, the client uses the last one, but an edit would change the first.
        for object in root.object_value("hooks").iter().chain([&root]) {
            let mut seen = HashSet::new();
            for name in object.properties().iter().filter_map(|property| property.decoded_name()) {
                ensure!(seen.insert(name.clone()), "it has the key {name:?} twice");
            }
        }
        Ok(Self { document, root, installer })
    }

    /// An existing entry keeps its position, because Codex remembers trusted hooks by position.
    fn add(&self, hook: &HookCommand) -> anyhow::Result<()> {
        if let Some(version) = self.installer.required_version()
            && self.root.get("version").is_none()
        {
            self.root.insert(0, "version", version.into());
        }
        let events = self.root.object_value_or_create("hooks").context("hooks is not an object")?;
        for (event, entry) in self.installer.entries(hook) {
            let list = events.array_value_or_create(event);
            let list = list.with_context(|| format!("hooks.{event} is not a list"))?;
            let our_entries = our_entries(&list, hook);
            if let [(position, _)] = our_entries.as_slice()
                && list.elements()[*position].to_serde_value().as_ref() == Some(&entry)
            {
                continue;
            }
            let position = our_entries.first().map_or(usize::MAX, |(position, _)| *position);
            our_entries.into_iter().for_each(|(_, node)| node.remove());
            list.insert(position.min(list.elements().len()), to_syntax(entry));
        }
        Ok(())
    }

    /// Also removes any list or object that this leaves empty. Returns whether there was anything
    /// to remove.
    fn remove(&self, hook: &HookCommand) -> bool {
        let Some(section) = self.root.get("hooks") else { return false };
        let Some(events) = section.object_value() else { return false };
        let mut found = false;
        for event in events.properties() {
            let Some(list) = event.array_value() else { continue };
            let our_entries = our_entries(&list, hook);
            if our_entries.is_empty() {
                continue;
            }
            found = true;
            our_entries.into_iter().for_each(|(_, node)| node.remove());
            if list.elements().is_empty() {
                event.remove();
            }
        }
        if found && events.properties().is_empty() {
            section.remove();
        }
        found
    }

    fn is_empty(&self) -> bool {
        let text: String = self.document.to_string().split_whitespace().collect();
        let is_only_version = |version| text == format!(r#"{{"version":{version}}}"#);
        text == "{}" || self.installer.required_version().is_some_and(is_only_version)
    }
}

impl fmt::Display for HookSettings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Json(settings) => settings.document.fmt(f),
            Self::Plugin { text, .. } => text.borrow().fmt(f),
        }
    }
}

/// Our entries, or our handlers in entries that also hold others, each with its entry's position.
fn our_entries(list: &CstArray, hook: &HookCommand) -> Vec<(usize, CstNode)> {
    let is_ours = |handler: &CstNode| {
        let handler = handler.to_serde_value().unwrap_or_default();
        handler["command"].as_str().is_some_and(|command| hook.matches(command))
    };
    let mut found = Vec::new();
    for (position, entry) in list.elements().into_iter().enumerate() {
        let handlers = entry.as_object().and_then(|entry| entry.array_value("hooks"));
        let handlers = handlers.map(|handlers| handlers.elements()).unwrap_or_default();
        if is_ours(&entry) || (!handlers.is_empty() && handlers.iter().all(is_ours)) {
            found.push((position, entry));
        } else {
            found.extend(handlers.into_iter().filter(is_ours).map(|handler| (position, handler)));
        }
    }
    found
}
