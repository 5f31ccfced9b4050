//! A plugin adds a sentence to a prompt or a step, and starts a turn through opencode's own API.

use super::{Opencode, plugin};
use crate::hooks::{HookCommand, HookInstaller};
use crate::nudge::Nudging;

struct NudgePlugin;

impl Nudging for Opencode {
    fn hooks(&self) -> &'static dyn HookInstaller {
        &NudgePlugin
    }

    fn is_named_by_process(&self) -> bool {
        true
    }
}

impl HookInstaller for NudgePlugin {
    fn file_name(&self) -> &'static str {
        "plugins/drawbridge-news.js"
    }

    fn plugin(&self, command: &HookCommand) -> Option<String> {
        Some(plugin(&command.line(), include_str!("nudge.js")))
    }
}
