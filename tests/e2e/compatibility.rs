//! An earlier binary and this one, paired with each other. `tests/compatibility` runs it.

use serde_json::{Value, json};

use crate::support::*;

#[test]
#[ignore = "it needs an earlier binary: run tests/compatibility"]
fn an_earlier_binary_and_this_one_exchange_every_kind_of_request() {
    let program = std::env::var_os("DRAWBRIDGE_OLD_BIN").expect("DRAWBRIDGE_OLD_BIN is not set");
    let mut asker = Computer::on(Scratch::with_program(program.into()), "old");
    let mut answerer = Computer::new("new");
    for direction in ["The old binary asks", "The new binary asks"] {
        (asker, answerer) = pair(asker, answerer, false);
        asker.set_rule("sending", "automatic");
        answerer.set_rule("sending", "automatic");
        let exchanges: [(_, fn(&mut _, &mut _)); 9] = [
            ("a question", question),
            ("a listing", listing),
            ("a file and a folder", file_and_folder),
            ("an offer", offer),
            ("a task with a note, a question and its reply", task),
            ("a search of the brain, and of its copy", brain),
            ("a denial with a note", denial),
            ("a cancellation", cancellation),
            ("unpairing", unpairing),
        ];
        for (name, exchange) in exchanges {
            exchange(&mut asker, &mut answerer);
            println!("{direction}: {name}: ok");
        }
        (asker, answerer) = (answerer, asker);
    }

    let (mut old, mut new) = pair(asker, answerer, true);
    old.set_rule("questions", "ask");
    let id =
        new.agent.call("request_task", json!({ "task": "Fix it.", "base": "main" }))["id"].take();
    assert_says(&new.agent.await_state(&id, "failed")["message"], "old is too old");
    assert_says(old.page.card("question").to_string(), "Your person should update it");
}

fn question(asker: &mut Computer, answerer: &mut Computer) {
    let id = asker.agent.ask("Which port does staging use?")["id"].take();
    asker.agent.await_state(&id, "waiting_for_them");
    answerer.page.approve("question");
    let item = answerer.agent.await_item(&id);
    assert_eq!(untrusted(&item)["question"], "Which port does staging use?");
    let answer = json!({ "id": id, "answer": "8081", "sources": ["config.ts:12"] });
    answerer.agent.call("reply_to_peer", answer);
    let reply = asker.agent.await_state(&id, "done");
    assert_eq!(*untrusted(&reply), json!({ "answer": "8081", "sources": ["config.ts:12"] }));
    answerer.agent.await_state(&id, "done");
}

fn listing(asker: &mut Computer, answerer: &mut Computer) {
    answerer.scratch.write("work/site/index.html", "<p>Hello.</p>");
    answerer.scratch.write("work/site/images/café.bin", noise(3_000_000));
    answerer.share(&["~/work"]);
    let id = asker.agent.call("list_peer_files", json!({ "pattern": "*.html" }))["id"].take();
    answerer.page.approve("send_listing");
    let listed = asker.agent.await_state(&id, "done");
    assert_eq!(untrusted(&listed)["files"][0]["path"], "work/site/index.html");
}

fn file_and_folder(asker: &mut Computer, answerer: &mut Computer) {
    let mut fetch = |path| {
        let id = asker.request_file(path);
        answerer.page.approve("send_files");
        answerer.agent.await_state(&id, "done");
        path_in(&asker.agent.await_state(&id, "done"))
    };
    let (file, folder) = (fetch("site/index.html"), fetch("work/site"));
    assert_eq!(std::fs::read_to_string(file).unwrap(), "<p>Hello.</p>");
    assert!(tree(folder) == tree(answerer.scratch.path("work/site")));
}

fn offer(asker: &mut Computer, answerer: &mut Computer) {
    asker.scratch.write("plan.txt", "Step one.");
    let offer = json!({ "path": asker.scratch.path("plan.txt"), "note": "The plan." });
    let id = asker.agent.call("offer_file", offer)["id"].take();
    asker.page.approve("send_files");
    answerer.page.approve("files");
    let arrived = answerer.agent.await_state(&id, "done");
    assert_eq!(std::fs::read_to_string(path_in(&arrived)).unwrap(), "Step one.");
    assert_eq!(untrusted(&arrived)["note"], "The plan.");
    asker.agent.await_state(&id, "done");
}

