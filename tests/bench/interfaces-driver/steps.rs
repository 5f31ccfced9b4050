//! What is timed: one round through the tools, the commands, the guard and the page.

use serde_json::{Value, json};

use crate::inputs::{MODULE, REPOSITORY, Setup, code, message};
use crate::site::prose;
use crate::stopwatch::await_done;
use crate::support::*;

/// Each round leaves two invites open, and a node allows only 20.
pub const ROUNDS: usize = 5;
/// The exit status of a command whose request is still open.
const STILL_OPEN: i32 = 3;

pub fn run_all(setup: &mut Setup, round: usize) {
    let parts =
        [questions, tasks, files, brain, node, requests_by_command, checks, hook, views, card];
    parts.iter().for_each(|part| part(setup, round));
}

fn id_of(request: &Value) -> &str {
    request["id"].as_str().unwrap()
}

fn questions(Setup { owner, teammate, watch, text_bytes, .. }: &mut Setup, round: usize) {
    let (asker, answerer) = (&mut teammate.agent, &mut owner.agent);
    let text = message(round, *text_bytes);
    // Otherwise the last round's outcomes would fill the inbox's first page.
    while answerer.call("check_inbox", json!({}))["outcomes"][0].is_object() {}
    watch.tool(answerer, "whoami", json!({}));
    let id = watch.tool(asker, "ask_peer", json!({ "question": text }))["id"].take();
    asker.await_state(&id, "delivered");
    let inbox = watch.tool(answerer, "check_inbox", json!({}));
    assert_eq!(inbox["items"][0]["id"], id, "{inbox}");
    let sources = (0..5).map(|file| format!("packages/p0/src/d0/m{}.py:3", file * 4));
    let reply = json!({ "id": id, "answer": text, "sources": Vec::from_iter(sources) });
    watch.tool(answerer, "reply_to_peer, with five sources", reply);
    asker.await_state(&id, "done");
    watch.tool(asker, "get_reply", json!({ "id": id }));
    watch.page(
        &owner.page,
        "one request in History",
        &format!("history/{}", id.as_str().unwrap()),
        Value::Null,
    );
    watch.tool(answerer, "list_requests", json!({}));
    let id = asker.ask(&format!("Is build {round} over?"))["id"].take();
    watch.tool(asker, "cancel_request", json!({ "id": id }));
}

fn tasks(Setup { owner, teammate, watch, text_bytes, .. }: &mut Setup, round: usize) {
    let (asker, worker) = (&mut teammate.agent, &mut owner.agent);
    let text = message(round + 100, *text_bytes);
    let id = watch.tool(asker, "request_task", json!({ "task": text }))["id"].take();
    owner.page.approve_card(&id);
    worker.await_item(&id);
    watch.tool(worker, "update_task", json!({ "id": id, "note": "Started." }));
    worker.call("complete_task", json!({ "id": id, "status": "needs_input", "summary": "Where?" }));
    asker.await_state(&id, "needs_input");
    watch.tool(asker, "reply_to_task", json!({ "id": id, "answer": "On main." }));
    worker.await_item(&id);
    watch.tool(worker, "complete_task", json!({ "id": id, "status": "done", "summary": text }));
    asker.await_state(&id, "done");
    watch.tool(asker, "get_task_result", json!({ "id": id }));
    let show = ["receipt", "show", id.as_str().unwrap()];
    teammate
        .scratch
        .write("receipt.json", watch.command(teammate, "`receipt show`", (&show, ""), 0));
    let file = teammate.scratch.path("receipt.json");
    watch.command(
        teammate,
        "`receipt verify`",
        (&["receipt", "verify", file.to_str().unwrap()], ""),
        0,
    );
}

