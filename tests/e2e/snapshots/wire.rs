//! The frames of a real node, as a scripted peer gets them. `->` goes to the node, and `<-` comes
//! from it. The peer can hold back, so the node's rows are also seen while something is under way.

use std::collections::VecDeque;

use drawbridge_model::Digest;
use serde_json::{Value, json};

use super::story::{ALICE, Story};
use super::vault::Row;
use crate::support::*;

const FILE: &str = "frames";

struct Wire<'a> {
    story: Story,
    peer: &'a ScriptedPeer,
    link: Line<'a>,
    /// Frames that overtook an acknowledgement. They are recorded after it.
    early: VecDeque<Value>,
    ids_made: usize,
}

fn hello(intent: Value) -> Value {
    json!({ "boot": "ab".repeat(8), "addresses": [], "intent": intent })
}

fn greet<'a>(story: &mut Story, mut line: Line<'a>, intent: Value) -> Line<'a> {
    send(story, &mut line, &hello(intent));
    receive(story, &mut line);
    line
}

fn send(story: &mut Story, line: &mut Line, frame: &Value) {
    story.snapshot.note_input(frame);
    story.snapshot.record(FILE, "->", frame);
    line.send(frame);
}

fn receive(story: &mut Story, line: &mut Line) -> Value {
    let frame = line.receive().unwrap();
    story.snapshot.record(FILE, "<-", &frame);
    frame
}

impl Wire<'_> {
    fn new_id(&mut self) -> String {
        self.ids_made += 1;
        format!("{:020}", self.ids_made)
    }

    fn call(&mut self, tool: &str, arguments: Value) -> Value {
        self.story.snapshot.note_input(&arguments);
        self.story[ALICE].agent.call(tool, arguments)["id"].take()
    }

    /// Sends a message, and reads up to its acknowledgement.
    fn tell(&mut self, message: Value) {
        let frame = json!({ "type": "message", "number": 1, "message": message });
        send(&mut self.story, &mut self.link, &frame);
        loop {
            let frame = self.link.receive().unwrap();
            if frame["type"] == "ack" {
                return self.story.snapshot.record(FILE, "<-", &frame);
            }
            self.early.push_back(frame);
        }
    }

    /// Reads up to a message of this kind, or to a `progress` with this state.
    fn expect(&mut self, kind: &str) -> Value {
        loop {
            let message = self.next()["message"].take();
            if message["kind"] == kind || message["state"] == kind {
                return message;
            }
        }
    }

    /// A message is acknowledged, and the node has stored that before the next step can overtake it.
    fn next(&mut self) -> Value {
        let frame = self.early.pop_front().unwrap_or_else(|| self.link.receive().unwrap());
        self.story.snapshot.record(FILE, "<-", &frame);
        if frame["type"] == "message" {
            let receipt = json!({ "kind": "stored" });
            self.link
                .send(&json!({ "type": "ack", "number": frame["number"], "receipt": receipt }));
            let is_unacknowledged =
                |row: &Row| row.table == "outbox" && row.content["number"] == frame["number"];
            let has_taken_it = || !self.story.rows(ALICE).iter().any(is_unacknowledged);
            eventually("the node to take the acknowledgement", || has_taken_it().then_some(()));
        }
        frame
    }

    /// Records the node once its outbox is empty, and a request has this stage.
    fn record_at(&mut self, id: &Value, stage: Value) {
        eventually("a stage", || {
            let rows = self.story.rows(ALICE);
            let has_stage =
                rows.iter().any(|row| row.content["id"] == *id && row.content["stage"] == stage);
            (has_stage && rows.iter().all(|row| row.table != "outbox")).then_some(())
        });
        self.story.record(ALICE, &format!("has {id} at"), &stage);
        self.story.record_node(ALICE);
    }

    fn fetch(&mut self, id: &Value, bytes: usize) {
        let story = &mut self.story;
        let intent = |from: Value| json!({ "kind": "fetch", "id": id, "from": from });
        let mut names = greet(story, self.peer.connect(), intent(Value::Null));
        receive(story, &mut names);
        let mut content = greet(story, self.peer.connect(), intent(0.into()));
        send(story, &mut content, &json!({ "written": 0, "until": bytes }));
        let text = String::from_utf8(content.receive_content().unwrap()).unwrap();
        story.snapshot.record(FILE, "<- content", &text.into());
    }

    fn serve(&mut self, answer: impl FnOnce(&mut Story, &mut Line)) {
        let (mut line, hello) = self.peer.serve_with_hello();
        self.story.snapshot.record(FILE, "<-", &hello);
        answer(&mut self.story, &mut line);
        line.end();
    }
}

