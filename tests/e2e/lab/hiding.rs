//! `use-relay` without `--fallback`, judged by what is on the wire and in the relay's memory.

use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::net::TcpStream;

use drawbridge_model::Invite;
use nix::sys::signal::Signal;
use serde_json::json;

use super::rig::*;
use crate::support::noise;

const PORT: u16 = 40_000;
/// A home network in which every way of being found would work.
const EVERYTHING_REACHABLE: RouterModel =
    RouterModel { has_ipv6: true, can_map_ports: true, ..DROPPING };
const LINE: &str = "The marmalade ledger balances at dusk.\n";

fn start_with_everything_on(internet: &Internet, host: Host) -> Node {
    let network = json!({
        "portMapping": true, "port": PORT, "tcpPort": PORT, "addresses": ["198.18.200.2:40000"],
        "peers": { BOB: ["198.18.200.3:40000"] },
    });
    Node::start_with(internet, host, ALICE, network)
}

/// Alice, with a capture that began before her node started.
fn start_hidden(internet: &Internet, relay: &Relay) -> (Node, Capture) {
    let mut alice = start_with_everything_on(internet, internet.home(EVERYTHING_REACHABLE).host());
    relay.serve(&mut alice, RelayUse::Hiding);
    alice.kill();
    // Wait for replies to her first run to stop, and for the kernel to leave its multicast groups.
    pause(3);
    let capture = Capture::start(&alice.host);
    alice.restart();
    alice.sign_in();
    alice.await_relay("listening");
    (alice, capture)
}

fn talk_both_ways(alice: &mut Node, bob: &mut Node, content: &[u8]) {
    exchange_question(alice, bob).by("relay");
    exchange_question(bob, alice).by("relay");
    send_file(alice, bob, content);
    send_file(bob, alice, content);
}

#[track_caller]
fn assert_only_to(relay: &Relay, capture: Capture) {
    let mut packets = capture.finish();
    packets.retain(|packet| !packet.is_neighbour_discovery());
    let (relayed, others): (Vec<_>, _) =
        packets.iter().partition(|packet| packet.involves(relay.host.ip));
    assert_eq!(BTreeSet::from_iter(others.iter().map(ToString::to_string)), BTreeSet::new());
    let bytes: usize = relayed.iter().map(|packet| packet.payload.len()).sum();
    assert!(bytes > 2_000_000, "the capture missed the files: {bytes} bytes");
}

#[test]
fn only_the_relay_is_contacted_even_while_it_is_down() {
    once(|internet| {
        let mut relay = Relay::start(internet);
        let (mut alice, capture) = start_hidden(internet, &relay);
        let mut bob = Node::start(internet, internet.home(DROPPING).host(), BOB);
        relay.serve(&mut bob, RelayUse::Hiding);
        assert_eq!(Invite::find(&alice.visit().invite()).unwrap().addresses, []);
        pair(&mut alice, &mut bob);
        talk_both_ways(&mut alice, &mut bob, &noise(1_000_000));

        relay.kill();
        let id = ask(&mut alice);
        within(LINK_TIMEOUT_SECONDS, "the relay to be blamed", || {
            (alice.peer()["problem"]["code"] == "relay_unreachable").then_some(())
        });
        assert_eq!(Invite::find(&alice.visit().invite()).unwrap().addresses, []);
        pause(8);
        relay.restart();
        answer(&mut alice, &mut bob, &id);
        assert_only_to(&relay, capture);
    });
}

#[test]
fn a_peer_on_another_relay_is_reached_through_ones_own() {
    once(|internet| {
        let (own, other) = (Relay::start(internet), Relay::start(internet));
        let (mut alice, capture) = start_hidden(internet, &own);
        let mut bob = Node::start(internet, internet.home(DROPPING).host(), BOB);
        other.serve(&mut bob, RelayUse::Hiding);
        let bobs_capture = Capture::start(&bob.host);
        pair(&mut bob, &mut alice);
        talk_both_ways(&mut alice, &mut bob, &noise(1_000_000));
        assert_only_to(&own, capture);
        let to_alices =
            bobs_capture.finish().into_iter().filter(|packet| packet.involves(own.host.ip));
        assert_eq!(to_alices.count(), 0);
    });
}

#[test]
fn a_public_peer_with_no_relay_never_sees_the_hidden_address() {
    once(|internet| {
        let relay = Relay::start(internet);
        let (mut alice, capture) = start_hidden(internet, &relay);
        let mut bob = Node::start(internet, internet.server(), BOB);
        pair(&mut alice, &mut bob);
        talk_both_ways(&mut alice, &mut bob, &noise(1_000_000));
        assert_only_to(&relay, capture);
    });
}

#[test]
fn the_approval_ends_a_direct_link() {
    once(|internet| {
        let relay = Relay::start(internet);
        let mut alice =
            start_with_everything_on(internet, internet.home(EVERYTHING_REACHABLE).host());
        let mut bob = Node::start(internet, internet.server(), BOB);
        pair_and_ask(&mut bob, &mut alice).by("direct");
        relay.serve(&mut alice, RelayUse::Hiding);
        pause(3);
        let capture = Capture::start(&alice.host);
        talk_both_ways(&mut alice, &mut bob, &noise(1_000_000));
        // Bob knew her address and may try it, but she must not answer.
        let packets = capture.finish();
        let hers = packets.iter().filter(|packet| packet.from.ip() != bob.host.ip);
        let strays = hers
            .filter(|packet| !packet.involves(relay.host.ip) && !packet.is_neighbour_discovery());
        assert_eq!(BTreeSet::from_iter(strays.map(ToString::to_string)), BTreeSet::new());
        assert!(packets.iter().any(|packet| packet.involves(relay.host.ip)));
    });
}

