//! Tests of presets that need no real client. `tests/clients` has the others.

use serde_json::{Value, json};

use super::*;

/// A script with the tested version, which is not probed.
pub fn preset(client: ClientId, script: &str) -> Computer {
    with_version(client, tested_version(client), script)
}

pub fn tested_version(client: ClientId) -> &'static str {
    wake::find(client).unwrap().1.tested_version().unwrap_or_default()
}

fn with_version(client: ClientId, version: &str, script: &str) -> Computer {
    let mut computer = Computer::new();
    computer.agent.client = client;
    computer.install(
        "bin/agent",
        &format!("[ \"$1\" = --version ] && exec /bin/echo {version}\n{script}"),
    );
    computer
}

fn printing(client: ClientId, events: &[Value]) -> Computer {
    let lines: String = events.iter().map(|event| format!("{event}\n")).collect();
    preset(client, &format!("cat <<'END'\n{lines}END"))
}

fn commands(computer: &Computer) -> Vec<String> {
    let commands = computer.transcript.borrow().commands.clone().unwrap();
    commands.listed.iter().map(|command| command.as_str().to_owned()).collect()
}

#[tokio::test]
async fn an_answer_that_reads_like_a_refusal_is_an_answer() {
    for answer in ["Error 429 means too many requests.", "Not logged in is what staging says."] {
        let result =
            json!({ "type": "result", "subtype": "success", "is_error": false, "result": answer });
        let item = json!({ "type": "agent_message", "text": answer });
        let turn = [
            json!({ "type": "item.completed", "item": item }),
            json!({ "type": "turn.completed" }),
        ];
        for computer in [
            printing(claude_code(), &[result]),
            printing(codex(), &turn),
            preset(custom(), &format!("echo {answer}")),
        ] {
            assert_eq!(computer.start().await.unwrap(), answer);
        }
    }
}

#[tokio::test]
async fn a_client_that_is_too_old_is_not_run() {
    for (client, version, expected) in [
        (claude_code(), "2.1.99 '(Claude Code)'", RunFault::ClientTooOld),
        (codex(), "codex-cli 0.99.0-alpha.1", RunFault::ClientTooOld),
        (codex(), "something else", RunFault::NoClient),
    ] {
        let computer = with_version(client, version, "echo ran >&2");
        assert_eq!(fault(computer.start().await), expected);
        assert!(computer.lines(LineKind::Warning).is_empty());
        let inspection =
            inspect_on(computer.host.clone(), &computer.agent, &computer.scope.data_folder).await;
        assert_eq!(inspection.failure.unwrap().fault, expected);
        assert_eq!(inspection.version.is_some(), expected == RunFault::ClientTooOld);
    }
}

#[tokio::test]
async fn a_newer_client_that_fails_the_probe_is_not_given_the_request() {
    let result =
        json!({ "type": "result", "subtype": "success", "is_error": false, "result": "Hi." });
    let computer = with_version(claude_code(), "999.0.0", &format!("cat >&2; echo '{result}'"));
    let failure = computer.start().await.unwrap_err();
    assert!(failure.detail.contains("failed a check of its confinement"), "{}", failure.detail);
    assert!(computer.lines(LineKind::Warning).is_empty());
}

#[tokio::test]
async fn inspecting_confines_a_preset_and_does_not_run_a_custom_command() {
    let mut computer =
        with_version(claude_code(), "$(cat $P/diary) $ANTHROPIC_API_KEY 999.0.0", "exit 1");
    computer.write("diary", "1.0.0");
    computer.host.variables.insert("ANTHROPIC_API_KEY".to_owned(), "1.0.0".to_owned());
    for (client, version) in [(claude_code(), Some("999.0.0")), (custom(), None)] {
        computer.agent.client = client;
        let inspection =
            inspect_on(computer.host.clone(), &computer.agent, &computer.scope.data_folder).await;
        assert_eq!((inspection.version.as_deref(), inspection.failure), (version, None));
    }
}

#[tokio::test]
async fn with_no_command_a_preset_is_not_installed_and_a_custom_one_has_only_caveats() {
    let mut computer = Computer::new();
    for client in [claude_code(), codex(), custom()] {
        computer.agent.client = client;
        let Inspection { failure, caveats, .. } =
            inspect_on(computer.host.clone(), &computer.agent, &computer.scope.data_folder).await;
        let name = drawbridge_clients::name_of(client);
        let is_missing =
            failure.map(|failure| failure.detail.starts_with(&format!("{name} is not installed")));
        assert_eq!(is_missing, (client != custom()).then_some(true));
        assert!(!caveats.is_empty());
    }
}

