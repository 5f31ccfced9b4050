//! The MCP tools' contract.

use serde_json::{Value, json};

use crate::support::*;

#[test]
fn tools_are_listed_while_the_node_is_down_and_say_what_to_run() {
    let scratch = Scratch::new();
    let mut agent = Agent::new(&scratch);
    let tools = agent.request("tools/list", json!({}))["result"]["tools"].take();
    let listed = tools.to_string();
    assert!(listed.len() <= 12_000, "every conversation pays for {} bytes", listed.len());
    assert!(!listed.contains("null"), "some clients refuse a union of types");
    let tools = tools.as_array().unwrap();
    let names: Vec<_> = tools.iter().map(|tool| tool["name"].as_str().unwrap()).collect();
    let expected = "whoami create_invite join_with_invite ask_peer get_reply check_inbox \
        reply_to_peer list_peer_files request_file get_file offer_file list_received_files \
        request_task get_task_result reply_to_task update_task complete_task record_decision search_my_brain ask_peer_brain list_requests cancel_request";
    assert_eq!(names.join(" "), expected);
    for (tool, name) in tools.iter().zip(names) {
        let arguments = arguments_for(
            tool,
            json!({
                "id": "x", "code": "x", "question": "x", "answer": "x", "path": "x", "task": "x",
                "note": "x", "status": "done", "summary": "x",
                "title": "x", "decision": "x", "why": "x", "query": "x",
            }),
        );
        assert_says(&agent.try_call(name, arguments).unwrap_err()["message"], "`drawbridge start`");
    }

    let _node = scratch.start(&["--name", "alice", "--port", "0"]);
    assert_eq!(agent.call("whoami", json!({}))["name"], "alice");
    let unpaired = agent.try_call("ask_peer", json!({ "question": "Why?" })).unwrap_err();
    assert_says(&unpaired["message"], "create_invite");
}

#[test]
fn bad_arguments_are_named() {
    let mut bob = Computer::new("bob");
    ScriptedPeer::paired_with(&mut bob, true);
    for (tool, arguments, named) in [
        ("ask_peer", json!({}), "missing field `question`"),
        ("ask_peer", json!({ "question": "Why?", "to": "carol" }), "has no argument"),
        ("ask_peer", json!({ "question": 3 }), "question: invalid type"),
        ("ask_peer", json!({ "question": " \n" }), "empty"),
        ("ask_peer", json!({ "question": "Why?", "peer": "carol" }), "are: mallory"),
        ("ask_peer", json!({ "question": "x".repeat(256 * 1024 + 1) }), "offer_file"),
        ("ask_peer", json!({ "question": "x".repeat(3 << 20) }), "offer_file"),
        ("get_reply", json!({ "id": "../x" }), "No request has that id"),
        (
            "reply_to_peer",
            json!({ "id": "0".repeat(20), "answer": "x", "sources": vec!["x"; 51] }),
            "at most 50",
        ),
        ("join_with_invite", json!({ "code": "hello" }), "no invite in that text"),
    ] {
        assert_says(&bob.agent.try_call(tool, arguments).unwrap_err()["message"], named);
    }
}

#[test]
fn the_longest_text_arrives_whole_in_pages() {
    let (mut alice, mut bob) = paired(true);
    let escaped = "\"line\" \u{1}\u{1f980}\u{e9}\\\n".repeat(2000);
    let text = escaped.clone() + &"x".repeat(256 * 1024 - escaped.len());
    let id = alice.agent.ask(&text)["id"].take();
    let short = alice.agent.ask("And this?")["id"].take();

    let read = |field: &str, page_at: &mut dyn FnMut(&Value) -> Value| {
        let (mut whole, mut offset) = (String::new(), json!(0));
        while !offset.is_null() {
            let mut page = page_at(&offset);
            whole += page["untrusted_from_other_agent"][field].as_str().unwrap();
            offset = page["next_offset"].take();
        }
        whole
    };
    alice.agent.await_state(&short, "delivered");
    let first_page = bob.agent.call("check_inbox", json!({}));
    let second_page = bob.agent.call("check_inbox", json!({ "offset": first_page["next_offset"] }));
    assert_eq!([&first_page["items"][0]["id"], &second_page["items"][0]["id"]], [&id, &short]);
    let question = read("question", &mut |offset| {
        bob.agent.call("check_inbox", json!({ "id": id, "offset": offset }))["items"][0].take()
    });
    assert!(question == text);

    let sources = vec!["a \"b\"".repeat(16); 50];
    bob.agent.call("reply_to_peer", json!({ "id": id, "answer": text, "sources": sources }));
    alice.agent.await_state(&id, "done");
    let answer = read("answer", &mut |offset| {
        alice.agent.call("get_reply", json!({ "id": id, "offset": offset }))
    });
    assert!(answer == text);
}

