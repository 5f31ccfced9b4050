//! Decisions, searches and copies.

use serde_json::{Value, json};

use super::story::{ALICE, BOB, Story};
use super::{SECRET, TAKEOVER};

fn record(story: &mut Story, title: &str, why: &str, shared: bool) -> Value {
    let decision = json!({
        "title": title, "decision": "Chosen.", "why": why, "alternatives": ["Waiting"],
        "sources": ["notes.md"], "tags": ["design"], "shared": shared,
    });
    story.call(BOB, "record_decision", decision)["id"].take()
}

fn search(story: &mut Story, query: &str) -> Value {
    story.send(ALICE, "ask_peer_brain", json!({ "query": query }))
}

#[test]
fn brain() {
    let mut story = Story::paired("brain");
    story.chapter("A private decision, which the person then shares, and one with a secret");
    let queue = record(&mut story, "Queue: Kafka", "It keeps order.", false);
    let digest = story[BOB].page.send("GET", "brain", "").ok()["decisions"][0]["digest"].take();
    story.touch(
        BOB,
        "shares it",
        json!({ "type": "share_decision", "id": queue, "digest": digest }),
    );
    let secret = record(&mut story, "Database login", SECRET, true);
    story.call(BOB, "search_my_brain", json!({ "query": "kafka" }));
    story.post(BOB, "brain/delete", json!({ "id": secret }));

    story.chapter("A search, approved on each side");
    let id = search(&mut story, "queue");
    story.approve(ALICE, "send_brain_search");
    story.approve(BOB, "brain_search");
    story.call(ALICE, "get_reply", json!({ "id": id }));

    story.chapter("Denied with a note, and cancelled");
    story.set_rules(ALICE, json!({ "sending": "automatic" }));
    search(&mut story, "salaries");
    story.deny_with_note(BOB, "brain_search", "That is not ours.");
    story.call(ALICE, "check_inbox", json!({}));
    let id = search(&mut story, "holidays");
    story.call(ALICE, "cancel_request", json!({ "id": id }));

    story.chapter("A copy, and a flagged result from it");
    story.set_rules(BOB, json!({ "brain": "automatic" }));
    search(&mut story, "kafka");
    record(&mut story, "Cache: Redis", TAKEOVER, true);
    story.approve(BOB, "share_decision");
    search(&mut story, "redis");
    story.approve(ALICE, "brain_results");
    story.call(ALICE, "check_inbox", json!({}));

    story.chapter("Unsharing, and Never");
    story.post(BOB, "brain/unshare", json!({ "id": queue }));
    story.set_rules(BOB, json!({ "brain": "never" }));
    search(&mut story, "cache");
    story.finish();
}
