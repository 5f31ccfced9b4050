//! What the hook prints. To pass, it stays silent where it can: "allow" skips Claude Code's own prompt.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::HookDialect;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HookAnswer {
    Pass,
    /// It runs, and the agent and the person are told this.
    Warn(String),
    /// The client's own prompt decides.
    Ask(String),
    /// It was held, and not released.
    Held(String),
    Deny(String),
    /// After a write, the agent is told to mend it.
    Mend(String),
    /// After a write, the agent is told this.
    Remark(String),
    /// For the person, at the end of a turn.
    Summary(String),
}

pub struct HookOutput {
    pub json: Option<Value>,
    /// Exit with status 2, and this on standard error.
    pub refusal: Option<String>,
}

impl HookAnswer {
    /// `is_gate` says that an action waits for this answer.
    pub fn printed(self, dialect: HookDialect, is_gate: bool) -> HookOutput {
        let refusal = match &self {
            Self::Ask(reason) | Self::Held(reason) | Self::Deny(reason) => Some(reason.clone()),
            _ => None,
        };
        let json = match dialect {
            HookDialect::ClaudeCode | HookDialect::Codex => self.for_claude_code_or_codex(),
            HookDialect::Gemini => self.for_gemini(),
            HookDialect::Cursor => Some(self.for_cursor(is_gate)),
            HookDialect::Plain => Some(self.plain()),
        };
        HookOutput { json, refusal: refusal.filter(|_| dialect == HookDialect::Plain) }
    }

    fn for_claude_code_or_codex(self) -> Option<Value> {
        let (decision, reason) = match self {
            Self::Pass => return None,
            Self::Summary(text) => return Some(json!({ "systemMessage": text })),
            Self::Warn(text) => {
                let context = json!({ "hookEventName": "PreToolUse", "additionalContext": text });
                return Some(json!({ "systemMessage": text, "hookSpecificOutput": context }));
            }
            Self::Mend(text) => return Some(json!({ "decision": "block", "reason": text })),
            Self::Remark(text) => return Some(context_after("PostToolUse", text)),
            Self::Ask(reason) => ("ask", reason),
            Self::Held(reason) | Self::Deny(reason) => ("deny", reason),
        };
        Some(json!({ "hookSpecificOutput": {
            "hookEventName": "PreToolUse",
            "permissionDecision": decision,
            "permissionDecisionReason": reason,
        } }))
    }

    fn for_gemini(self) -> Option<Value> {
        match self {
            Self::Pass => None,
            Self::Warn(text) | Self::Summary(text) => Some(json!({ "systemMessage": text })),
            Self::Mend(text) | Self::Remark(text) => Some(context_after("AfterTool", text)),
            Self::Ask(reason) | Self::Held(reason) | Self::Deny(reason) => {
                Some(json!({ "decision": "deny", "reason": reason }))
            }
        }
    }

    /// Before an action, it takes an answer with no `permission` for a failure of the hook.
    fn for_cursor(self, is_gate: bool) -> Value {
        let (permission, text) = match self {
            Self::Pass if is_gate => return json!({ "permission": "allow" }),
            Self::Pass | Self::Summary(_) => return json!({}),
            Self::Mend(text) | Self::Remark(text) => return json!({ "additional_context": text }),
            Self::Warn(text) => ("allow", text),
            Self::Ask(reason) | Self::Held(reason) | Self::Deny(reason) => ("deny", reason),
        };
        json!({ "permission": permission, "user_message": text, "agent_message": text })
    }

    fn plain(self) -> Value {
        match self {
            Self::Pass | Self::Summary(_) => json!({ "decision": "allow" }),
            Self::Warn(text) | Self::Mend(text) | Self::Remark(text) => {
                json!({ "decision": "allow", "warning": text })
            }
            Self::Ask(reason) | Self::Held(reason) => {
                json!({ "decision": "hold", "reason": reason })
            }
            Self::Deny(reason) => json!({ "decision": "deny", "reason": reason }),
        }
    }
}

fn context_after(event: &str, text: String) -> Value {
    json!({ "hookSpecificOutput": { "hookEventName": event, "additionalContext": text } })
}