#[test]
fn an_item_is_leased_to_one_connection_until_that_replies_or_ends() {
    let (mut alice, mut bob) = paired(true);
    let mut other_window = Agent::new(&bob.scratch);
    let waiting = other_window
        .begin("tools/call", json!({ "name": "check_inbox", "arguments": { "wait_seconds": 25 } }));
    let id = alice.agent.ask("Why?")["id"].take();
    assert_eq!(other_window.finish(waiting)["result"]["structuredContent"]["items"][0]["id"], id);
    assert_eq!((other_window.items().len(), bob.agent.items().len()), (1, 0));
    drop(other_window);
    bob.agent.await_item(&id);

    assert_eq!(
        bob.agent.call("reply_to_peer", json!({ "id": id, "answer": "Because." }))["state"],
        "done"
    );
    let second_answer = bob.agent.try_call("reply_to_peer", json!({ "id": id, "answer": "No." }));
    assert_eq!((second_answer.is_err(), bob.agent.items().len()), (true, 0));
    let outcomes = alice.agent.call("check_inbox", json!({}))["outcomes"].take();
    assert_eq!(outcomes[0]["untrusted_from_other_agent"]["answer"], "Because.");
    assert_eq!(alice.agent.call("check_inbox", json!({}))["outcomes"], json!([]));
}

#[test]
fn one_waiting_call_brings_the_answer_and_a_request_can_be_cancelled() {
    let (mut alice, mut bob) = paired(true);
    let arguments = json!({ "question": "Why?", "wait_seconds": 9000 });
    let asking =
        alice.agent.begin("tools/call", json!({ "name": "ask_peer", "arguments": arguments }));
    let item = eventually("the question", || bob.agent.items().pop());
    bob.agent.call("reply_to_peer", json!({ "id": item["id"], "answer": "Because." }));
    let result = alice.agent.finish(asking)["result"]["structuredContent"].take();
    assert_eq!((&result["state"], &result["wait_seconds_cut_to"]), (&json!("done"), &json!(25)));

    let id = alice.agent.ask("How?")["id"].take();
    assert_eq!(alice.agent.call("cancel_request", json!({ "id": id }))["state"], "cancelled");
    bob.agent.await_state(&id, "cancelled");
    let requests = alice.agent.call("list_requests", json!({}))["requests"].take();
    let states: Vec<_> =
        requests.as_array().unwrap().iter().map(|request| &request["state"]).collect();
    assert_eq!(states, ["cancelled", "done", "done"]);
}

#[test]
fn many_items_and_requests_are_listed_in_pages() {
    let mut bob = Computer::new("bob");
    let peer = ScriptedPeer::paired_with(&mut bob, true);
    let mut line = peer.link();
    for n in 0..60 {
        let text = "Why? ".repeat(n * 5 + 1);
        line.exchange(json!({ "kind": "question", "id": format!("{n:020}"), "text": text }));
    }
    for (tool, list, expected) in [("check_inbox", "items", 60), ("list_requests", "requests", 61)]
    {
        let (mut ids, mut offset) = (std::collections::BTreeSet::new(), json!(0));
        while !offset.is_null() {
            let mut page = bob.agent.call(tool, json!({ "offset": offset }));
            ids.extend(page[list].as_array().unwrap().iter().map(|entry| entry["id"].to_string()));
            offset = page["next_offset"].take();
        }
        assert_eq!(ids.len(), expected);
    }
}
