//! The memory of a relay with many listeners that do nothing, and of a node that does nothing.

use std::sync::Arc;
use std::time::Duration;

use drawbridge_model::Bytes;
use drawbridge_relay::{Client, Listener, Options, Secret, Signer, State, Ticket, Transport};
use tokio::sync::watch;

use crate::report::{heading, resident_mib, shrunk, verdict};
use crate::rig::{DROPPING, Internet, Relay, pair_and_ask, pause, start_both};

const TARGET_MIB: f64 = 150.0;
/// As if each computer had that many peers.
const TICKETS_EACH: usize = 4;
/// How many connect at once.
const WAVE: usize = 50;
/// Long enough for the relay to drop a listener whose keep-alives it misses.
const REST_SECONDS: u64 = 30;

pub fn measure(internet: &Internet) {
    let count = shrunk(1000);
    heading(&[&format!("{count} idle listeners"), "Empty relay", "With them", "Each", "Target"]);
    for (name, transport, other) in
        [("QUIC", Transport::Quic, "tcp"), ("TCP", Transport::Tcp, "udp")]
    {
        let (relay, host) = (Relay::start(internet), internet.server());
        block(&relay, other);
        give_each_connection_an_address(internet, &relay);
        let secrets: Vec<_> = (0..count).map(|_| Arc::new(Secret::random())).collect();
        secrets.iter().for_each(|secret| relay.allow(secret.key()));
        let empty = resident_mib(relay.pid());

        host.namespace.enter();
        let runtime = tokio::runtime::Runtime::new().unwrap();
        let waves = secrets.chunks(WAVE).flat_map(|wave| runtime.block_on(listen(&relay, wave)));
        let listeners: Vec<_> = waves.collect();
        pause(REST_SECONDS);
        let full = resident_mib(relay.pid());
        for (listener, _) in &listeners {
            assert_eq!(*listener.state().borrow(), State::Listening(transport));
        }

        let each = (full - empty) * 1024.0 / count as f64;
        let target = verdict(&format!("< {TARGET_MIB} MiB"), full < TARGET_MIB);
        println!("| Over {name} | {empty:.1} MiB | {full:.1} MiB | {each:.0} KiB | {target} |");
    }
    measure_node(internet);
}

fn measure_node(internet: &Internet) {
    let (mut alice, mut bob) = start_both(internet, internet.hosts_behind([DROPPING; 2]));
    pair_and_ask(&mut alice, &mut bob).by("direct");
    let pid = alice.visit().node.as_ref().unwrap().pid();
    heading(&["An idle node", "Memory"]);
    pause(5);
    println!("| Linked through a punched hole | {:.1} MiB |", resident_mib(pid));
    bob.kill();
    pause(REST_SECONDS);
    println!("| Looking for its peer, by DHT and mDNS | {:.1} MiB |", resident_mib(pid));
}

/// A client tries both transports, and keeps whichever answers first.
fn block(relay: &Relay, protocol: &str) {
    relay.host.namespace.nft(&format!(
        "add table ip filter
         add chain ip filter input {{ type filter hook input priority filter; }}
         add rule ip filter input meta l4proto {protocol} drop"
    ));
}

/// The relay keeps counts for each source address, and limits them.
fn give_each_connection_an_address(internet: &Internet, relay: &Relay) {
    // The addresses are listed, because nft would read a bare counter as an address in the wrong
    // byte order.
    let address = |number| format!("{number} : 198.18.{}.{}", 128 + number / 250, 1 + number % 250);
    let addresses = Vec::from_iter((0..1000).map(address)).join(", ");
    internet.backbone.nft(&format!(
        "add table ip crowd
         add chain ip crowd sources {{ type nat hook postrouting priority 100; }}
         add rule ip crowd sources ip daddr {} snat to numgen inc mod 1000 map {{ {addresses} }}",
        relay.host.ip
    ));
}

async fn listen(
    relay: &Relay,
    secrets: &[Arc<Secret>],
) -> Vec<(Listener, watch::Sender<Vec<Ticket>>)> {
    let start = |secret: &Arc<Secret>| {
        let options =
            Options { may_dial: Arc::new(|_| true), beyond_loopback: true, bbr: true, proxy: None };
        let tickets = (0..TICKETS_EACH).map(|_| Ticket(Bytes::random().0));
        let (sender, tickets) = watch::channel(tickets.collect());
        (
            Client::new(options, secret.clone()).listen(relay.address.parse().unwrap(), tickets),
            sender,
        )
    };
    let listeners: Vec<_> = secrets.iter().map(start).collect();
    for (listener, _) in &listeners {
        let mut state = listener.state();
        let listening = state.wait_for(|state| matches!(state, State::Listening(_)));
        let is_in_time = tokio::time::timeout(Duration::from_secs(60), listening).await.is_ok();
        assert!(is_in_time, "a listener is still {:?}", *state.borrow());
    }
    listeners
}
