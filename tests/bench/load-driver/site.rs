//! A node with scripted peers, filled through its tools and its links.

use std::time::Instant;

use drawbridge_model::RequestId;
use serde_json::json;

use crate::support::*;

pub const SETTINGS: &str = ".drawbridge/settings.json";
const WORDS: [&str; 16] = [
    "orders", "billing", "queue", "cache", "staging", "index", "retry", "schema", "worker",
    "invoice", "timeout", "replica", "search", "metrics", "gateway", "ledger",
];

/// Creates a node with `count` decisions, one in a hundred of them shared, and as many answered
/// questions.
pub fn filled(peers: usize, count: usize) -> (Computer, Vec<ScriptedPeer>) {
    let mut computer = with_high_limits("full");
    for number in 0..count {
        let [title, decision, why] = [5, 25, 55].map(|length| prose(number, length));
        let (title, shared) = (format!("{title} n{number}x"), number % 100 == 0);
        let all = json!({ "title": title, "decision": decision, "why": why, "shared": shared });
        computer.agent.call("record_decision", all);
    }
    let peers: Vec<_> = (0..peers).map(|number| paired_peer(&mut computer, number)).collect();
    let mut lines = linked(&peers);
    for number in 0..count {
        converse(&mut computer, &mut lines[number % peers.len()], number);
    }
    drop(lines);
    (computer, peers)
}

pub fn with_high_limits(name: &str) -> Computer {
    let mut computer = Computer::new(name);
    let limits = json!({ "messagesPerMinute": 6000, "historyItems": 20_000 });
    computer.scratch.write(SETTINGS, json!({ "limits": limits }).to_string());
    restart(&mut computer);
    computer
}

/// Unlike [`Computer::restart`], this leaves the node's log at its default level.
pub fn restart(computer: &mut Computer) {
    computer.kill();
    let mut start = computer.scratch.command(&[&START[..], &["--port", "0"]].concat());
    let node = computer.node.insert(computer.scratch.launch(&mut start));
    computer.page.sign_in_at(node.port);
}

/// Links each peer, and waits until it has received its copy of the brain.
pub fn linked(peers: &[ScriptedPeer]) -> Vec<Line<'_>> {
    let link = |peer| {
        let mut line = ScriptedPeer::link(peer);
        while line.await_message("brain_page")["complete"] != true {}
        line
    };
    peers.iter().map(link).collect()
}

/// Returns the milliseconds until the question is acknowledged, and then has it answered.
pub fn converse(computer: &mut Computer, line: &mut Line, number: usize) -> f64 {
    let (id, text) = (RequestId::random(), format!("Why is {} slow?", prose(number, 20)));
    let taken = timed(|| {
        line.tell(json!({ "kind": "question", "id": id, "text": text }));
        let mut frames = std::iter::repeat_with(|| line.receive().unwrap());
        assert_eq!(
            frames.find(|frame| frame["type"] == "ack").unwrap()["receipt"]["state"],
            "delivered"
        );
    });
    let answer = format!("The {}.", prose(number, 80));
    // The tool waits a moment for the peer's acknowledgement.
    let agent = &mut computer.agent;
    std::thread::scope(|scope| {
        scope.spawn(|| agent.call("reply_to_peer", json!({ "id": id, "answer": answer })));
        line.await_message("answer");
    });
    taken
}

pub fn prose(seed: usize, length: usize) -> String {
    let mut picks = vec![0; length];
    blake3::Hasher::new().update(&(seed + length).to_le_bytes()).finalize_xof().fill(&mut picks);
    Vec::from_iter(picks.iter().map(|&pick| WORDS[usize::from(pick) % WORDS.len()])).join(" ")
}

pub fn timed(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64() * 1000.0
}

/// The median and the worst.
pub fn median_and_worst(mut samples: Vec<f64>) -> (f64, f64) {
    samples.sort_by(f64::total_cmp);
    (samples[samples.len() / 2], samples[samples.len() - 1])
}

pub fn resident_mib(computer: &Computer) -> f64 {
    crate::report::resident_mib(computer.node.as_ref().unwrap().pid())
}

fn paired_peer(computer: &mut Computer, number: usize) -> ScriptedPeer {
    let peer = ScriptedPeer::holding(&computer.invite());
    drop(peer.join());
    let card = computer.page.card("pair");
    computer.page.touch(json!({
        "type": "pair", "id": card["id"], "digest": card["digest"], "name": format!("peer-{number}"),
        "trusted": true, "safety_number_checked": true,
    }));
    peer
}
