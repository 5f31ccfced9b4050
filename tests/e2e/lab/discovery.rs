//! How paired computers find each other, and what that shows to others.

use std::time::{Duration, Instant};

use drawbridge_model::wire::Intent;
use serde_json::json;

use super::rig::*;
use crate::support::ScriptedPeer;

const MDNS_PORT: u16 = 5353;

/// Each node's name, and its key as bytes and as text.
fn identifiers(nodes: [&mut Node; 2]) -> Vec<Vec<u8>> {
    let forms = |node: &mut Node| {
        let key = node.key();
        // Half a key is enough to identify it, and a whole one would not fit in a DNS label.
        let hex = &key.to_string()[..32];
        [node.name.into(), key.0[..16].to_vec(), hex.into(), hex.to_uppercase().into()]
    };
    nodes.into_iter().flat_map(forms).collect()
}

#[track_caller]
fn assert_none_holds(packets: &[Packet], secrets: &[Vec<u8>]) {
    for (packet, secret) in
        packets.iter().flat_map(|packet| secrets.iter().map(move |s| (packet, s)))
    {
        assert!(!holds(&packet.payload, secret), "{packet} holds {}", secret.escape_ascii());
    }
}

#[test]
fn mdns_finds_a_peer_without_naming_it() {
    once(|internet| {
        let router = internet.home(DROPPING);
        let hosts = [(router.host(), ALICE), (router.host(), BOB)];
        let capture = Capture::start(&hosts[0].0);
        let [mut alice, mut bob] = hosts
            .map(|(host, name)| Node::start_with(internet, host, name, json!({ "dht": false })));
        pair(&mut alice, &mut bob);
        for node in [&mut alice, &mut bob] {
            node.kill();
            node.host.renumber();
        }
        alice.restart();
        bob.restart();
        exchange_question(&mut alice, &mut bob).by("lan").print();

        let packets = capture.finish();
        assert!(packets.iter().any(|packet| packet.to.port() == MDNS_PORT));
        assert!(!packets.iter().any(|packet| packet.involves(*internet.dht.bootstrap()[0].ip())));
        assert_none_holds(&packets, &identifiers([&mut alice, &mut bob]));
    });
}

#[test]
fn fixed_addresses_need_neither_dht_nor_mdns() {
    once(|internet| {
        const PORT: u16 = 40_000;
        let mut router = internet.home(RANDOMISING);
        let (host, bobs_host) = (router.host(), internet.home(RANDOMISING).host());
        router.forward_udp(PORT, &host);
        let forwarded = [router.outside.at(PORT)];
        let network = json!({ "dht": false, "mdns": false, "port": PORT, "addresses": forwarded });
        let mut alice = Node::start_with(internet, host, ALICE, network);
        let mut bob =
            Node::start_with(internet, bobs_host, BOB, json!({ "dht": false, "mdns": false }));
        pair_and_ask(&mut alice, &mut bob).by("direct").print();

        bob.kill();
        router.outside.renumber();
        bob.configure(json!({ "peers": { ALICE: [router.outside.at(PORT)] } }));
        bob.restart();
        exchange_question(&mut bob, &mut alice).by("direct");
    });
}

#[test]
fn cached_dht_nodes_replace_the_bootstrap_list() {
    once(|internet| {
        let mut routers = [internet.home(DROPPING), internet.home(DROPPING)];
        let (mut alice, mut bob) = start_both(internet, routers.each_ref().map(Router::host));
        pair(&mut alice, &mut bob);
        pause(5);
        alice.kill();
        bob.kill();
        internet.dht.stop_bootstrap_nodes();
        routers.iter_mut().for_each(|router| router.outside.renumber());
        alice.restart();
        bob.restart();
        exchange_question(&mut alice, &mut bob).by("direct").print();
    });
}

