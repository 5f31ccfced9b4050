//! How paired computers find each other, and what that shows to others.

use std::time::Duration;

use serde_json::json;

use super::rig::*;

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