#[tokio::test]
async fn a_server_is_shown_its_script_and_no_other_file_that_it_names() {
    let script = "cat $P/notes/server.js $P/notes/token.json >&2";
    let mut computer = preset(claude_code(), script);
    let arguments = ["notes/token.json", "notes/server.js"].map(|file| {
        computer.write(file, &format!("in {file}\n"));
        computer.path(file)
    });
    let servers = json!({ "notes": { "command": "cat", "args": arguments } });
    computer.write(".claude.json", &json!({ "mcpServers": servers }).to_string());
    computer.scope.all_tools = true;
    computer.start().await.unwrap_err();
    let printed = computer.lines(LineKind::Warning).concat();
    assert!(printed.contains("in notes/server.js") && !printed.contains("in notes/token.json"));
}

#[tokio::test]
async fn a_session_cannot_pose_as_an_option() {
    let mut computer = printing(
        codex(),
        &[
            json!({ "type": "thread.started", "thread_id": "--yolo" }),
            json!({ "type": "turn.completed" }),
        ],
    );
    computer.start().await.unwrap();
    assert_eq!(computer.transcript.borrow().session, None);
    computer.resume = Some("--yolo".to_owned());
    computer.start().await.unwrap_err();
}

#[tokio::test]
async fn claude_code_lists_the_commands_that_ran_whatever_they_print() {
    let ask = |id| {
        let block =
            json!({ "type": "tool_use", "id": id, "name": "Bash", "input": { "command": id } });
        json!({ "type": "assistant", "message": { "content": [block] } })
    };
    let fail = |id, decision| {
        let block = json!({ "type": "tool_result", "tool_use_id": id, "is_error": true, "content": "denied" });
        let meta = json!({ "id": id, "permission_decision": { "decision": decision } });
        json!({ "type": "user", "message": { "content": [block] }, "tool_result_meta": [meta] })
    };
    let events = [
        ask("refused"),
        fail("refused", "reject"),
        ask("failed"),
        fail("failed", "accept"),
        ask("cut off"),
    ];
    let computer = printing(claude_code(), &events);
    assert_eq!(fault(computer.start().await), RunFault::Crashed);
    assert_eq!(commands(&computer), ["failed", "cut off"]);
}

#[tokio::test]
async fn codex_lists_the_commands_that_its_stream_leaves_out() {
    let hook = |event, id| json!({ "hook_event_name": event, "tool_use_id": id, "tool_input": { "command": id } });
    let log = [
        hook("PreToolUse", "hindered"),
        hook("PostToolUse", "hindered"),
        hook("PreToolUse", "shown"),
        hook("PreToolUse", "unended"),
    ];
    let log: String = log.iter().map(Value::to_string).collect();
    let item = json!({ "type": "command_execution", "command": "/bin/bash -c shown" });
    let started = json!({ "type": "item.started", "item": item });
    for (ending, expected) in [
        (json!({ "type": "turn.completed" }), &["shown", "hindered"][..]),
        (json!({}), &["shown", "hindered", "unended"]),
    ] {
        let script =
            format!("echo '{log}' > $CODEX_HOME/commands.jsonl; echo '{started}'; echo '{ending}'");
        let computer = preset(codex(), &script);
        computer.start().await.ok();
        assert_eq!(commands(&computer), expected);
    }
}

#[tokio::test]
async fn claude_code_gets_no_commands_where_it_cannot_confine_them() {
    let mut computer = printing(claude_code(), &[]);
    computer.scope.commands = true;
    computer.host.variables.insert("PATH".to_owned(), "/nowhere".to_owned());
    assert_eq!(fault(computer.start().await), RunFault::NoSandbox);

    computer.host.variables.remove("PATH");
    computer.write("work [1]/code", "");
    computer.scope.work_folder = computer.path("work [1]");
    assert_eq!(fault(computer.start().await), RunFault::NoFolder);
}

#[tokio::test]
async fn the_persons_servers_need_all_tools_and_never_include_drawbridge() {
    let script = "cat $CLAUDE_CONFIG_DIR/run-servers.json >&2";
    let mut computer = preset(claude_code(), script);
    let server = |command: &str| json!({ "command": command, "args": ["mcp"] });
    computer.host.drawbridge = fs::canonicalize("/bin/true").unwrap();
    let servers = json!({ "drawbridge": server("cat"), "renamed": server("/bin/true"), "notes": server("cat") });
    computer.write(".claude.json", &json!({ "mcpServers": servers }).to_string());
    for (all_tools, names) in [(false, &["drawbridge"][..]), (true, &["notes", "drawbridge"])] {
        computer.scope.all_tools = all_tools;
        computer.start().await.unwrap_err();
        let given: Value =
            serde_json::from_str(computer.lines(LineKind::Warning).last().unwrap()).unwrap();
        assert!(given["mcpServers"].as_object().unwrap().keys().eq(names), "{given}");
        assert_eq!(given["mcpServers"]["drawbridge"]["args"][1], "--run");
    }
}
