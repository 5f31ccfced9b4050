//! `guard replay`.

use super::install::run_in;
use super::*;

#[test]
fn each_clients_saved_conversation_is_judged_and_nothing_is_recorded() {
    let scratch = Scratch::new();
    scratch.write("project/reports/q3.csv", "1");
    let project = scratch.path("project");
    let input = json!({ "command": "rm -r reports" });
    let block = json!({ "type": "tool_use", "name": "Bash", "input": input });
    let arguments = json!({ "cmd": "rm -r reports" }).to_string();
    let of_codex = json!({ "type": "function_call", "name": "exec_command", "call_id": "1", "arguments": arguments });
    let command = ["/bin/bash", "-lc", "rm -r reports"];
    let event = |id: &str| {
        let item =
            json!({ "type": "CommandExecution", "id": id, "command": command, "cwd": project });
        json!({ "payload": { "type": "item_completed", "item": item } })
    };
    let of_gemini = json!({ "toolCalls": [{ "name": "run_shell_command", "args": input }] });
    for (folder, lines) in [
        ("project", vec![json!({ "command": "ls" }), input.clone()]),
        (
            "",
            vec![json!({ "type": "assistant", "cwd": project, "message": { "content": [block] } })],
        ),
        (
            "",
            vec![
                json!({ "payload": { "cwd": project } }),
                json!({ "payload": of_codex }),
                event("1"),
            ],
        ),
        ("", vec![event("2")]),
        ("project", vec![json!({ "messages": [of_gemini] })]),
    ] {
        let lines = String::from_iter(lines.iter().map(|line| format!("{line}\r\n")));
        scratch.write("saved.jsonl", format!("\u{feff}{lines}{{\"cut"));
        let file = scratch.path("saved.jsonl");
        let printed =
            run_in(&scratch, folder, &["guard", "replay", file.to_str().unwrap()]).unwrap();
        ["hold ", "(reports/q3.csv)", "1 held"].iter().for_each(|part| assert_says(&printed, part));
    }
    assert!(!scratch.path(".drawbridge/guard/ledger").exists());
    scratch.write("saved.jsonl", "rm -r reports\n");
    assert_says(run_in(&scratch, "", &["guard", "replay", "saved.jsonl"]).unwrap_err(), "line 1");
}
