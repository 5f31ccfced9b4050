//! A file through a relay, against the same file sent directly.

use serde_json::json;

use crate::report::{heading, shrunk, take_turns, verdict};
use crate::rig::{ALICE, BOB, Internet, Node, Relay, RelayUse};
use crate::support::noise;
use crate::transfer::Transfer;

pub fn measure(internet: &Internet) {
    let (relay, input) = (Relay::start(internet), noise(shrunk(1 << 30)));
    let size = format!("{} MiB", input.len() >> 20);
    heading(&[&size, "Direct", "Through the relay", "Share of direct speed", "Target"]);
    for bulk in ["auto", "quic"] {
        let start =
            |name| Node::start_with(internet, internet.server(), name, json!({ "bulk": bulk }));
        let mut direct = Transfer::new([ALICE, BOB].map(start), &input, "direct");
        let mut hiding = [ALICE, BOB].map(start);
        hiding.iter_mut().for_each(|node| relay.serve(node, RelayUse::Hiding));
        let mut relayed = Transfer::new(hiding, &input, "relay");

        let seconds = take_turns([&mut || direct.time(), &mut || relayed.time()]);
        let share = seconds[0] / seconds[1];
        let [direct, relayed] =
            [(direct, seconds[0]), (relayed, seconds[1])].map(|(transfer, seconds)| {
                let rate = input.len() as f64 / 1e6 / seconds;
                format!("{seconds:.2} s, {rate:.0} MB/s ({})", transfer.carriers())
            });
        let target = verdict("≥ 0.5", share >= 0.5);
        println!("| `bulk`: `{bulk}` | {direct} | {relayed} | {share:.2} | {target} |");
    }
}
