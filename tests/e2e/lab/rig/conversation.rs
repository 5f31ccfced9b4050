//! What two people and their agents do.

use std::time::Instant;

use drawbridge_model::Digest;
use serde_json::{Value, json};

use super::{DROPPING, Host, Internet, Node, Outcome, RouterModel, within};
use crate::support::path_in;

/// Long enough that no packet holds one by chance.
pub const ALICE: &str = "alice-larkspur";
pub const BOB: &str = "bob-nightjar";
pub const QUESTION: &str = "Which port does the quartermaster use?";
pub const ANSWER: &str = "The quartermaster is on 8081.";
/// In seconds. It leaves room for several attempts at a punch.
pub const LINK_TIMEOUT_SECONDS: u64 = 60;

/// Alice and Bob.
pub fn start_both(internet: &Internet, [alice, bob]: [Host; 2]) -> (Node, Node) {
    (Node::start(internet, alice, ALICE), Node::start(internet, bob, BOB))
}

/// As trusted teammates. Returns the moment of the Join touch.
pub fn pair(inviter: &mut Node, joiner: &mut Node) -> Instant {
    let code = inviter.visit().invite();
    pair_with_invite(inviter, joiner, &code)
}

pub fn pair_with_invite(inviter: &mut Node, joiner: &mut Node, code: &str) -> Instant {
    let id = joiner.visit().agent.call("join_with_invite", json!({ "code": code }))["id"].take();
    joiner.visit().page.touch_pairing_card("join", true);
    let touched = Instant::now();
    joiner.visit().page.confirm_safety_numbers();
    within(LINK_TIMEOUT_SECONDS, "the join to reach the inviter", || {
        inviter.visit().page.cards().into_iter().find(|card| card["kind"] == "pair")
    });
    inviter.visit().page.pair("pair", true);
    await_done(joiner, &id);
    touched
}

/// Pairs, and times it from the Join touch until the joiner's question is answered.
pub fn pair_and_ask(inviter: &mut Node, joiner: &mut Node) -> Outcome {
    let touched = pair(inviter, joiner);
    let pairing = touched.elapsed();
    let question = exchange_question(joiner, inviter);
    Outcome { time: pairing + question.time, ..question }
}

/// Pairs on one LAN, and then starts each computer again behind its own router.
pub fn pair_and_separate(internet: &Internet, models: [RouterModel; 2]) -> (Node, Node) {
    let office = internet.home(RouterModel { lan: "10.0.7", ..DROPPING });
    let (mut alice, mut bob) = start_both(internet, [office.host(), office.host()]);
    pair(&mut alice, &mut bob);
    for (node, model) in [&mut alice, &mut bob].into_iter().zip(models) {
        node.kill();
        node.host.unplug();
        internet.home(model).plug_in(&mut node.host);
    }
    alice.restart();
    bob.restart();
    alice.sign_in();
    (alice, bob)
}

pub fn exchange_question(asker: &mut Node, answerer: &mut Node) -> Outcome {
    let began = Instant::now();
    let id = ask(asker);
    answer(asker, answerer, &id);
    Outcome { time: began.elapsed(), path: shared_path(asker, answerer) }
}

pub fn ask(asker: &mut Node) -> Value {
    asker.visit().agent.ask(QUESTION)["id"].take()
}

/// Waits for the question, and then for its answer to get back.
pub fn answer(asker: &mut Node, answerer: &mut Node, id: &Value) {
    let item = within(LINK_TIMEOUT_SECONDS, "the question to arrive", || {
        answerer.visit().agent.items().into_iter().find(|item| item["id"] == *id)
    });
    assert_eq!(item["untrusted_from_other_agent"]["question"], QUESTION);
    answerer.call("reply_to_peer", json!({ "id": id, "answer": ANSWER }));
    assert_eq!(await_done(asker, id)["untrusted_from_other_agent"]["answer"], ANSWER);
}

/// The path that `whoami` gives, once it gives the same on both sides.
pub fn shared_path(one: &mut Node, other: &mut Node) -> String {
    within(10, "both sides to name the same path", || {
        let (near, far) = (one.peer(), other.peer());
        let agree = near["online"] == true && far["online"] == true && near["path"] == far["path"];
        agree.then(|| near["path"].as_str().unwrap().to_owned())
    })
}

/// Returns the request's id once the sender has approved it.
pub fn begin_transfer(sender: &mut Node, receiver: &mut Node, content: &[u8]) -> Value {
    sender.visit().scratch.write("work/data.bin", content);
    sender.visit().share(&["~/work"]);
    let id = receiver.visit().request_file("data.bin");
    sender.visit().page.approve_card(&id);
    id
}

pub fn await_file(receiver: &mut Node, id: &Value, content: &[u8]) {
    let (done, expected) = (await_done(receiver, id), Digest::of(content));
    assert_eq!(Digest::of(&std::fs::read(path_in(&done)).unwrap()), expected);
    assert_eq!(done["sha256"], json!(expected));
}

pub fn send_file(sender: &mut Node, receiver: &mut Node, content: &[u8]) {
    let id = begin_transfer(sender, receiver, content);
    await_file(receiver, &id, content);
}

#[track_caller]
fn await_done(node: &mut Node, id: &Value) -> Value {
    within(LINK_TIMEOUT_SECONDS, "the request to be done", || {
        Some(node.call("get_reply", json!({ "id": id }))).filter(|reply| reply["state"] == "done")
    })
}
