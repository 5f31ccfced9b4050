//! Two nodes that are never on together, and a relay that only Alice uses.

use std::time::Duration;

use serde_json::{Value, json};

use crate::relay::{RELAY, Relay};
use crate::support::*;

/// Alice hides behind the relay, and Bob has none. They have been linked through it.
fn with_relay() -> (Computer, Computer, Relay, Scratch) {
    let ((mut alice, mut bob), home) = (paired(true), Scratch::new());
    assert!(home.run(&["relay", "allow", alice.scratch.run(&["id"]).stdout.trim()]).ok);
    let relay = Relay::start(&home, &RELAY);
    let choice = json!({ "address": relay.address, "fallback": false });
    alice.page.post("relay/propose", json!({ "choice": choice })).ok();
    alice.page.approve("relay");
    eventually("a link through the relay", || {
        (bob.agent.call("whoami", json!({}))["peers"][0]["path"] == "relay").then_some(())
    });
    (alice, bob, relay, home)
}

fn switch(from: &mut Computer, to: &mut Computer) {
    from.kill();
    to.restart();
}

fn look_at(computer: &mut Computer, id: &Value) -> Value {
    computer.agent.call("get_reply", json!({ "id": id, "wait_seconds": 0 }))
}

#[track_caller]
fn await_in_mailbox(computer: &mut Computer, id: &Value) {
    let view = eventually("the mailbox", || {
        Some(look_at(computer, id)).filter(|view| view["in_mailbox"] == true)
    });
    assert_eq!(view["state"], "queued");
}

fn offer(computer: &mut Computer, name: &str, bytes: usize) -> Value {
    computer.scratch.write(name, noise(bytes));
    let path = computer.scratch.path(name);
    let id = computer.agent.call("offer_file", json!({ "path": path }))["id"].take();
    computer.page.approve_card(&id);
    id
}

#[test]
fn a_question_and_its_attachment_are_answered_though_the_two_are_never_on_together() {
    let (mut alice, mut bob, _relay, home) = with_relay();
    alice.kill();
    bob.restart();
    bob.scratch.write("logs/quarterly.bin", noise(3_000_000));
    bob.scratch.write("logs/notes.txt", "The invoices are late.");
    let question = json!({
        "question": "Who owns billing?",
        "attachments": [bob.scratch.path("logs")],
        "wait_seconds": 0,
    });
    let id = bob.agent.call("ask_peer", question)["id"].take();
    bob.page.approve_card(&id);
    await_in_mailbox(&mut bob, &id);
    let large = offer(&mut bob, "large.bin", 25_000_001);
    assert_says(&look_at(&mut bob, &large)["message"], "Mail takes at most 25 MB");
    for (name, content) in tree(home.path("")) {
        for word in ["billing", "invoices", "quarterly", "alice"] {
            let content = content.as_deref().unwrap_or_default();
            assert!(
                memchr::memmem::find(content, word.as_bytes()).is_none(),
                "{word} is in {name}"
            );
        }
    }

    switch(&mut bob, &mut alice);
    alice.page.approve_card(&id);
    let item = alice.agent.await_item(&id);
    assert_eq!(item["attachments"].as_array().unwrap().len(), 1);
    let saved = alice.scratch.path(".drawbridge/received/bob/logs");
    assert!(tree(saved) == tree(bob.scratch.path("logs")));
    alice.agent.call("reply_to_peer", json!({ "id": id, "answer": "The payments team." }));
    await_in_mailbox(&mut alice, &id);

    switch(&mut alice, &mut bob);
    assert_says(bob.agent.await_state(&id, "done"), "The payments team.");
    assert_eq!(look_at(&mut bob, &large)["state"], "queued");
}

#[test]
fn a_question_that_arrives_by_mail_and_again_on_a_link_takes_effect_once() {
    let (mut alice, mut bob, relay, home) = with_relay();
    switch(&mut bob, &mut alice);
    let id = alice.agent.ask("Who owns billing?")["id"].take();
    await_in_mailbox(&mut alice, &id);
    switch(&mut alice, &mut bob);
    bob.agent.await_item(&id);

    // Alice hears nothing by mail from a relay that keeps none, so she repeats it on the link.
    let listen = format!("127.0.0.1:{}", relay.address.port());
    drop(relay);
    let _relay = Relay::start(&home, &["relay", "--no-mail", "--listen", &listen]);
    switch(&mut bob, &mut alice);
    assert_says(alice.page.post("relay/test", json!({})).ok(), "keeps no mail");
    bob.restart();
    alice.agent.await_state(&id, "delivered");
    assert_eq!(bob.agent.items().len(), 1);
    bob.agent.call("reply_to_peer", json!({ "id": id, "answer": "The payments team." }));
    assert_says(alice.agent.await_state(&id, "done"), "The payments team.");
}

#[test]
fn no_mail_is_lost_or_doubled_when_the_relay_is_killed_at_random_moments() {
    let (mut alice, mut bob, relay, home) = with_relay();
    let listen = format!("127.0.0.1:{}", relay.address.port());
    let mut relay = Some(relay);
    let mut lifetimes = noise(64).into_iter().cycle();
    // The relay is killed again and again while `work` runs, and is then left running.
    let mut while_killing = |work: &mut (dyn FnMut() + Send)| {
        std::thread::scope(|scope| {
            let worker = scope.spawn(work);
            while !worker.is_finished() {
                std::thread::sleep(Duration::from_millis(lifetimes.next().unwrap().into()));
                drop(relay.take());
                relay = Some(Relay::start(&home, &["relay", "--listen", &listen]));
            }
        });
    };
    let pause = || std::thread::sleep(Duration::from_millis(100));

    switch(&mut alice, &mut bob);
    let mut ids = Vec::new();
    while_killing(&mut || {
        for number in 0..10 {
            let question =
                json!({ "question": format!("What is item {number}?"), "wait_seconds": 0 });
            ids.push(bob.agent.call("ask_peer", question)["id"].take());
            pause();
        }
    });
    bob.restart();
    ids.iter().for_each(|id| await_in_mailbox(&mut bob, id));

    while_killing(&mut || {
        switch(&mut bob, &mut alice);
        pause();
    });
    alice.restart();
    ids.iter().for_each(|id| drop(alice.agent.await_item(id)));
    assert_eq!(alice.agent.items().len(), ids.len());
    while_killing(&mut || {
        for (number, id) in ids.iter().enumerate() {
            let answer = json!({ "id": id, "answer": format!("It is number {number}.") });
            alice.agent.call("reply_to_peer", answer);
            pause();
        }
    });
    alice.restart();
    ids.iter().for_each(|id| await_in_mailbox(&mut alice, id));

    switch(&mut alice, &mut bob);
    for (number, id) in ids.iter().enumerate() {
        assert_says(bob.agent.await_state(id, "done"), &format!("It is number {number}."));
    }
}
