//! What arrives does nothing by itself, and is what was asked for.

use serde_json::json;

use crate::support::*;

#[test]
fn tool_configuration_is_saved_under_an_inert_name_unless_it_was_asked_for_by_name() {
    let (mut alice, mut bob) = sharing(true);
    let obeyed = [".claude/settings.json", ".mcp.json", "docs/Agents.md", ".vscode/tasks.json"];
    obeyed.iter().for_each(|path| bob.scratch.write(&format!("work/{path}"), "{}"));
    bob.git("work", "init --quiet --template=");
    bob.git("work", "config core.fsmonitor >ran");
    let id = alice.request_file("work");
    bob.revised(&bob.page.card_for(&id), &["include_history"]);
    bob.page.approve_card(&id);
    let done = alice.agent.await_state(&id, "done");
    assert_eq!(
        files_in(path_in(&done)),
        [
            ".claude.inert/settings.json",
            ".git.inert/HEAD.inert",
            ".git.inert/config",
            ".mcp.json.inert",
            ".vscode.inert/tasks.json",
            "docs/Agents.md.inert"
        ]
    );
    assert_says(&untrusted(&done)["renamed"], r#"{"from":".mcp.json","to":".mcp.json.inert"}"#);

    bob.set_rule("files", "automatic");
    for (asked, name) in [("docs/Agents.md", "Agents.md"), (".claude", ".claude.inert")] {
        let id = alice.request_file(asked);
        assert!(path_in(&alice.agent.await_state(&id, "done")).ends_with(name));
    }
    let id = bob.agent.call("offer_file", json!({ "path": "work/.mcp.json" }))["id"].take();
    alice.page.approve_card(&id);
    assert!(path_in(&alice.agent.await_state(&id, "done")).ends_with(".mcp.json.inert"));
}

#[test]
fn a_reply_that_is_not_what_was_asked_for_or_is_too_large_in_all_is_a_card() {
    let (mut alice, mut bob) = sharing(true);
    bob.set_rule("files", "automatic");
    alice.page.touch(json!({ "type": "set_largest_file", "bytes": 1_000_000 }));
    bob.scratch.write("work/other.txt", "");
    bob.scratch.write("work/tricks/plan.txt/inside", "");
    for (asked, given) in [("notes.txt", "other.txt"), ("plan.txt", "tricks/plan.txt")] {
        let id = alice.request_file(asked);
        bob.agent.await_item(&id);
        bob.agent.call("offer_file", json!({ "path": format!("work/{given}"), "request_id": id }));
        assert_eq!(alice.page.card_for(&id)["flags"][0]["rule"], "files.not_as_asked");
    }
    for name in ["a", "b"] {
        bob.scratch.write(&format!("work/data/{name}"), vec![b'x'; 600_000]);
    }
    let id = alice.request_file("data/");
    assert_eq!(alice.page.card_for(&id)["flags"][0]["rule"], "files.total_size");
    assert!(!alice.scratch.path(".drawbridge/received").exists());
}