fn files(Setup { owner, teammate, watch, .. }: &mut Setup, _: usize) {
    let asker = &mut teammate.agent;
    let package = format!("{REPOSITORY}/packages/p0");
    for (row, arguments) in [
        ("list_peer_files, the top folder", json!({})),
        ("list_peer_files, a search of one package", json!({ "path": package, "pattern": "*.py" })),
        ("list_peer_files, a search of all files", json!({ "pattern": "m0.py" })),
    ] {
        let listing = watch.request(asker, row, arguments);
        assert!(untrusted(&listing)["files"][0].is_object(), "{listing}");
    }
    let fetched =
        watch.request(asker, "request_file, until it has arrived", json!({ "path": MODULE }));
    watch.tool(asker, "get_file", json!({ "id": fetched["id"] }));
    watch.tool(asker, "list_received_files", json!({}));
    let offer = json!({ "peer": "teammate", "path": MODULE });
    let offer = watch.tool(&mut owner.agent, "offer_file", offer);
    teammate.page.approve_card(&offer["id"]);
    await_done(&mut owner.agent, offer);
}

fn brain(Setup { owner, teammate, watch, .. }: &mut Setup, round: usize) {
    let decision = json!({ "title": format!("New {round}"), "decision": "Yes.", "why": "So." });
    let query = prose(round, 3);
    watch.tool(&mut owner.agent, "record_decision", decision);
    watch.tool(&mut owner.agent, "search_my_brain", json!({ "query": query }));
    watch.request(&mut teammate.agent, "ask_peer_brain", json!({ "query": query }));
    watch.command(owner, "`brain`", (&["brain", &query], ""), 0);
}

fn node(Setup { owner, newcomer, watch, .. }: &mut Setup, _: usize) {
    let code = watch.tool(&mut owner.agent, "create_invite", json!({}))["code"].take();
    let join = watch.tool(&mut newcomer.agent, "join_with_invite", json!({ "code": code }));
    newcomer.agent.call("cancel_request", json!({ "id": join["id"] }));
    let code = watch.command(owner, "`invite`", (&["invite"], ""), 0);
    let id = watch.command(newcomer, "`join`", (&["join", "-"], &code), STILL_OPEN);
    newcomer.agent.call("cancel_request", json!({ "id": id }));
    watch.time("`mcp`, until it is initialised", || Agent::new(&owner.scratch));
    for line in ["status", "pending", "ui", "id", "team list", "audit"] {
        watch.command(owner, &format!("`{line}`"), (&Vec::from_iter(line.split(' ')), ""), 0);
    }
    let prompt =
        json!({ "session_id": "one", "hook_event_name": "UserPromptSubmit", "prompt": "Go." });
    watch.command(owner, "`nudge`", (&["nudge", "--agent", "claude-code"], &prompt.to_string()), 0);
}

fn requests_by_command(Setup { owner, teammate, watch, text_bytes, .. }: &mut Setup, round: usize) {
    let text = message(round + 200, *text_bytes);
    let id = watch.command(owner, "`ask`", (&["ask", "teammate", "-"], &text), STILL_OPEN);
    owner.agent.await_state(&json!(id), "delivered");
    assert_says(watch.command(teammate, "`inbox`", (&["inbox"], ""), 0), &id);
    watch.command(teammate, "`reply`", (&["reply", &id, "-", "--wait", "25"], &text), 0);
    watch.command(owner, "`wait`", (&["wait", &id], ""), 0);
    let id = watch.command(owner, "`task`", (&["task", "teammate", "-"], &text), STILL_OPEN);
    watch.command(owner, "`deny`", (&["deny", &id], ""), 0);
    watch.command(
        teammate,
        "`get`, until it has arrived",
        (&["get", "full", MODULE, "--wait", "25"], ""),
        0,
    );
    let id = watch.command(owner, "`send`", (&["send", "teammate", MODULE], ""), STILL_OPEN);
    teammate.page.approve_card(&json!(id));
    owner.agent.await_state(&json!(id), "done");
}

fn checks(Setup { owner, watch, text_bytes, .. }: &mut Setup, round: usize) {
    watch.command(owner, "`screen`", (&["screen"], &message(round, *text_bytes)), 0);
    watch.command(owner, "`scan` of one file", (&["scan", MODULE], ""), 0);
    let mut server = owner.scratch.command(&["guard", "mcp"]);
    let mut gate = Agent::spawn(server.current_dir(owner.scratch.path(REPOSITORY))).initialised();
    for (seed, tool) in [(round, "precheck_change"), (round + 100, "validate_edit")] {
        watch.tool(&mut gate, tool, json!({ "file_path": MODULE, "content": code(seed, 500) }));
    }
    watch.tool(&mut gate, "explain_risk", json!({ "file": MODULE }));
}

