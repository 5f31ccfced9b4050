//! `codex queue` starts a turn in an open conversation, once the turn in progress is over.

use serde_json::{Map, Value, json};

use super::Codex;
use crate::hooks::{HookCommand, HookInstaller};
use crate::nudge::{CallOrigin, Nudging, TurnArguments, reporting_handler};

struct NudgeHooks;

impl Nudging for Codex {
    fn hooks(&self) -> &'static dyn HookInstaller {
        &NudgeHooks
    }

    fn origin_of_call(&self, meta: &Map<String, Value>) -> Option<CallOrigin> {
        let turn = meta.get("x-codex-turn-metadata")?;
        Some(CallOrigin {
            conversation: meta.get("threadId")?.as_str()?.to_owned(),
            is_headless: turn["turn_trigger"] == "exec" || turn["thread_source"] != "user",
        })
    }

    fn turn_arguments(&self) -> Option<TurnArguments> {
        Some(|thread, message| {
            vec!["queue".to_owned(), format!("--thread={thread}"), format!("--message={message}")]
        })
    }
}

impl HookInstaller for NudgeHooks {
    fn file_name(&self) -> &'static str {
        Codex.file_name()
    }

    fn entries(&self, command: &HookCommand) -> Vec<(&'static str, Value)> {
        let entry = json!({ "hooks": [reporting_handler(command)] });
        let events = ["UserPromptSubmit", "PostToolUse", "Stop", "Interrupt"];
        events.map(|event| (event, entry.clone())).into()
    }

    fn trust_instructions(&self, _is_global: bool) -> Option<String> {
        Some("Codex will ask you to trust them.".to_owned())
    }
}
