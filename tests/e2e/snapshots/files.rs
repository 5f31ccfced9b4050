//! Listings, file requests and offers.

use serde_json::{Value, json};

use super::story::{ALICE, BOB, SHARED_PROJECT, Story};
use super::{SECRET, TAKEOVER};

fn request(story: &mut Story, path: &str) -> Value {
    story.send(ALICE, "request_file", json!({ "path": path, "reason": "For the report." }))
}

fn fetch_result(story: &mut Story, id: &Value) {
    story.call(ALICE, "get_file", json!({ "id": id }));
}

#[test]
fn files() {
    let mut story = Story::paired("files");
    let bob = &story[BOB].scratch;
    bob.write("work/logs/app.log", "Started.\n");
    bob.write("work/site/index.html", "<p>Hello.</p>\n");
    bob.write("work/site/a:b.txt", "Renamed on arrival.\n");
    bob.write("work/site/database.txt", SECRET);
    bob.write(&format!("work/odd/{TAKEOVER}txt"), "Odd.\n");
    bob.write("work/large.txt", "Apples and pears.\n".repeat(60_000));
    bob.write("private/plan.txt", "Not shared.\n");
    story.chapter("Bob shares a folder");
    story.share(BOB, "~/work");

    story.chapter("A listing, approved on each side");
    let id = story.send(ALICE, "list_peer_files", json!({ "path": "work/logs" }));
    story.approve(ALICE, "send_list_request");
    story.approve(BOB, "send_listing");
    story.call(ALICE, "get_reply", json!({ "id": id }));

    story.chapter("A file, approved on each side");
    let id = request(&mut story, "logs/app.log");
    story.approve(ALICE, "send_file_request");
    story.approve(BOB, "send_files");
    fetch_result(&mut story, &id);

    story.chapter("A folder, without its flagged file");
    story.set_rules(ALICE, json!({ "sending": "automatic" }));
    let id = request(&mut story, "work/site");
    let choices = json!({ "id": id, "leave_out_flagged": true, "include_ignored": false });
    story.post(BOB, "files/revise", choices);
    story.approve(BOB, "send_files");
    fetch_result(&mut story, &id);

    story.chapter("A request that names nothing: the person picks, and then denies with a note");
    let id = request(&mut story, "the plan");
    let plan = story[BOB].scratch.path("private/plan.txt");
    story.post(BOB, "files/pick", json!({ "id": id, "path": plan }));
    story.deny_with_note(BOB, "send_files", "It is not ready.");
    fetch_result(&mut story, &id);

    story.chapter("The same, answered by the agent with a file that is not what was named");
    let id = request(&mut story, "roadmap.txt");
    story.approve(BOB, "file_request");
    story.call(BOB, "check_inbox", json!({}));
    story.send(BOB, "offer_file", json!({ "path": plan, "request_id": id, "note": "This one?" }));
    story.approve(BOB, "send_files");
    story.approve(ALICE, "files");
    story.call(ALICE, "check_inbox", json!({}));

    story.chapter("An offer that is accepted, one that is denied, and one that is cancelled");
    story.set_rules(BOB, json!({ "sending": "automatic" }));
    let offer = json!({ "path": "work/logs", "note": "The logs." });
    story.send(BOB, "offer_file", offer.clone());
    story.approve(ALICE, "files");
    [ALICE, BOB].into_iter().for_each(|who| drop(story.call(who, "check_inbox", json!({}))));
    story.send(BOB, "offer_file", offer.clone());
    story.deny(ALICE, "files");
    story.call(BOB, "check_inbox", json!({}));
    let id = story.send(BOB, "offer_file", offer.clone());
    story.call(BOB, "cancel_request", json!({ "id": id }));

    story.chapter("A file that is too large");
    story.touch(BOB, "lowers the limit", json!({ "type": "set_largest_file", "bytes": 1_000_000 }));
    let id = request(&mut story, "large.txt");
    story.approve(BOB, "send_fault");
    fetch_result(&mut story, &id);

    story.chapter("Files on Automatic: a flagged listing, and a request that is answered in words");
    story.set_rules(BOB, json!({ "files": "automatic" }));
    story.send(ALICE, "list_peer_files", json!({ "path": "odd", "pattern": "*.txt" }));
    story.approve(ALICE, "listing");
    story.call(ALICE, "check_inbox", json!({}));
    let id = request(&mut story, "missing.txt");
    story.send(BOB, "reply_to_peer", json!({ "id": id, "answer": "There is none." }));
    story.call(ALICE, "check_inbox", json!({}));

    story.chapter("The folder is no longer shared, and then Files is Never");
    let id = request(&mut story, "site/database.txt");
    story.touch(
        BOB,
        "removes the project",
        json!({ "type": "remove_project", "id": SHARED_PROJECT }),
    );
    fetch_result(&mut story, &id);
    story.set_rules(BOB, json!({ "files": "never" }));
    request(&mut story, "logs/app.log");
    story.send(ALICE, "list_peer_files", json!({}));

    story.chapter("An offer while paused, and what has arrived");
    story.post(BOB, "pause", json!({}));
    story.send(BOB, "offer_file", json!({ "path": plan }));
    story.call(BOB, "offer_file", json!({ "path": "nowhere.txt" }));
    let mut received = story[ALICE].agent.call("list_received_files", json!({}));
    // Files that arrive within one tick of the disk's clock come in either order.
    received["files"].as_array_mut().unwrap().sort_by_key(|file| file["path"].to_string());
    story.record_call(ALICE, "list_received_files", &json!({}), Ok(received));
    story.finish();
}