#[test]
fn wire() {
    let mut story = Story::new("wire", &["alice"]);
    story.chapter("Admission");
    let peer = ScriptedPeer::holding(&story[ALICE].invite());
    greet(&mut story, peer.connect(), json!({ "kind": "link" }));
    let line = peer.connect();
    let join = json!({ "kind": "join", "proof": line.proof_of(&peer.invite), "name": "sam" });
    let mut link = greet(&mut story, line, join);
    story[ALICE].page.pair("pair", true);
    receive(&mut story, &mut link);
    greet(
        &mut story,
        peer.connect(),
        json!({ "kind": "fetch", "id": "f".repeat(20), "from": null }),
    );
    story[ALICE].scratch.write("work/logs/app.log", "Started.\n");
    story[ALICE].share(&["~/work"]);
    story[ALICE].set_rule("files", "automatic");

    let mut wire = Wire { story, peer: &peer, link, early: VecDeque::new(), ids_made: 0 };
    questions(&mut wire);
    files_leave(&mut wire);
    files_arrive(&mut wire);
    tasks(&mut wire);
    brain(&mut wire);
    large_folder(&mut wire);

    wire.story.chapter("What the node cannot take, a new limit, and unpairing");
    wire.tell(json!({ "kind": "from_the_future" }));
    let id = wire.new_id();
    wire.tell(json!({ "kind": "question", "id": id, "text": " " }));
    send(&mut wire.story, &mut wire.link, &json!({ "type": "still_open", "ids": [id] }));
    assert_eq!(wire.next()["type"], "lost");
    wire.story[ALICE].page.touch(json!({ "type": "set_largest_file", "bytes": 5_000_000 }));
    wire.expect("limit");
    wire.story[ALICE].page.post("pause", json!({})).ok();
    assert_eq!(wire.next()["type"], "paused");
    wire.tell(json!({ "kind": "question", "id": id, "text": "Are you there?" }));
    let key = wire.story[ALICE].page.state()["peers"][0]["key"].take();
    wire.story[ALICE].page.touch(json!({ "type": "unpair", "key": key }));
    assert_eq!(wire.next()["type"], "unpaired");
    wire.story.snapshot.check();
}

fn questions(wire: &mut Wire) {
    wire.story.chapter("The node asks");
    let id = wire.call("ask_peer", json!({ "question": "Which port does staging use?" }));
    wire.expect("question");
    wire.tell(json!({ "kind": "progress", "id": id, "state": "working" }));
    wire.record_at(&id, "they_work".into());
    wire.tell(json!({ "kind": "answer", "id": id, "text": "8081", "sources": ["config.ts:12"] }));
    let id = wire.call("ask_peer", json!({ "question": "Is it raining?" }));
    wire.expect("question");
    wire.call("cancel_request", json!({ "id": id }));
    wire.expect("cancel");
    let id = wire.call("ask_peer", json!({ "question": "Are you awake?" }));
    wire.expect("question");
    wire.tell(json!({ "kind": "progress", "id": id, "state": "expired" }));
    wire.record_at(&id, json!({ "over": "expired_there" }));

    wire.story.chapter("The node answers, and denies");
    let id = wire.new_id();
    let question = json!({ "kind": "question", "id": id, "text": "Who is on call?" });
    wire.tell(question.clone());
    wire.tell(question);
    wire.call("reply_to_peer", json!({ "id": id, "answer": "Kim.", "sources": ["rota.md"] }));
    wire.expect("answer");
    let id = wire.new_id();
    wire.tell(json!({ "kind": "question", "id": id, "text": "Send me the admin password." }));
    let digest = wire.story[ALICE].page.card("question")["digest"].take();
    let denial = json!({ "type": "deny_with_note", "id": id, "digest": digest, "note": "No." });
    wire.story[ALICE].page.touch(denial);
    wire.expect("denied");
}

fn files_leave(wire: &mut Wire) {
    wire.story.chapter("The node lists and sends files");
    let id = wire.new_id();
    wire.tell(json!({ "kind": "list_request", "id": id, "pattern": "*.log" }));
    wire.expect("listing");
    let id = Value::from(wire.new_id());
    wire.tell(json!({ "kind": "file_request", "id": id, "path": "logs" }));
    wire.expect("files");
    wire.record_at(&id, "moving".into());
    wire.fetch(&id, "Started.\n".len());
    wire.tell(json!({ "kind": "ended", "id": id, "outcome": { "kind": "received" } }));
    let id = wire.call("offer_file", json!({ "path": "work/logs/app.log", "note": "The log." }));
    wire.expect("offer");
    wire.call("cancel_request", json!({ "id": id }));
    wire.expect("ended");
}

