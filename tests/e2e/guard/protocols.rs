use super::*;

fn tool(event: &str, tool: &str, command: &str) -> Value {
    json!({ "hook_event_name": event, "session_id": "one", "tool_name": tool, "tool_input": { "command": command } })
}

fn claude(command: &str) -> Value {
    tool("PreToolUse", "Bash", command)
}

fn with(mut payload: Value, key: &str, value: Value) -> Value {
    payload[key] = value;
    payload
}

#[test]
fn each_client_is_answered_in_its_protocol_and_asked_only_if_it_has_a_prompt() {
    type Form = fn(&str) -> Value;
    let decision = "/hookSpecificOutput/permissionDecision";
    let allow = || json!({ "permission": "allow" });
    let forms: [(Form, _, _, _); 6] = [
        (claude, decision, "ask", Value::Null),
        (|command| with(claude(command), "turn_id", "1".into()), decision, "deny", Value::Null),
        (
            |command| tool("BeforeTool", "run_shell_command", command),
            "/decision",
            "deny",
            Value::Null,
        ),
        (
            |command| json!({ "hook_event_name": "beforeShellExecution", "command": command }),
            "/permission",
            "deny",
            allow(),
        ),
        (|command| tool("preToolUse", "Shell", command), "/permission", "deny", allow()),
        (
            |command| with(claude(command), "cursor_version", "3".into()),
            "/permission",
            "deny",
            allow(),
        ),
    ];
    let scratch = Scratch::new();
    for (form, pointer, for_a_hold, silence) in forms {
        let [passed, held, denied] =
            ["ls", HELD, DENIED].map(|command| hook(&scratch, form(command)));
        assert_eq!((passed.json, passed.status, passed.stderr), (silence, Some(0), String::new()));
        assert_eq!(
            (held.json.pointer(pointer).unwrap(), held.status),
            (&for_a_hold.into(), Some(0))
        );
        assert_eq!(denied.json.pointer(pointer).unwrap(), "deny");
        assert_says(&denied.json, "filesystem.wipe");
        assert_eq!(held.json.to_string().contains("`drawbridge start`"), for_a_hold == "deny");
    }
}

#[test]
fn what_cannot_be_read_or_recorded_is_blocked_with_a_reason() {
    let scratch = Scratch::new();
    for payload in [
        String::new(),
        "[]".to_owned(),
        "{}".to_owned(),
        "[".repeat(100_000),
        claude("ls").to_string()[..40].to_owned(),
        json!({ "comand": "ls" }).to_string(),
        json!({ "command": "ls", "write": "a" }).to_string(),
        with(claude("ls"), "tool_input", json!({ "command": ["rm", 7] })).to_string(),
        with(claude("ls"), "hook_event_name", "PreToolUsage".into()).to_string(),
        tool("PreToolUse", "apply_patch", "no patch").to_string(),
    ] {
        let reply = end_hook(begin_hook(&scratch, &payload));
        assert_eq!(reply.status, Some(2), "{payload}");
        assert_says(reply.stderr, "The payload cannot be read");
    }
    assert_eq!(decision(&scratch, "echo \"unclosed"), "hold");

    let full = Scratch::new();
    full.write(".drawbridge/guard/ledger", "not a folder");
    let reply = hook(&full, claude("ls"));
    assert_eq!(reply.status, Some(2));
    assert_says(reply.stderr, "writable");
}

#[test]
fn a_payload_is_read_with_a_byte_order_mark() {
    let scratch = Scratch::new();
    let reply = end_hook(begin_hook(&scratch, format!("\u{feff}{}\r\n", plain(&scratch, "ls"))));
    assert_eq!((reply.json, reply.status), (json!({ "decision": "allow" }), Some(0)));
}

#[test]
fn a_dry_run_counts_only_where_the_client_shows_that_it_succeeded() {
    let after =
        |response| with(tool("PostToolUse", "Bash", "find reports"), "tool_response", response);
    let gemini = |said: &str| {
        with(
            tool("AfterTool", "run_shell_command", "find reports"),
            "tool_response",
            json!({ "llmContent": said }),
        )
    };
    for (seen, expected) in [
        (after(json!({ "interrupted": false })), "allow"),
        (after(json!({ "interrupted": true })), "hold"),
        (after(json!({ "backgroundTaskId": "1" })), "hold"),
        (with(after(json!({})), "hook_event_name", "PostToolUseFailure".into()), "hold"),
        (with(after("reports\n".into()), "turn_id", "1".into()), "hold"),
        (gemini("Output: reports"), "allow"),
        (gemini("Output: no\nExit Code: 1"), "hold"),
        (json!({ "command": "find reports", "exit_status": 0 }), "allow"),
        (json!({ "command": "find reports", "exit_status": 1 }), "hold"),
    ] {
        let scratch = Scratch::new();
        scratch.write("project/reports/q3.csv", "1");
        scratch.write("copy/q3.csv", "1");
        assert!(
            scratch
                .run(&["guard", "proof", "backup", "--target", "project/reports", "--at", "copy"])
                .ok
        );
        hook(&scratch, with(seen.clone(), "cwd", json!(scratch.path("project"))));
        assert_eq!(decision(&scratch, "rm -r reports"), expected, "{seen}");
    }
}

#[test]
fn the_stop_hook_summarises_its_own_conversation_once_and_never_blocks() {
    let scratch = Scratch::new();
    let stop = || hook(&scratch, json!({ "hook_event_name": "Stop", "session_id": "one" })).json;
    hook(&scratch, claude("ls"));
    hook(&scratch, with(claude(DENIED), "session_id", "other".into()));
    assert_eq!(stop(), Value::Null);
    hook(&scratch, claude(HELD));
    let summary = stop();
    assert_says(&summary["systemMessage"], "1 allowed, 0 warned, 1 held, 0 denied");
    assert_eq!((summary.as_object().unwrap().len(), stop()), (1, Value::Null));
}