fn hook(Setup { owner, watch, write_bytes, .. }: &mut Setup, round: usize) {
    let repository = owner.scratch.path(REPOSITORY);
    let shell = |command: &str| ("Bash", json!({ "command": command }));
    let write = |name: &str, content: String| {
        ("Write", json!({ "file_path": repository.join(name), "content": content }))
    };
    let edit = |old: &str, new: String| {
        (
            "Edit",
            json!({ "file_path": repository.join(MODULE), "old_string": old, "new_string": new }),
        )
    };
    watch.time("For comparison, `git status`", || owner.git(REPOSITORY, "status --short"));
    let (before, after) = ("PreToolUse", "PostToolUse");
    for (name, event, (tool, input)) in [
        ("before `npm test`", before, shell("npm test")),
        ("after `npm test`", after, shell("npm test")),
        ("before `git reset --hard`", before, shell("git reset --hard")),
        ("an edit inside a function", before, edit("2) + 0", format!("2) + {}", round + 1))),
        ("an edit that renames a function", before, edit("total_0", format!("sum_{round}"))),
        ("a write of text", before, write("notes.txt", message(round, *write_bytes))),
        ("a write of code", before, write("totals.py", code(round, *write_bytes))),
        ("at the end of a turn", "Stop", ("", Value::Null)),
    ] {
        let payload = json!({
            "session_id": "one", "cwd": repository, "permission_mode": "default",
            "hook_event_name": event, "tool_name": tool, "tool_input": input,
        });
        let call = (&["hook", "--agent", "claude-code"][..], &*payload.to_string());
        let answer = watch.command(owner, &format!("`hook`, {name}"), call, 0);
        assert!(!answer.contains("permissionDecision"), "{name}: {answer}");
    }
    watch.command(owner, "`guard explain`", (&["guard", "explain", "npm test"], ""), 0);
    watch.command(owner, "`guard report`", (&["guard", "report"], ""), 0);
    watch.command(
        owner,
        "`guard restore --list`",
        (&["guard", "restore", "--list", MODULE], ""),
        0,
    );
}

fn views(Setup { owner, watch, records, .. }: &mut Setup, _: usize) {
    let page = &owner.page;
    let conversation = watch.page(page, "Guard", "guard", Value::Null)["items"][0].take();
    for (name, route) in [
        ("one conversation in Guard", &*format!("guard/{}", id_of(&conversation))),
        ("Inbox and Computers", "state?brief=true"),
        ("History", "history"),
        ("the last page of History", &format!("history?offset={}", records.saturating_sub(30))),
        ("History of one computer", "history?peer=peer-0"),
        ("a search of History that finds nothing", "history?q=zeppelin"),
        ("Brain", "brain"),
        ("a search of Brain", "brain?q=orders"),
        ("the agent clients in Settings", "wake"),
        ("Projects", "projects/folders"),
    ] {
        watch.page(page, name, route, Value::Null);
    }
    let folder = |inside: &str| json!({ "folder": format!("~/{REPOSITORY}/{inside}") });
    watch.page(page, "the folder browser", "projects/browse", folder("packages"));
    watch.page(page, "a new project's suggestions", "projects/suggest", folder(""));
    watch.page(page, "checking the audit log", "audit", json!({}));
}

fn card(Setup { owner, teammate, watch, text_bytes, .. }: &mut Setup, round: usize) {
    let text = message(round + 300, *text_bytes);
    let task = teammate.agent.call("request_task", json!({ "task": text }));
    let approval = Page::approval_of(&owner.page.card_for(&task["id"]));
    watch.page(&owner.page, "one card", &format!("cards/{}", id_of(&task)), Value::Null);
    // These sizes stay within the page's limits for formatting.
    let (prose, code) = (&text[..text.len() / 4], code(round, *text_bytes * 3 / 5));
    watch.page(&owner.page, "formatting Markdown", "markdown", json!({ "text": prose }));
    let fragments = json!({ "language": "py", "fragments": [code] });
    watch.page(&owner.page, "colouring code", "highlight", fragments);
    watch.time("Page: approving a card", || owner.page.touch(approval));
    teammate.agent.call("cancel_request", json!({ "id": task["id"] }));
}
