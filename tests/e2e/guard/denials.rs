//! An action that the person did not approve cannot be released by proofs afterwards.

use super::*;

const REMOVAL: &str = "rm -rf legacy";

/// Supplies all the proofs that would normally release the hold on the removal.
fn prove(scratch: &Scratch) {
    scratch.write("project/copy/a.txt", "1");
    for command in ["cp -a legacy copy", "find legacy"] {
        let mut report = plain(scratch, command);
        report["exit_status"] = 0.into();
        hook(scratch, report);
    }
}

fn assert_offers_no_way_round(message: &str) {
    assert_says(message, "filesystem.bulk_delete");
    assert!(["cp -a", "by name", "Proof"].iter().all(|way| !message.contains(way)), "{message}");
}

#[test]
fn a_denied_card_comes_back_whatever_the_proofs_and_can_then_be_released() {
    let mut maya = Computer::new("maya");
    maya.scratch.write("project/legacy/a.txt", "1");
    let begin =
        |scratch: &Scratch, command| begin_hook(scratch, plain(scratch, command).to_string());
    let waiting = begin(&maya.scratch, REMOVAL);
    maya.page.post("deny", json!({ "id": maya.page.card("action")["id"] })).ok();
    assert_offers_no_way_round(&end_hook(waiting).stderr);

    prove(&maya.scratch);
    let waiting = begin(&maya.scratch, "rm legacy/a.txt");
    assert_eq!(maya.page.card("action")["action"]["findings"][0]["rule"], "denied.earlier");
    maya.page.approve("action");
    assert_eq!(end_hook(waiting).status, Some(0));

    maya.kill();
    for _ in 0..2 {
        let reply = hook(&maya.scratch, plain(&maya.scratch, REMOVAL));
        assert_eq!(reply.json["decision"], "hold");
        assert_offers_no_way_round(&reply.stderr);
    }
    let mut in_another = plain(&maya.scratch, REMOVAL);
    in_another["session"] = "two".into();
    assert_eq!(hook(&maya.scratch, in_another).status, Some(0));
}

#[test]
fn a_card_that_expired_counts_as_denied() {
    let scratch = Scratch::new();
    scratch.write(".drawbridge/settings.json", "{limits: {holdSeconds: 1}}");
    scratch.write("project/legacy/a.txt", "1");
    let mut maya = Computer::on(scratch, "maya");
    assert_offers_no_way_round(&hook(&maya.scratch, plain(&maya.scratch, REMOVAL)).stderr);
    maya.kill();
    prove(&maya.scratch);
    assert_eq!(decision(&maya.scratch, REMOVAL), "hold");
}

#[test]
fn a_prompt_of_claude_code_counts_as_denied_unless_the_call_ran() {
    for (report, expected) in
        [("Stop", json!("ask")), ("PostToolUse", Value::Null), ("PostToolUseFailure", Value::Null)]
    {
        let scratch = Scratch::new();
        scratch.write("project/legacy/a.txt", "1");
        let send = |event: &str, id: &str, command: &str| {
            let payload = json!({
                "hook_event_name": event, "session_id": "one", "cwd": scratch.path("project"),
                "tool_use_id": id, "tool_name": "Bash", "tool_input": { "command": command },
            });
            hook(&scratch, payload).json["hookSpecificOutput"]["permissionDecision"].clone()
        };
        assert_eq!(send("PreToolUse", "first", REMOVAL), "ask");
        send(report, "first", REMOVAL);
        assert_eq!(send("PreToolUse", "second", "rm legacy/a.txt"), expected, "{report}");
    }
}
