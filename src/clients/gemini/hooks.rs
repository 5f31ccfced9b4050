//! Gemini CLI's hooks.

use std::path::Path;

use serde_json::{Value, json};

use super::Gemini;
use crate::hooks::HookTiming::{Afterwards, BeforeAction};
use crate::hooks::tools::ToolInput;
use crate::hooks::{
    EventKind, HookAnswer, HookCommand, HookInstaller, HookOutput, HookProtocol, InstalledHooks,
    OffSwitch, ToolAction, ToolKind, ToolUse, install,
};
use crate::wake::workspace;
use crate::{non_empty_str, str_or_empty};

impl HookProtocol for Gemini {
    fn recognises(&self, event: &str, _payload: &Value) -> bool {
        matches!(event, "BeforeTool" | "AfterTool" | "AfterAgent")
    }

    fn events(&self) -> &'static [(&'static str, EventKind)] {
        &[
            ("SessionStart", EventKind::SessionStart),
            ("BeforeTool", EventKind::BeforeTool),
            ("AfterTool", EventKind::AfterTool),
            ("AfterAgent", EventKind::Stop),
            ("AfterModel", EventKind::Ignored),
            ("BeforeAgent", EventKind::Ignored),
            ("BeforeModel", EventKind::Ignored),
            ("BeforeToolSelection", EventKind::Ignored),
            ("PreCompress", EventKind::Ignored),
        ]
    }

    fn tools(&self) -> &'static [(&'static str, ToolKind)] {
        &[
            ("run_shell_command", ToolKind::Command),
            ("write_file", ToolKind::Write),
            ("replace", ToolKind::Replace),
            ("read_file", ToolKind::Read),
            ("read_many_files", ToolKind::Special(read_many_files)),
            ("glob", ToolKind::List),
            ("grep_search", ToolKind::Search),
            ("search_file_content", ToolKind::Search),
            ("list_directory", ToolKind::List),
            ("web_fetch", ToolKind::Web),
            ("google_web_search", ToolKind::Web),
        ]
    }

    /// Takes an MCP tool's name from `mcp_context`, because `tool_name` does not show where the
    /// server's name ends.
    fn tool_use<'p>(&self, _event: &str, payload: &'p Value) -> Result<ToolUse<'p>, String> {
        let mut tool = ToolUse::in_usual_fields(payload)?;
        let context = &payload["mcp_context"];
        if let (Some(server), Some(name)) =
            (context["server_name"].as_str(), context["tool_name"].as_str())
        {
            tool.name = format!("mcp__{server}__{name}").into();
        }
        Ok(tool)
    }

    fn output(&self, answer: HookAnswer, _is_before_action: bool) -> HookOutput {
        HookOutput::json(match answer {
            HookAnswer::Pass => return HookOutput::SILENT,
            HookAnswer::Warn(text) | HookAnswer::Summary(text) => json!({ "systemMessage": text }),
            HookAnswer::MustFix(text) | HookAnswer::Remark(text) => {
                let context = json!({ "hookEventName": "AfterTool", "additionalContext": text });
                json!({ "hookSpecificOutput": context })
            }
            HookAnswer::Ask(reason) | HookAnswer::Held(reason) | HookAnswer::Deny(reason) => {
                json!({ "decision": "deny", "reason": reason })
            }
        })
    }

    fn reports_success(&self, payload: &Value) -> bool {
        let response = &payload["tool_response"];
        if payload["mcp_context"]["server_name"] == workspace::SERVER_NAME {
            return workspace::exit_status(str_or_empty(&response["returnDisplay"])) == Some(0);
        }
        let signs_of_failure = ["Exit Code:", "Signal:", "Error:", "cancelled", "background"];
        let looks_successful =
            |output: &str| !signs_of_failure.iter().any(|sign| output.contains(sign));
        response["error"].is_null()
            && payload["tool_input"]["is_background"] != true
            && response["llmContent"].as_str().is_some_and(looks_successful)
    }
}

impl HookInstaller for Gemini {
    fn file_name(&self) -> &'static str {
        "settings.json"
    }

    fn entries(&self, command: &HookCommand) -> Vec<(&'static str, Value)> {
        let table = [
            ("BeforeTool", BeforeAction, None),
            ("AfterTool", Afterwards, Some("run_shell_command|write_file|replace")),
            ("AfterAgent", Afterwards, None),
        ];
        install::entries(&table, |timing| {
            json!({ "hooks": [{
                "name": "drawbridge",
                "type": "command",
                "command": command.line_with_fallback(timing),
                "timeout": timing.timeout_seconds() * 1000,
            }] })
        })
    }

    fn allows_comments(&self) -> bool {
        true
    }

    fn trust_instructions(&self, _is_global: bool) -> Option<String> {
        let instructions = "Gemini CLI runs hooks only in folders that you trust. Trust the folder \
                            when it asks, or with /permissions; /hooks then lists them.";
        Some(instructions.to_owned())
    }

    /// The rule for the nearest folder decides.
    fn is_trusted(&self, hooks: &InstalledHooks) -> bool {
        let settings = (hooks.read_user_file)("settings.json");
        let rules = (hooks.read_user_file)("trustedFolders.json");
        let rules = rules.as_object().into_iter().flatten().filter(|(folder, rule)| {
            let folder = Path::new(folder);
            let parent = folder.parent().filter(|_| *rule == "TRUST_PARENT");
            hooks.project.starts_with(parent.unwrap_or(folder))
        });
        let nearest = rules.max_by_key(|(folder, _)| folder.len());
        settings["security"]["folderTrust"]["enabled"] == false
            || nearest.is_some_and(|(_, rule)| rule != "DO_NOT_TRUST")
    }

    fn off_switch(&self) -> Option<OffSwitch> {
        Some(OffSwitch { file_names: &["settings.json"], key: "hooksConfig.enabled", value: false })
    }
}

fn read_many_files(input: ToolInput) -> Result<ToolAction, String> {
    let lists = ["paths", "include"].into_iter().filter_map(|key| input.arguments[key].as_array());
    Ok(ToolAction::Read(lists.flatten().filter_map(non_empty_str).map(str::to_owned).collect()))
}
