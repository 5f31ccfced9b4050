//! The entries that make each agent call `drawbridge hook`, such that a failure never means allow.

use std::path::Path;

use serde_json::{Value, json};

use super::agent::Agent;

/// Far beyond the hour that a hold may wait. Gemini CLI runs the tool when its hook times out.
const BEFORE_TOOL_SECONDS: u64 = 24 * 60 * 60;
const OTHER_SECONDS: u64 = 60;
/// Status 2 blocks only with a word on stderr, and a crash or a missing program gives another.
const OR_BLOCK: &str = "|| { echo 'The Drawbridge guard did not pass this. If it is broken or has \
                        moved, ask the person to run drawbridge guard init again.' >&2; exit 2; }";
/// Only status 1 is harmless to every agent. Others can keep it from ever stopping.
const OR_GO_ON: &str = "|| exit 1";

pub struct Hooks {
    pub agent: Agent,
    pub program: String,
    /// What goes before `hook`.
    pub options: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
enum Moment {
    Before,
    After,
}

impl Hooks {
    /// Each event with the entry for its list.
    pub fn entries(&self) -> Vec<(&'static str, Value)> {
        use Moment::{After, Before};
        let events: &[_] = match self.agent {
            // That a tool has run is the only sign that the person approved it at the prompt.
            Agent::ClaudeCode => &[
                ("PreToolUse", Before, None),
                ("PostToolUse", After, None),
                ("PostToolUseFailure", After, None),
                ("Stop", After, None),
            ],
            Agent::Codex => &[
                ("PreToolUse", Before, None),
                ("PostToolUse", After, Some("Bash|Write|Edit|MultiEdit|apply_patch")),
                ("Stop", After, None),
            ],
            Agent::Gemini => &[
                ("BeforeTool", Before, None),
                ("AfterTool", After, Some("run_shell_command|write_file|replace")),
                ("AfterAgent", After, None),
            ],
            // `preToolUse` leaves out the tools of the first two, or each would be judged twice.
            Agent::Cursor => &[
                ("beforeShellExecution", Before, None),
                ("beforeMCPExecution", Before, None),
                ("preToolUse", Before, Some("^(?!Shell$|MCP:)")),
                ("afterShellExecution", After, None),
                ("postToolUse", After, Some("^(Write|StrReplace)$")),
                ("stop", After, None),
            ],
        };
        events.iter().map(|&(event, moment, tools)| (event, self.entry(moment, tools))).collect()
    }

    /// Wherever the program and its home were when the command was written.
    pub fn is_ours(&self, command: &str) -> bool {
        let words = shlex::split(command).unwrap_or_default();
        let words: Vec<&str> = words.iter().map(String::as_str).collect();
        let ([program, "--home", _, rest @ ..] | [program, rest @ ..]) = words.as_slice() else {
            return false;
        };
        let name = Path::new(program).file_name().unwrap_or_default();
        let is_drawbridge = name.to_string_lossy().starts_with("drawbridge")
            || Path::new(&self.program).file_name() == Some(name);
        is_drawbridge && rest.starts_with(&["hook", "--agent", &self.agent.to_string()])
    }

    fn entry(&self, moment: Moment, tools: Option<&str>) -> Value {
        let words = [&self.program].into_iter().chain(&self.options);
        let words: Vec<_> = words.map(|word| shell_escape::unix::escape(word.into())).collect();
        let call = format!("{} hook --agent {}", words.join(" "), self.agent);
        let is_before = moment == Moment::Before;
        let (fallback, seconds) =
            if is_before { (OR_BLOCK, BEFORE_TOOL_SECONDS) } else { (OR_GO_ON, OTHER_SECONDS) };
        let command = format!("{call} {fallback}");
        let handler = match self.agent {
            Agent::ClaudeCode | Agent::Codex if is_before => json!({
                "type": "command", "command": command, "timeout": seconds, "onFailure": "block",
            }),
            Agent::ClaudeCode | Agent::Codex => {
                json!({ "type": "command", "command": command, "timeout": seconds })
            }
            Agent::Gemini => json!({
                "name": "drawbridge", "type": "command", "command": command,
                "timeout": seconds * 1000,
            }),
            Agent::Cursor => {
                json!({ "command": call, "timeout": seconds, "failClosed": is_before })
            }
        };
        let mut entry =
            if self.agent == Agent::Cursor { handler } else { json!({ "hooks": [handler] }) };
        if let Some(tools) = tools {
            entry["matcher"] = json!(tools);
        }
        entry
    }
}
