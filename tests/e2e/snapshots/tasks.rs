//! Tasks for an open agent.

use serde_json::{Value, json};

use super::BOTH;
use super::story::{ALICE, BOB, Story};

fn give(story: &mut Story, task: &str) -> Value {
    story.send(ALICE, "request_task", json!({ "task": task }))
}

fn complete(story: &mut Story, id: &Value, status: &str, summary: &str) {
    story.send(BOB, "complete_task", json!({ "id": id, "status": status, "summary": summary }));
}

fn read_result(story: &mut Story, id: &Value) {
    story.call(ALICE, "get_task_result", json!({ "id": id }));
}

#[test]
fn tasks() {
    let mut story = Story::paired("tasks");
    story.chapter("A task with a note, a question and its reply");
    let id = give(&mut story, "Fix the build.");
    story.approve(ALICE, "send_task");
    story.approve(BOB, "task");
    story.call(BOB, "check_inbox", json!({}));
    story.call(BOB, "update_task", json!({ "id": id, "note": "Started." }));
    read_result(&mut story, &id);
    complete(&mut story, &id, "needs_input", "Which branch?");
    read_result(&mut story, &id);
    story.send(ALICE, "reply_to_task", json!({ "id": id, "answer": "The main one." }));
    story.call(BOB, "check_inbox", json!({}));
    complete(&mut story, &id, "done", "Fixed.");
    read_result(&mut story, &id);

    story.chapter("A question about that task");
    story.set_rules(ALICE, json!({ "sending": "automatic" }));
    story.send(ALICE, "ask_peer", json!({ "question": "What was wrong?", "about_task": id }));
    story.deny(BOB, "question");
    story.call(ALICE, "check_inbox", json!({}));

    story.chapter("Each part of a task is flagged on both sides, and it fails");
    let id = give(&mut story, "Move the database.");
    story.approve(BOB, "task");
    let approve_both = |story: &mut Story, sender: usize, kind: &str| {
        story.approve(sender, &format!("send_{kind}"));
        story.approve(1 - sender, kind);
    };
    story.call(BOB, "update_task", json!({ "id": id, "note": BOTH }));
    approve_both(&mut story, BOB, "task_note");
    complete(&mut story, &id, "needs_input", BOTH);
    approve_both(&mut story, BOB, "task_question");
    story.send(ALICE, "reply_to_task", json!({ "id": id, "answer": BOTH }));
    approve_both(&mut story, ALICE, "task_reply");
    complete(&mut story, &id, "failed", BOTH);
    approve_both(&mut story, BOB, "task_result");
    story.call(ALICE, "check_inbox", json!({}));

    story.chapter("Denied with a note, cancelled at work, and Never");
    let id = give(&mut story, "Rewrite it all.");
    story.deny_with_note(BOB, "task", "Not this week.");
    read_result(&mut story, &id);
    let id = give(&mut story, "Tidy up.");
    story.approve(BOB, "task");
    story.call(ALICE, "cancel_request", json!({ "id": id }));
    story.call(BOB, "update_task", json!({ "id": id, "note": "Too late." }));
    story.set_rules(BOB, json!({ "tasks": "never" }));
    give(&mut story, "Water the plants.");
    story.finish();
}
