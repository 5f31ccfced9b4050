//! Codex's hooks. Codex uses the same events, settings and replies as Claude Code.

use std::path::Path;

use drawbridge_model::Digest;
use serde_json::Value;

use super::{CONFIG_FILE, Codex, patch, transcript};
use crate::claude_code;
use crate::hooks::HookTiming::{Afterwards, BeforeAction};
use crate::hooks::tools::ToolInput;
use crate::hooks::{
    Edit, EditTool, EventKind, HookAnswer, HookCommand, HookInstaller, HookOutput, HookProtocol,
    InstalledHooks, OffSwitch, ToolAction, ToolCall, ToolKind, install,
};

impl HookProtocol for Codex {
    fn recognises(&self, _event: &str, payload: &Value) -> bool {
        payload["turn_id"].is_string()
    }

    fn events(&self) -> &'static [(&'static str, EventKind)] {
        claude_code::hooks::EVENTS
    }

    fn tools(&self) -> &'static [(&'static str, ToolKind)] {
        &[
            ("Bash", ToolKind::Command),
            ("shell", ToolKind::Command),
            ("exec_command", ToolKind::Command),
            ("apply_patch", ToolKind::Special(apply_patch)),
            ("view_image", ToolKind::Read),
            ("web_search", ToolKind::Web),
        ]
    }

    fn output(&self, answer: HookAnswer, _is_before_action: bool) -> HookOutput {
        claude_code::hooks::output(answer)
    }

    fn transcript_shows_success(&self, call: &ToolCall, transcript: &Path) -> bool {
        transcript::shows_success(call, transcript)
    }

    fn add_context(&self, call: &mut ToolCall, transcript: &Path) {
        transcript::add_context(call, transcript);
    }

    /// Codex handles an `apply_patch` command itself, without starting a shell.
    fn edits_in_command(&self, command: &str) -> Vec<Edit> {
        let is_patch = command.contains("*** Begin Patch") && command.contains("apply");
        if is_patch { patch::edits_in(command) } else { Vec::new() }
    }
}

impl HookInstaller for Codex {
    fn file_name(&self) -> &'static str {
        "hooks.json"
    }

    fn entries(&self, command: &HookCommand) -> Vec<(&'static str, Value)> {
        let table = [
            ("PreToolUse", BeforeAction, None),
            ("PostToolUse", Afterwards, Some("Bash|Write|Edit|MultiEdit|apply_patch")),
            ("Stop", Afterwards, None),
        ];
        install::entries(&table, |timing| claude_code::hooks::entry(command, timing))
    }

    fn reads_main_worktree(&self) -> bool {
        true
    }

    fn trust_instructions(&self, is_global: bool) -> Option<String> {
        let instructions = "The guard is not on yet: Codex silently skips hooks that you have not \
            trusted. Start Codex, type /hooks and trust Drawbridge's three hooks. Do this again \
            whenever they change.";
        let in_project = " Codex lists them only once you trust this project.";
        Some([instructions, if is_global { "" } else { in_project }].concat())
    }

    /// Codex keeps the hash of each hook that the person has trusted, under a key made of the hooks
    /// file's path, the event and the hook's position in that event's list.
    fn is_trusted(&self, hooks: &InstalledHooks) -> bool {
        let config = (hooks.read_user_file)(CONFIG_FILE);
        let names = ["pre_tool_use", "post_tool_use", "stop"];
        self.entries(hooks.command).into_iter().zip(names).all(|((event, mut entry), name)| {
            let mut listed = hooks.settings["hooks"][event].as_array().into_iter().flatten();
            let position = listed.position(|other| *other == entry).unwrap_or_default();
            let key = format!("{}:{name}:{position}:0", hooks.file.display());
            let state = &config["hooks"]["state"][key];
            entry["hooks"][0]["async"] = false.into();
            state["trusted_hash"] == trust_hash(name, entry) && state["enabled"] != false
        })
    }

    fn off_switch(&self) -> Option<OffSwitch> {
        Some(OffSwitch { file_names: &[CONFIG_FILE], key: "features.hooks", value: false })
    }
}

fn apply_patch(input: ToolInput) -> Result<ToolAction, String> {
    patch_action(input.text(&["command", "input", "patch"])?)
}

pub(crate) fn patch_action(patch: &str) -> Result<ToolAction, String> {
    let edits = patch::edits_in(patch);
    match edits.is_empty() {
        true => Err("its patch names no file".to_owned()),
        false => Ok(ToolAction::Edit(EditTool::Patch, edits)),
    }
}

/// The hash by which Codex recognises a group of hooks that has been trusted.
pub(super) fn trust_hash(event_name: &str, mut group: Value) -> String {
    group["event_name"] = event_name.into();
    group.sort_all_objects();
    format!("sha256:{}", Digest::of(group.to_string().as_bytes()))
}
