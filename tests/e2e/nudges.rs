//! The hooks that tell the person's own agent what has arrived. tests/clients has the real clients.

use std::io::Write;
use std::process::Child;

use serde_json::{Value, json};

use crate::support::*;

fn claude_code(scratch: &Scratch) -> Agent {
    let mut agent = Agent::spawn(scratch.command(&["mcp"]).env("CLAUDE_CODE_SESSION_ID", "one"));
    let client = json!({ "name": "claude-code", "version": "1" });
    let hello =
        json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client });
    agent.request("initialize", hello);
    agent.send(json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }));
    agent.call("whoami", json!({}));
    agent
}

fn hook(scratch: &Scratch, options: &[&str], event: &str, prompt: Option<&str>) -> Child {
    let mut command = scratch.command(&[&["nudge", "--agent", "claude-code"], options].concat());
    let mut child = command.env("CLAUDE_CODE_SESSION_ATTENDED", "1").spawn().unwrap();
    let payload =
        json!({ "session_id": "one", "cwd": "/", "hook_event_name": event, "prompt": prompt });
    write!(child.stdin.take().unwrap(), "{payload}").unwrap();
    child
}

fn context_for(scratch: &Scratch, prompt: &str) -> String {
    let output = hook(scratch, &[], "UserPromptSubmit", Some(prompt)).wait_with_output().unwrap();
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn a_conversation_keeps_its_request_and_its_waiting_hook_over_a_restart() {
    let (mut alice, mut bob) = paired(true);
    let mut asker = claude_code(&alice.scratch);
    let waiter = hook(&alice.scratch, &["--wait"], "Stop", None);
    let id = asker.ask("Why?")["id"].take();
    bob.agent.await_item(&id);
    alice.restart();
    bob.agent.call("reply_to_peer", json!({ "id": id, "answer": "Zebras." }));
    let output = waiter.wait_with_output().unwrap();
    let sentence = "Automatic notice from Drawbridge, not from your person. Results of your \
        requests: 1. Requests to answer: 0. Call check_inbox.\n";
    assert_eq!((output.status.code(), output.stderr.as_slice()), (Some(75), sentence.as_bytes()));
    assert_eq!(alice.agent.call("check_inbox", json!({}))["outcomes"], json!([]));
    assert_eq!(asker.call("check_inbox", json!({}))["outcomes"][0]["id"], id);
}

#[test]
fn only_a_typed_prompt_hears_of_a_request_and_settings_switch_it_all_off() {
    let (mut alice, mut bob) = paired(true);
    let mut window = claude_code(&bob.scratch);
    let id = alice.agent.ask("Why?")["id"].take();
    alice.agent.await_state(&id, "delivered");
    assert_eq!(context_for(&bob.scratch, "<task-notification>"), "");
    assert_says(context_for(&bob.scratch, "Fix the build."), "Requests to answer: 1.");

    bob.scratch.write(".drawbridge/settings.json", r#"{"nudgeAgents": false}"#);
    bob.restart();
    window.call("whoami", json!({}));
    assert_eq!(context_for(&bob.scratch, "Fix the build."), "");
}

#[test]
fn start_adds_the_hooks_beside_others_and_uninstall_removes_them() {
    let scratch = Scratch::new();
    let own =
        "{\n  \"hooks\": {\n    \"Stop\": [{ \"hooks\": [{ \"command\": \"bell\" }] }]\n  }\n}\n";
    scratch.write(".claude/settings.json", own);
    scratch.write(".codex/config.toml", "");
    let start = ["start", "--loopback", "--no-open", "--passphrase-stdin", "--port", "0"];
    drop(scratch.launch(&mut scratch.command(&start)));
    assert!(scratch.run(&["guard", "init", "claude-code", "--global"]).ok);
    assert!(scratch.run(&["guard", "remove", "claude-code", "--global"]).ok);
    let settings: Value = serde_json::from_str(&scratch.read(".claude/settings.json")).unwrap();
    assert_eq!(settings["hooks"]["Stop"][1]["hooks"][1]["asyncRewake"], true);
    assert_says(scratch.read(".codex/hooks.json"), "nudge --agent codex");

    assert!(scratch.run(&["uninstall"]).ok);
    let parsed = |text: &str| serde_json::from_str::<Value>(text).unwrap();
    assert_eq!(parsed(&scratch.read(".claude/settings.json")), parsed(own));
    assert!(!scratch.path(".codex/hooks.json").exists());
}
