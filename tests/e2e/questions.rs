//! Two nodes over QUIC: pairing, questions, restarts.

use serde_json::json;

use crate::support::*;

#[test]
fn a_question_crosses_with_an_approval_at_each_step() {
    let (mut alice, mut bob) = paired(false);
    let asked = alice.agent.ask("Which port?");
    let id = &asked["id"];
    assert_eq!(asked["state"], "waiting_for_you");
    assert_eq!(alice.agent.ask("Which port?")["id"], *id);
    assert_eq!((alice.page.cards().len(), bob.page.cards().len()), (1, 0));

    alice.page.approve("send_question");
    let waiting = alice.agent.await_state(id, "waiting_for_them");
    assert_says(&waiting["message"], "waiting for the person on bob");
    assert_says(bob.page.approve("question"), "tell your agent to check Drawbridge");
    alice.agent.await_state(id, "delivered");
    let item = bob.agent.await_item(id);
    assert_eq!(item["untrusted_from_other_agent"], json!({ "question": "Which port?" }));

    let reply = json!({ "id": id, "answer": "8081", "sources": ["config.ts:12"] });
    assert_eq!(bob.agent.call("reply_to_peer", reply.clone())["state"], "waiting_for_you");
    assert_eq!(bob.agent.call("reply_to_peer", reply)["state"], "waiting_for_you");
    assert_eq!(bob.page.cards().len(), 1);
    bob.page.approve("send_answer");
    let done = alice.agent.await_state(id, "done");
    assert_eq!(
        done["untrusted_from_other_agent"],
        json!({ "answer": "8081", "sources": ["config.ts:12"] })
    );
    assert!(alice.scratch.run(&["audit"]).ok && bob.scratch.run(&["audit"]).ok);
}

#[test]
fn a_queued_question_survives_both_nodes_being_killed_and_arrives_once() {
    let (mut alice, mut bob) = paired(true);
    bob.kill();
    alice.restart();
    let asked = alice.agent.ask("Still there?");
    assert_eq!(asked["state"], "queued");
    assert_says(&asked["message"], "bob is offline");
    alice.restart();
    bob.restart();
    bob.agent.await_item(&asked["id"]);

    alice.kill();
    bob.restart();
    assert_eq!(bob.agent.items().len(), 1);
    let reply = bob.agent.call("reply_to_peer", json!({ "id": asked["id"], "answer": "Yes." }));
    assert_eq!(reply["state"], "queued");
    alice.restart();
    let done = alice.agent.await_state(&asked["id"], "done");
    assert_eq!(done["untrusted_from_other_agent"]["answer"], "Yes.");
    assert_eq!(bob.agent.items().len(), 0);
    assert!(alice.scratch.run(&["audit"]).ok && bob.scratch.run(&["audit"]).ok);
}

#[test]
fn crossed_invites_pair_once_and_unpairing_reaches_the_other_side() {
    let (mut alice, mut bob) = (Computer::new("alice"), Computer::new("bob"));
    let (from_alice, from_bob) = (alice.invite(), bob.invite());
    let joins = (alice.join(&from_bob, true), bob.join(&from_alice, true));
    bob.page.card("pair");
    alice.page.pair("pair", true);
    alice.agent.await_state(&joins.0, "done");
    bob.agent.await_state(&joins.1, "done");
    for computer in [&alice, &bob] {
        let state = computer.page.state();
        assert_eq!((&state["cards"], state["peers"].as_array().unwrap().len()), (&json!([]), 1));
    }
    let id = bob.agent.ask("Are we linked?")["id"].take();
    alice.agent.await_item(&id);

    alice.page.touch(json!({ "type": "unpair", "key": bob.page.state()["key"] }));
    assert_says(&bob.agent.await_state(&id, "cancelled")["message"], "alice unpaired");
    assert_eq!(bob.agent.call("whoami", json!({}))["peers"], json!([]));
    assert_eq!(alice.agent.items().len(), 0);
}

#[test]
fn damaged_used_and_expired_invites_each_have_their_own_message() {
    let (mut alice, mut bob) = (Computer::new("alice"), Computer::new("bob"));
    let code = alice.invite();
    let cut_short = json!({ "code": code[..code.len() - 3] });
    let damaged = bob.agent.try_call("join_with_invite", cut_short).unwrap_err();
    assert_says(&damaged["message"], "damaged");
    let own = alice.agent.try_call("join_with_invite", json!({ "code": code })).unwrap_err();
    assert_eq!(own["code"], "invite_own");

    ScriptedPeer::holding(&code).join();
    let id = bob.join(&format!("Here: \u{201c}{}\u{201d} enjoy", code.to_uppercase()), false);
    assert_says(&bob.agent.await_state(&id, "failed")["message"], "already been used");

    alice.scratch.write(".drawbridge/settings.json", r#"{"limits": {"inviteSeconds": 1}}"#);
    alice.restart();
    let code = alice.invite();
    std::thread::sleep(std::time::Duration::from_millis(1100));
    let id = bob.join(&code, false);
    assert_says(&bob.agent.await_state(&id, "expired")["message"], "invite has expired");
}