/// A TCP pipe does not end with the link, or with the port that accepted it.
fn hide_during_a_transfer(internet: &Internet, hides: usize) {
    let relay = Relay::start(internet);
    let (mut sender, mut receiver) = start_both(internet, [internet.server(), internet.server()]);
    pair(&mut sender, &mut receiver);
    sender.host.limit_upload(16);
    let content = noise(11_000_000);
    let id = begin_transfer(&mut sender, &mut receiver, &content);
    within(30, "TCP", || {
        let progress = receiver.call("get_file", json!({ "id": id }))["progress"].take();
        (progress["carrier"] == "tcp").then_some(())
    });
    // Otherwise, the other node would cut the pipe by itself when it heard about the relay.
    let nodes = [&mut sender, &mut receiver];
    nodes[1 - hides].signal(Signal::SIGSTOP);
    relay.serve(nodes[hides], RelayUse::Hiding);
    let (host, other) = (&nodes[hides].host, nodes[1 - hides].host.ip.to_string());
    within(4, "the direct pipe to be closed", || {
        let mut list = host.namespace.command("ss");
        let open = list.args(["-Htn", "state", "established", "dst", &other]).output().unwrap();
        (open.status.success() && open.stdout.is_empty()).then_some(())
    });
    nodes[1 - hides].signal(Signal::SIGCONT);
    await_file(&mut receiver, &id, &content);
    assert_eq!(shared_path(&mut sender, &mut receiver), "relay");
}

#[test]
fn a_sender_that_hides_cuts_its_direct_transfer() {
    once(|internet| hide_during_a_transfer(internet, 0));
}

#[test]
fn a_receiver_that_hides_cuts_its_direct_transfer() {
    once(|internet| hide_during_a_transfer(internet, 1));
}

#[test]
fn a_stranger_on_the_lan_gets_no_answer() {
    once(|internet| {
        let (relay, router) = (Relay::start(internet), internet.home(DROPPING));
        let (mut alice, stranger) =
            (start_with_everything_on(internet, router.host()), router.host());
        let target = alice.host.at(PORT);
        let answers = || {
            // A QUIC server must answer a version that it does not know with those that it does.
            let mut packet =
                [&[0xc0, 0x1a, 0x2a, 0x3a, 0x4a, 8][..], &[1; 8], &[8], &[2; 8]].concat();
            packet.resize(1200, 0);
            let socket = stranger.udp("0.0.0.0:0");
            socket.send_to(&packet, target).unwrap();
            let tcp = TcpStream::connect(target).map(drop).map_err(|error| error.kind());
            (socket.recv(&mut packet).is_ok(), tcp)
        };
        assert_eq!(answers(), (true, Ok(())));
        relay.serve(&mut alice, RelayUse::Hiding);
        pause(1);
        assert_eq!(answers(), (false, Err(ErrorKind::ConnectionRefused)));

        // A QUIC client would answer the start of a connection with a reset.
        let mut packet =
            [&[0xc0, 0, 0, 0, 1, 8][..], &[1; 8], &[8], &[2; 8], &[0, 0x44, 0]].concat();
        packet.resize(1200, 0);
        let ports = within(10, "the socket for the relay", || {
            alice.host.namespace.enter();
            let table = std::fs::read_to_string("/proc/thread-self/net/udp").unwrap();
            let port = |row: &str| u16::from_str_radix(row.split(':').nth(2)?.get(..4)?, 16).ok();
            Some(Vec::from_iter(table.lines().filter_map(port))).filter(|ports| !ports.is_empty())
        });
        let socket = stranger.udp("0.0.0.0:0");
        ports.iter().for_each(|&port| drop(socket.send_to(&packet, alice.host.at(port))));
        assert!(socket.recv(&mut packet).is_err());
    });
}

/// The relay terminates the transports' TLS, so a capture would look encrypted even if the pipes
/// were not.
#[test]
fn the_relays_memory_holds_no_plaintext() {
    once(|internet| {
        let relay = Relay::start(internet);
        let (mut alice, mut bob) =
            start_both(internet, internet.hosts_behind([DROPPING, WITHOUT_UDP]));
        relay.serve(&mut alice, RelayUse::Hiding);
        relay.serve(&mut bob, RelayUse::Hiding);
        let admitted = alice.key().0;
        let inspect = || {
            let memory = relay.memory();
            assert!(holds(&memory, admitted), "the search misses even a key that it must hold");
            for secret in [ALICE, BOB, QUESTION, ANSWER, LINE, "data.bin"] {
                assert!(!holds(&memory, secret), "the relay holds {secret:?}");
            }
        };
        pair_and_ask(&mut alice, &mut bob).by("relay");
        inspect();

        // Plain text would compress so well that the transfer would end before the relay is
        // inspected.
        let content = Vec::from_iter(noise(4_000_000).chunks(10_000)).join(LINE.as_bytes());
        alice.host.limit_upload(16);
        let id = begin_transfer(&mut alice, &mut bob, &content);
        let partial = bob.visit().workspace(&id).join("partial");
        within(30, "the file to flow", || {
            partial.metadata().ok().filter(|metadata| metadata.len() > 0)
        });
        inspect();
        await_file(&mut bob, &id, &content);
        inspect();
    });
}
