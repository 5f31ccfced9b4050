//! The time that a node takes for 1,000 questions, on links and by mail. A peer can have only 100
//! open, so ten peers ask them.

use std::time::{Duration, Instant};

use drawbridge_model::limits::MAX_IN_FLIGHT;
use drawbridge_model::mail::EnvelopeId;
use drawbridge_model::wire::{Hello, Intent, Presence, Revision};
use drawbridge_model::{Bytes, RendezvousContext, RequestId};
use drawbridge_net::seal_any_envelope;
use drawbridge_relay::{Envelope, Secret, Ticket};
use serde_json::{Value, json};

use crate::relay::{Relay, client};
use crate::support::{Computer, Line, Scratch, ScriptedPeer};

const PEERS: usize = 10;
const QUESTIONS_EACH: usize = 100;
const ROUNDS: usize = 3;

pub fn measure() {
    let (mut live, mut mail): (Vec<_>, Vec<_>) =
        (0..ROUNDS).map(|_| (on_links(), by_mail())).unzip();
    live.sort();
    mail.sort();
    let (live, mail) = (live[ROUNDS / 2], mail[ROUNDS / 2]);
    println!(
        "{} questions, median of {ROUNDS}: {live:.2?} on links, {mail:.2?} by mail, which is {:.2} \
         times as long (target: at most 2)",
        PEERS * QUESTIONS_EACH,
        mail.div_duration_f64(live),
    );
}

/// From the first question until the last acknowledgement.
fn on_links() -> Duration {
    let (mut node, peers) = node_with_peers();
    let lines: Vec<_> = peers.iter().map(link).collect();
    let began = Instant::now();
    std::thread::scope(|scope| {
        for mut line in lines {
            scope.spawn(move || {
                for number in 0..QUESTIONS_EACH + MAX_IN_FLIGHT {
                    if number >= MAX_IN_FLIGHT {
                        assert_eq!(line.receive().unwrap()["receipt"]["kind"], "stored");
                    }
                    if number < QUESTIONS_EACH {
                        line.tell(question(number));
                    }
                }
            });
        }
    });
    let time = began.elapsed();
    assert_has_all(&mut node);
    time
}

/// From the touch that resumes the node until it has acknowledged and removed the last envelope.
fn by_mail() -> Duration {
    let (mut node, peers) = node_with_peers();
    peers.iter().for_each(|peer| link(peer).end());
    let relay = Relay::admitting(&node.scratch.run(&["id"]).stdout);
    let choice = json!({ "address": relay.address, "fallback": true });
    node.page.post("relay/propose", json!({ "choice": choice })).ok();
    node.page.approve("relay");
    node.page.post("pause", json!({})).ok();

    let runtime = tokio::runtime::Runtime::new().unwrap();
    let guest = client(Secret::random());
    let mut mailboxes = Vec::new();
    for peer in &peers {
        let recipient = peer.invite.key;
        let sides = RendezvousContext::Pair(recipient).sides(&peer.identity).unwrap();
        let ticket = Ticket(sides.theirs.derive("mailbox", &relay.address.key().0).0);
        let envelopes = (0..QUESTIONS_EACH).map(|number| {
            let id = EnvelopeId::Message(number as u64 + 1);
            let letter = json!({ "type": "message", "message": question(number) }).to_string();
            let sealed = seal_any_envelope(&peer.identity, recipient, id, letter.as_bytes());
            Envelope { id: id.to_bytes(), sealed: sealed.unwrap() }
        });
        let mut mailbox = runtime.block_on(relay.open(&guest, ticket));
        runtime.block_on(mailbox.put(envelopes.collect())).unwrap();
        mailboxes.push(ticket);
    }
    // A node leaves its mail alone just after a link has ended.
    std::thread::sleep(Duration::from_secs(3));

    node.page.touch(json!({ "type": "resume" }));
    let began = Instant::now();
    runtime.block_on(async {
        for ticket in mailboxes {
            let mut mailbox = relay.open(&guest, ticket).await;
            while !mailbox.list().await.unwrap().ids.is_empty() {
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
        }
    });
    let time = began.elapsed();
    assert_has_all(&mut node);
    time
}

fn node_with_peers() -> (Computer, Vec<ScriptedPeer>) {
    let scratch = Scratch::new();
    scratch.write(".drawbridge/settings.json", r#"{"limits": {"messagesPerMinute": 6000}}"#);
    let mut node = Computer::on(scratch, "alice");
    let pair = |number| {
        let peer = ScriptedPeer::holding(&node.invite());
        let name = format!("peer-{number}").parse().unwrap();
        peer.greet(|handshake| Intent::Join { proof: peer.invite.secret.proof(handshake), name });
        node.page.pair("pair", true);
        peer
    };
    let peers = (0..PEERS).map(pair).collect();
    (node, peers)
}

/// Opens a link on which the peer says that it reads mail.
fn link(peer: &ScriptedPeer) -> Line<'_> {
    let mut line = peer.connect();
    let presence = Presence { revision: Revision::CURRENT, ..Presence::bare(Bytes::random()) };
    line.send(&Hello { presence, intent: Intent::Link });
    while line.receive().unwrap()["type"] != "mail" {}
    line.send(&json!({ "type": "mail", "sent": 0, "seen": 0 }));
    line
}

fn question(number: usize) -> Value {
    let text = format!("Which service owns table number {number}, and where is its schema?");
    json!({ "kind": "question", "id": RequestId::random(), "text": text })
}

fn assert_has_all(node: &mut Computer) {
    assert_eq!(node.page.state()["unanswered"], PEERS * QUESTIONS_EACH);
}
