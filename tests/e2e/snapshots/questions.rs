//! Pairing, questions, and what concerns one computer alone.

use std::io::Write;

use serde_json::{Value, json};

use super::story::{ALICE, BOB, Story};
use super::{BOTH, SECRET};
use crate::relay::{RELAY, Relay};
use crate::support::*;

fn ask(story: &mut Story, question: &str) -> Value {
    story.send(ALICE, "ask_peer", json!({ "question": question }))
}

fn read_inbox(story: &mut Story, who: usize) {
    story.call(who, "check_inbox", json!({}));
}

#[test]
fn questions() {
    let mut story = Story::paired("questions");
    story.chapter("A question and its answer, each approved");
    let id = ask(&mut story, "Which port does staging use?");
    story.approve(ALICE, "send_question");
    story.approve(BOB, "question");
    read_inbox(&mut story, BOB);
    let answer = json!({ "id": id, "answer": "8081", "sources": ["config.ts:12"] });
    story.send(BOB, "reply_to_peer", answer);
    story.approve(BOB, "send_answer");
    read_inbox(&mut story, ALICE);

    story.chapter("Denied before it leaves, with a note for the agent");
    ask(&mut story, "What does the boss earn?");
    story.deny_with_note(ALICE, "send_question", "Do not ask that.");
    read_inbox(&mut story, ALICE);

    story.chapter("A secret is removed, and the question is denied there");
    ask(&mut story, SECRET);
    story.decide(ALICE, "send_question", json!({ "type": "approve_without_secrets" }));
    story.deny(BOB, "question");
    read_inbox(&mut story, ALICE);

    story.chapter("Denied there with a note");
    story.set_rules(ALICE, json!({ "sending": "automatic" }));
    ask(&mut story, "Where is the plan?");
    story.deny_with_note(BOB, "question", "Try tomorrow.");
    read_inbox(&mut story, ALICE);

    story.chapter("Cancelled");
    let id = ask(&mut story, "Is it raining?");
    story.call(ALICE, "cancel_request", json!({ "id": id }));

    story.chapter("A grant, and an answer that is flagged on both sides");
    let id = ask(&mut story, "Which database is it?");
    story.decide(BOB, "question", json!({ "type": "grant", "seconds": 3600, "count": 5 }));
    story.send(BOB, "reply_to_peer", json!({ "id": id, "answer": BOTH }));
    story.approve(BOB, "send_answer");
    story.approve(ALICE, "answer");
    story.call(ALICE, "get_reply", json!({ "id": id }));

    story.chapter("Queued while paused, cleared by the grant, and a card once that is revoked");
    story.post(ALICE, "pause", json!({}));
    ask(&mut story, "Who is on call?");
    story.touch(ALICE, "resumes", json!({ "type": "resume" }));
    let grant = story[BOB].page.state()["peers"][0]["grants"][0]["id"].take();
    story.post(BOB, "grants/revoke", json!({ "id": grant }));

    story.chapter("Never, there and here");
    story.set_rules(BOB, json!({ "questions": "never" }));
    read_inbox(&mut story, ALICE);
    ask(&mut story, "Are you there?");
    story.set_rules(ALICE, json!({ "sending": "never" }));
    ask(&mut story, "And now?");

    story.chapter("Calls that are refused");
    story.call(ALICE, "ask_peer", json!({ "question": "Who?", "peer": "carol" }));
    story.call(ALICE, "get_reply", json!({ "id": "0".repeat(20) }));
    story.call(ALICE, "whoami", json!({ "verbose": true }));
    story.call(BOB, "reply_to_peer", json!({ "id": id, "answer": "Another." }));
    story.call(BOB, "cancel_request", json!({ "id": id }));
    story.finish();
}

#[test]
fn pairing() {
    let mut story = Story::new("pairing", &["alice", "bob"]);
    story.chapter("Two new computers");
    story.call(ALICE, "whoami", json!({}));

    story.chapter("Pairing");
    story.pair();
    story.call(ALICE, "whoami", json!({}));

    story.chapter("Unpairing with a question open on each side");
    for who in [ALICE, BOB] {
        story.send(who, "ask_peer", json!({ "question": "Which port does staging use?" }));
    }
    let key = story[ALICE].page.state()["peers"][0]["key"].take();
    let message = story[ALICE].page.touch(json!({ "type": "unpair", "key": key }));
    let rows = || [ALICE, BOB].into_iter().flat_map(|who| story.rows(who));
    eventually("each to forget the other", || {
        rows().all(|row| row.table != "addresses").then_some(())
    });
    story.record(ALICE, "unpairs", &json!({ "message": message }));
    story.observe();
    [ALICE, BOB].into_iter().for_each(|who| read_inbox(&mut story, who));

    story.chapter("An action that the guard holds");
    let mut hook = story[ALICE].scratch.command(&["hook"]).spawn().unwrap();
    let folder = story[ALICE].scratch.path("project");
    let payload = json!({ "command": "git push --force", "cwd": folder, "session": "one" });
    write!(hook.stdin.take().unwrap(), "{payload}").unwrap();
    story[ALICE].page.card("action");
    story.observe();
    story.approve(ALICE, "action");
    assert!(hook.wait().unwrap().success());

    story.chapter("A relay is denied, then chosen");
    let relay_home = Scratch::new();
    let relay = Relay::start(&relay_home, &RELAY);
    let (address, key) = (relay.address.to_string(), story[ALICE].page.state()["key"].take());
    assert!(relay_home.run(&["relay", "allow", key.as_str().unwrap()]).ok);
    let propose = |story: &mut Story| {
        let proposed = story[ALICE].scratch.run(&["use-relay", &address, "--fallback"]);
        story.record(ALICE, "runs use-relay", &json!({ "message": proposed.stdout }));
        story.observe();
    };
    propose(&mut story);
    story.deny(ALICE, "relay");
    propose(&mut story);
    let message = story[ALICE].page.approve("relay");
    let is_listening = || story[ALICE].page.state()["relay"]["state"] == "listening";
    eventually("the relay", || is_listening().then_some(()));
    story.record(ALICE, "approves relay", &json!({ "message": message }));
    story.call(ALICE, "whoami", json!({}));
    story.finish();
}
