//! Strangers, and a paired peer that does not keep to the protocol.

use drawbridge_model::InviteSecret;
use drawbridge_model::wire::{Admission, Intent};
use serde_json::{Value, json};

use crate::support::*;

fn question(digit: char, text: &str) -> Value {
    json!({ "kind": "question", "id": digit.to_string().repeat(20), "text": text })
}

#[test]
fn only_paired_keys_and_open_invites_get_past_the_handshake() {
    let mut bob = Computer::new("bob");
    let stranger = ScriptedPeer::holding(&bob.invite());
    let join = |proof| Intent::Join { proof, name: "mallory".parse().unwrap() };
    let overheard = stranger.invite.secret.proof(&drawbridge_model::Bytes::random());
    for ((mut line, admission), expected) in [
        (stranger.greet(|_| Intent::Link), Admission::NotPaired),
        (stranger.greet(|hash| join(InviteSecret::random().proof(hash))), Admission::InviteUnknown),
        (stranger.greet(|_| join(overheard)), Admission::InviteUnknown),
    ] {
        assert_eq!(admission, expected);
        line.send(&json!({ "type": "message", "number": 1, "message": question('1', "Why?") }));
        assert!(line.receive().is_err());
    }
    let mut line = stranger.connect();
    line.send(&json!({ "boot": "00".repeat(8), "addresses": [], "intent": { "kind": "link" }, "pad": "x".repeat(5000) }));
    assert!(line.receive().is_err());
    assert_eq!(bob.page.cards().len(), 0);

    // An open invite earns a Pair card, and nothing else until the person pairs.
    let (mut line, admission) = stranger.join();
    assert_eq!(admission, Admission::Waiting);
    line.send(&json!({ "type": "message", "number": 1, "message": question('1', "Why?") }));
    assert_eq!(stranger.greet(|_| Intent::Link).1, Admission::NotPaired);
    assert_eq!(bob.page.cards().iter().map(|card| &card["kind"]).collect::<Vec<_>>(), ["pair"]);
}

#[test]
fn a_bad_frame_closes_its_pipe_and_the_node_goes_on() {
    let mut bob = Computer::new("bob");
    let peer = ScriptedPeer::paired_with(&mut bob, true);
    let message = |message| json!({ "type": "message", "number": 1, "message": message });
    let nested = (0..500).fold(json!(1), |inner, _| json!([inner]));
    for frame in [
        json!({ "type": "later", "pad": "x".repeat(3 << 20) }),
        json!({ "type": "later", "pad": nested }),
        json!("not a frame"),
        message(question('z', "Why?")),
        message(json!({ "kind": "question" })),
    ] {
        let mut line = peer.link();
        line.send(&frame);
        assert!(line.receive().is_err());
    }
    assert_eq!(bob.agent.items().len(), 0);

    let mut line = peer.link();
    for text in [" ", &"x".repeat(256 * 1024 + 1)] {
        assert_eq!(line.exchange(question('1', text)), json!({ "kind": "refused" }));
    }
    line.send(&json!({ "type": "from_the_future" }));
    assert_eq!(
        line.exchange(json!({ "kind": "from_the_future" })),
        json!({ "kind": "unsupported" })
    );
    for _ in 0..2 {
        assert_eq!(
            line.exchange(question('2', "Why?")),
            json!({ "kind": "stored", "state": "delivered" })
        );
    }
    assert_eq!(bob.agent.items().len(), 1);
}

#[test]
fn a_permanent_refusal_fails_the_request_and_a_rate_limit_does_not() {
    let mut bob = Computer::new("bob");
    let peer = ScriptedPeer::paired_with(&mut bob, true);
    let mut line = peer.link();
    let id = bob.agent.ask("Why?")["id"].take();
    for receipt in [json!({ "kind": "later", "seconds": 1 }), json!({ "kind": "unsupported" })] {
        let frame = line.receive().unwrap();
        assert_eq!(frame["message"], json!({ "kind": "question", "id": id, "text": "Why?" }));
        line.send(&json!({ "type": "ack", "number": frame["number"], "receipt": receipt }));
    }
    assert_says(&bob.agent.await_state(&id, "failed")["message"], "does not support");
}