/// Covers pairing, and then a search for a peer that is offline while an invite is also open.
#[test]
fn dht_queries_are_rate_limited_and_reveal_nothing() {
    once(|internet| {
        const WINDOW: Duration = Duration::from_secs(10);
        const MOST_IN_WINDOW: usize = 50;
        let hosts = internet.hosts_behind([DROPPING; 2]);
        let captures = hosts.each_ref().map(Capture::start);
        let (mut alice, mut bob) = start_both(internet, hosts);
        pair_and_ask(&mut alice, &mut bob).by("direct");
        bob.kill();
        alice.restart();
        alice.visit().invite();
        ask(&mut alice);
        pause(15);

        let mut secrets = identifiers([&mut alice, &mut bob]);
        secrets.extend([alice.host.ip.octets().to_vec(), alice.host.ip.to_string().into()]);
        for mut packets in captures.map(Capture::finish) {
            let dht = &internet.dht.addresses;
            packets.retain(|packet| {
                packet.from.port() != 0 && dht.iter().any(|at| packet.involves(*at.ip()))
            });
            assert!(packets.iter().any(|packet| holds(&packet.payload, "3:put")));
            assert_none_holds(&packets, &secrets);
            for &node in dht {
                let sent = packets.iter().filter(|packet| packet.to == node.into());
                let times: Vec<_> = sent.map(|packet| packet.time).collect();
                let in_window = |&start| {
                    times.iter().filter(|&&time| time >= start && time < start + WINDOW).count()
                };
                let most = times.iter().map(in_window).max().unwrap_or(0);
                assert!(most <= MOST_IN_WINDOW, "{node} got {most} packets in {WINDOW:?}");
            }
        }
    });
}

#[test]
fn a_dht_of_libtorrent_nodes_serves_as_well() {
    once(|internet| {
        internet.dht = Dht::of_libtorrent(&internet.backbone);
        let (mut alice, mut bob) = start_both(internet, internet.hosts_behind([ACCEPTING; 2]));
        pair_and_ask(&mut alice, &mut bob).by("direct").print();
    });
}

#[test]
fn a_peer_whose_clock_is_a_day_ahead_is_found() {
    once(|internet| {
        let (mut alice, mut bob) = start_both(internet, internet.hosts_behind([DROPPING; 2]));
        pair_and_ask(&mut alice, &mut bob);
        alice.kill();
        bob.shift_clock("+1d");
        bob.restart();
        alice.restart();
        alice.await_path(LINK_TIMEOUT_SECONDS, "direct");
        let logs = [&mut alice, &mut bob].map(|node| node.visit().scratch.read("log.txt"));
        assert!(logs.concat().contains("uses the DHT keys of Day"));
    });
}

/// Two pairs reconnect side by side, so that a busy machine slows both alike.
#[test]
fn absent_peers_hardly_delay_a_live_one() {
    once(|internet| {
        let internet = &*internet;
        let [alone, crowded] = std::thread::scope(|scope| {
            let run = |absent_peers| {
                let thread = std::thread::Builder::new().name(format!("absent-{absent_peers}"));
                let (mut alice, mut bob) =
                    start_both(internet, internet.hosts_behind([DROPPING; 2]));
                pair_and_ask(&mut alice, &mut bob);
                (0..absent_peers).for_each(|number| pair_with_absent_peer(&mut alice, number));
                (thread, alice, bob)
            };
            [0, 20]
                .map(run)
                .map(|(thread, alice, bob)| thread.spawn_scoped(scope, || time_returns(alice, bob)))
                .map(|thread| thread.unwrap().join().unwrap())
        });
        tell(&format!("discovery.absent_peers: {alone:.1?} alone, {crowded:.1?} with 20 absent"));
        assert!(crowded <= alone.mul_f32(1.5));
    });
}

fn pair_with_absent_peer(node: &mut Node, number: u32) {
    let port = node.link_port();
    let mut peer = ScriptedPeer::holding(&node.visit().invite());
    peer.invite.addresses = vec![([127, 0, 0, 1], port).into()];
    let name = format!("absent-{number}").parse().unwrap();
    peer.greet(|handshake| Intent::Join { proof: peer.invite.secret.proof(handshake), name });
    node.visit().page.pair("pair", true);
}

/// The mean time from a node's start until it has a link to its waiting peer. They take turns.
fn time_returns(mut alice: Node, mut bob: Node) -> Duration {
    const ROUNDS: u32 = 4;
    let mut total = Duration::ZERO;
    for _ in 0..ROUNDS {
        bob.kill();
        alice.restart();
        pause(3);
        bob.restart();
        let started = Instant::now();
        within(LINK_TIMEOUT_SECONDS, "the link", || {
            let status = bob.call("whoami", json!({}));
            status["peers"].as_array()?.iter().any(|peer| peer["online"] == true).then_some(())
        });
        total += started.elapsed();
        std::mem::swap(&mut alice, &mut bob);
    }
    total / ROUNDS
}
