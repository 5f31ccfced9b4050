//! Where each agent keeps its hooks, and what else it needs before it runs them.

use std::path::{Path, PathBuf};

use clap::ValueEnum;
use serde_json::Value;

use super::Folders;
use crate::cli::register::{chosen, read_config};

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Agent {
    ClaudeCode,
    Codex,
    Gemini,
    Cursor,
}

impl Agent {
    pub fn title(self) -> &'static str {
        match self {
            Self::ClaudeCode => "Claude Code",
            Self::Codex => "Codex",
            Self::Gemini => "Gemini CLI",
            Self::Cursor => "Cursor",
        }
    }

    pub fn folder_name(self) -> &'static str {
        match self {
            Self::ClaudeCode => ".claude",
            Self::Codex => ".codex",
            Self::Gemini => ".gemini",
            Self::Cursor => ".cursor",
        }
    }

    pub fn file_name(self) -> &'static str {
        match self {
            Self::ClaudeCode | Self::Gemini => "settings.json",
            Self::Codex | Self::Cursor => "hooks.json",
        }
    }

    /// In a project, the file for one person's settings, if the agent has one beside the team's.
    pub fn personal_file_name(self) -> Option<&'static str> {
        (self == Self::ClaudeCode).then_some("settings.local.json")
    }

    pub fn user_folder(self, home: &Path) -> anyhow::Result<PathBuf> {
        let moved = match self {
            Self::ClaudeCode => chosen("CLAUDE_CONFIG_DIR")?,
            Self::Codex => chosen("CODEX_HOME")?,
            Self::Gemini => chosen("GEMINI_CLI_HOME")?.map(|home| home.join(self.folder_name())),
            Self::Cursor => None,
        };
        Ok(moved.unwrap_or_else(|| home.join(self.folder_name())))
    }

    pub fn trust_step(self, is_global: bool) -> Option<String> {
        let codex = "The guard is not on yet: Codex silently skips hooks that you have not trusted. \
                     Start Codex, type /hooks and trust Drawbridge's three. Do so again whenever \
                     they change.";
        match (self, is_global) {
            (Self::Codex, true) => Some(codex.to_owned()),
            (Self::Codex, false) => {
                Some(format!("{codex} Codex lists them only once you trust this project."))
            }
            (Self::Gemini, _) => Some(
                "Gemini CLI runs hooks only in folders that you trust. Trust the folder when it \
                 asks, or with /permissions; /hooks then lists them."
                    .to_owned(),
            ),
            (Self::Cursor, false) => {
                Some("Cursor runs a project's hooks only in a workspace that you trust.".to_owned())
            }
            _ => None,
        }
    }

    /// The files that switch all hooks off, each with its setting.
    pub(super) fn switches_off(self, folders: &Folders) -> Vec<(PathBuf, String)> {
        let (names, key, off): (&[&str], _, _) = match self {
            Self::ClaudeCode => {
                (&["settings.json", "settings.local.json"], "disableAllHooks", true)
            }
            Self::Codex => (&["config.toml"], "features.hooks", false),
            Self::Gemini => (&["settings.json"], "hooksConfig.enabled", false),
            Self::Cursor => return Vec::new(),
        };
        let is_off = |path: &PathBuf| {
            let text = read_config(path).unwrap_or_default();
            let settings: Option<Value> = match self {
                Self::Codex => toml_edit::de::from_str(&text).ok(),
                _ => json5::from_str(&text).ok(),
            };
            settings.is_some_and(|all| *key.split('.').fold(&all, |value, key| &value[key]) == off)
        };
        let mut folders = vec![&folders.user, &folders.project];
        folders.dedup();
        let files = folders.iter().flat_map(|folder| names.iter().map(|name| folder.join(name)));
        files.filter(is_off).map(|path| (path, format!("{key} to {off}"))).collect()
    }
}