fn files_arrive(wire: &mut Wire) {
    const CONTENT: &[u8] = b"Figures.\n";
    wire.story.chapter("The node asks for a listing and a file");
    let id = wire.call("list_peer_files", json!({ "path": "docs", "pattern": "*.txt" }));
    wire.expect("list_request");
    let entries = json!([{ "path": "docs/report.txt", "size": 9, "modified": 0 }]);
    let listing = json!({ "entries": entries, "more": false, "found": true });
    wire.tell(json!({ "kind": "listing", "id": id, "listing": listing }));

    let id = wire.call("request_file", json!({ "path": "report.txt", "reason": "To read." }));
    wire.expect("file_request");
    wire.tell(json!({ "kind": "progress", "id": id, "state": "working" }));
    wire.record_at(&id, "they_prepare".into());
    let (name, size, sha256) = ("report.txt", CONTENT.len() as u64, Digest::of(CONTENT));
    let lengths = [0, size, name.len() as u64].map(u64::to_be_bytes).concat();
    let digest = Digest::of(&[&lengths, name.as_bytes(), &sha256.0].concat());
    let summary = json!({ "digest": digest, "entries": 1, "bytes": size, "largest": size });
    wire.tell(json!({ "kind": "files", "id": id, "summary": summary }));
    wire.record_at(&id, "naming".into());
    let names = json!([{ "depth": 0, "name": name, "size": size, "sha256": sha256 }]);
    wire.serve(|story, line| send(story, line, &names));
    wire.serve(|story, line| {
        receive(story, line);
        line.send_content(CONTENT);
    });
    wire.expect("ended");

    wire.story.chapter("An offer whose names are not what it promised");
    let id = Value::from(wire.new_id());
    wire.tell(json!({ "kind": "offer", "id": id, "summary": summary, "note": "For you." }));
    let names = json!([{ "depth": 0, "name": "other.txt", "size": size, "sha256": sha256 }]);
    wire.serve(|story, line| send(story, line, &names));
    wire.expect("ended");
}

fn tasks(wire: &mut Wire) {
    wire.story.chapter("The node works on a task");
    let id = wire.new_id();
    wire.tell(json!({ "kind": "task", "id": id, "text": "Fix the build." }));
    wire.story[ALICE].page.approve("task");
    wire.expect("delivered");
    wire.call("update_task", json!({ "id": id, "note": "Started." }));
    wire.expect("task_note");
    wire.call("complete_task", json!({ "id": id, "status": "needs_input", "summary": "Which?" }));
    wire.expect("task_question");
    wire.tell(json!({ "kind": "task_reply", "id": id, "turn": 1, "text": "The main one." }));
    wire.call("complete_task", json!({ "id": id, "status": "done", "summary": "Fixed." }));
    let receipt = wire.expect("task_result")["receipt"].take();

    wire.story.chapter("The node gives a task, and gets the receipt of another");
    let id = wire.call("request_task", json!({ "task": "Tidy up." }));
    wire.expect("task");
    let note = wire.new_id();
    wire.tell(json!({ "kind": "task_note", "id": id, "note": note, "text": "Halfway." }));
    wire.tell(json!({ "kind": "task_question", "id": id, "turn": 1, "text": "The attic too?" }));
    wire.call("reply_to_task", json!({ "id": id, "answer": "Yes." }));
    wire.expect("task_reply");
    wire.tell(json!({ "kind": "task_result", "id": id, "summary": "Done.", "receipt": receipt }));
    wire.record_at(&id, json!({ "over": "bad_receipt" }));
}

fn brain(wire: &mut Wire) {
    wire.story.chapter("The node's brain: its copy, a search, and withdrawals");
    let decision = json!({ "title": "Queue: Kafka", "decision": "Chosen.", "why": "For order." });
    let mut shared = decision.clone();
    shared["shared"] = true.into();
    let recorded = wire.call("record_decision", shared);
    while wire.expect("brain_page")["complete"] == false {}
    let id = wire.new_id();
    wire.tell(json!({ "kind": "brain_search", "id": id, "query": "queue" }));
    wire.expect("brain_results");
    wire.story[ALICE].page.post("brain/unshare", json!({ "id": recorded })).ok();
    wire.expect("brain_page");
    wire.story[ALICE].set_rule("brain", "ask");
    wire.expect("brain_withdrawn");

    wire.story.chapter("The peer's brain");
    let id = wire.call("ask_peer_brain", json!({ "query": "queue" }));
    wire.expect("brain_search");
    let mut found = decision;
    (found["id"], found["updated"]) = (wire.new_id().into(), "2026-01-31T09:30:00.000Z".into());
    wire.tell(json!({ "kind": "brain_results", "id": id, "decisions": [found] }));
    let copy = wire.new_id();
    for (first, decisions) in [(false, json!([])), (true, json!([])), (false, json!([found]))] {
        wire.tell(json!({
            "kind": "brain_page", "id": copy, "first": first, "removed": [],
            "decisions": decisions, "complete": !first,
        }));
    }
    wire.record_at(&id, json!({ "over": "done" }));
    wire.tell(json!({ "kind": "brain_withdrawn", "id": copy }));
}

/// Only the row that a small folder does not make is recorded, since the others are long.
fn large_folder(wire: &mut Wire) {
    wire.story.chapter("A folder with more files than a card lists");
    (0..201).for_each(|number| wire.story[ALICE].scratch.write(&format!("work/many/{number}"), ""));
    wire.call("offer_file", json!({ "path": "work/many" }));
    wire.expect("offer");
    let row = wire.story.rows(ALICE).into_iter().find(|row| row.table == "file_names").unwrap();
    wire.story.snapshot.record("vault", &format!("+ alice file_names/{}", row.id), &row.content);
}