fn task(asker: &mut Computer, worker: &mut Computer) {
    let id = asker.agent.call("request_task", json!({ "task": "Fix the build." }))["id"].take();
    worker.page.approve("task");
    assert_eq!(untrusted(&worker.agent.await_item(&id))["task"], "Fix the build.");
    worker.agent.call("update_task", json!({ "id": id, "note": "Started." }));
    let report = |status, summary| json!({ "id": id, "status": status, "summary": summary });
    worker.agent.call("complete_task", report("needs_input", "Which branch?"));
    let asked = asker.agent.await_state(&id, "needs_input");
    assert_eq!(*untrusted(&asked), json!({ "notes": ["Started."], "question": "Which branch?" }));
    asker.agent.call("reply_to_task", json!({ "id": id, "answer": "Main." }));
    assert_eq!(untrusted(&worker.agent.await_item(&id))["reply"], "Main.");
    worker.agent.call("complete_task", report("done", "Fixed."));
    let result = asker.agent.await_state(&id, "done");
    assert_eq!(untrusted(&result)["summary"], "Fixed.");
    assert_eq!(result["receipt"]["status"], "done");
}

fn brain(asker: &mut Computer, owner: &mut Computer) {
    let decision = json!({ "title": "Kafka", "decision": "Yes.", "why": "Order.", "shared": true });
    let recorded = owner.agent.call("record_decision", decision)["id"].take();
    let search = |asker: &mut Computer| {
        asker.agent.call("ask_peer_brain", json!({ "query": "kafka" }))["id"].take()
    };
    let await_copy = |asker: &Computer, decisions: Value| {
        let copied = || asker.page.state()["peers"][0]["copy"]["decisions"].take();
        eventually("the copy to follow", || (copied() == decisions).then_some(()));
    };
    let id = search(asker);
    owner.page.approve("brain_search");
    assert_eq!(untrusted(&asker.agent.await_state(&id, "done"))["decisions"][0]["id"], recorded);

    owner.set_rule("brain", "automatic");
    await_copy(asker, 1.into());
    let id = search(asker);
    let found = asker.agent.await_state(&id, "done");
    assert_eq!(untrusted(&found)["decisions"][0]["id"], recorded);
    assert!(found["copy_age_seconds"].is_u64());
    owner.page.post("brain/unshare", json!({ "id": recorded })).ok();
    await_copy(asker, 0.into());
    owner.set_rule("brain", "ask");
    await_copy(asker, Value::Null);
}

fn denial(asker: &mut Computer, answerer: &mut Computer) {
    let id = asker.agent.ask("Where is the plan?")["id"].take();
    let digest = answerer.page.card_for(&id)["digest"].take();
    let denial = json!({ "type": "deny_with_note", "id": id, "digest": digest, "note": "Later." });
    answerer.page.touch(denial);
    assert_eq!(untrusted(&asker.agent.await_state(&id, "denied"))["note"], "Later.");
}

fn cancellation(asker: &mut Computer, answerer: &mut Computer) {
    let id = asker.agent.ask("Is it raining?")["id"].take();
    answerer.page.card_for(&id);
    asker.agent.call("cancel_request", json!({ "id": id }));
    answerer.agent.await_state(&id, "cancelled");
    assert!(answerer.page.cards().is_empty());
}

fn unpairing(asker: &mut Computer, answerer: &mut Computer) {
    let id = asker.agent.ask("Are you there?")["id"].take();
    answerer.page.card_for(&id);
    let key = asker.page.state()["peers"][0]["key"].take();
    asker.page.touch(json!({ "type": "unpair", "key": key }));
    answerer.agent.await_state(&id, "cancelled");
    assert_eq!(answerer.page.state()["peers"], json!([]));
}
