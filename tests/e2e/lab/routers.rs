//! Tests the lab's routers with plain sockets. If they were more permissive than their names say,
//! the other scenarios would prove nothing.

use std::collections::BTreeSet;
use std::net::{SocketAddr, TcpListener, TcpStream, UdpSocket};

use super::rig::*;

const PORT: u16 = 5000;
const ANY: &str = "0.0.0.0:5000";

fn without_loss(trial: impl FnOnce(&mut Internet) + Send) {
    once(|internet| {
        internet.home_line = None;
        trial(internet);
    });
}

/// Where the packet seemed to come from, if it arrived.
fn send(sender: &UdpSocket, to: SocketAddr, receiver: &UdpSocket) -> Option<SocketAddr> {
    sender.send_to(b"hello", to).unwrap();
    receiver.recv_from(&mut [0; 8]).ok().map(|(_, from)| from)
}

/// Whether a packet gets each way. With `priming`, each side first sends one with that TTL.
fn punches(homes: [(Host, SocketAddr); 2], priming: Option<u32>) -> bool {
    let [(one, at_one), (other, at_other)] = homes.map(|(host, at)| (host.udp(ANY), at));
    if let Some(ttl) = priming {
        for (socket, to) in [(&one, at_other), (&other, at_one)] {
            socket.set_ttl(ttl).unwrap();
            socket.send_to(b"prime", to).unwrap();
            socket.set_ttl(64).unwrap();
        }
        pause(1);
    }
    send(&one, at_other, &other);
    send(&other, at_one, &one).is_some() && send(&one, at_other, &other).is_some()
}

fn home(internet: &Internet, model: RouterModel) -> (Host, SocketAddr) {
    let router = internet.home(model);
    (router.host(), router.outside.at(PORT))
}

#[test]
fn only_a_randomising_router_changes_the_port_and_none_lets_a_stranger_in() {
    without_loss(|internet| {
        let servers =
            [(); 3].map(|()| internet.server()).map(|server| (server.udp(ANY), server.at(PORT)));
        let stranger = internet.server().udp(ANY);
        for model in [DROPPING, ACCEPTING, RANDOMISING] {
            let (host, outside) = home(internet, model);
            let socket = host.udp(ANY);
            let seen = servers.each_ref().map(|(server, at)| send(&socket, *at, server).unwrap());
            assert!(seen.iter().all(|address| address.ip() == outside.ip()));
            assert_eq!(seen == [outside; 3], !model.randomises);
            assert_eq!(BTreeSet::from(seen).len() > 1, model.randomises);
            assert!(send(&servers[0].0, seen[0], &socket).is_some());
            assert_eq!(send(&stranger, seen[0], &socket), None);
        }
    });
}

#[test]
fn routers_that_accept_input_must_be_primed() {
    without_loss(|internet| {
        let both = |model| [home(internet, model), home(internet, model)];
        assert!(punches(both(DROPPING), None));
        assert!(!punches(both(ACCEPTING), None));
        assert!(punches(both(ACCEPTING), Some(2)));
        assert!(!punches(both(RANDOMISING), Some(2)));
    });
}

#[test]
fn two_routers_in_a_row_take_a_higher_ttl() {
    without_loss(|internet| {
        for (ttl, works) in [(2, false), (3, true)] {
            let (host, server) =
                (internet.home_behind(ACCEPTING, ACCEPTING).host(), internet.server());
            let outside = send(&host.udp(ANY), server.at(PORT), &server.udp(ANY)).unwrap();
            assert_eq!(punches([home(internet, ACCEPTING), (host, outside)], Some(ttl)), works);
        }
    });
}

#[test]
fn a_carrier_keeps_one_port_until_nothing_has_passed_for_30_seconds() {
    without_loss(|internet| {
        let servers =
            [(); 2].map(|()| internet.server()).map(|server| (server.udp(ANY), server.at(PORT)));
        let socket = internet.home_behind(CARRIER, DROPPING).host().udp(ANY);
        let seen = || servers.each_ref().map(|(server, at)| send(&socket, *at, server).unwrap());
        let before = seen();
        assert_eq!(before[0], before[1]);
        pause(32);
        assert_eq!(send(&servers[0].0, before[0], &socket), None);
        assert_ne!(seen(), before);
    });
}

#[test]
fn a_router_without_udp_passes_tcp() {
    without_loss(|internet| {
        let (host, server) = (internet.home(WITHOUT_UDP).host(), internet.server());
        assert_eq!(send(&host.udp(ANY), server.at(PORT), &server.udp(ANY)), None);
        server.namespace.enter();
        let _listener = TcpListener::bind(ANY).unwrap();
        host.namespace.enter();
        assert!(TcpStream::connect(server.at(PORT)).is_ok());
    });
}

#[test]
fn ipv6_is_filtered_but_not_translated() {
    without_loss(|internet| {
        let hosts =
            [(); 2].map(|()| internet.home(RouterModel { has_ipv6: true, ..RANDOMISING }).host());
        let addresses = ["[2001:db8:1:1::10]:5000", "[2001:db8:2:1::10]:5000"];
        let [one, other] = [0, 1].map(|index| hosts[index].udp(addresses[index]));
        let [at_one, at_other] = addresses.map(|text| text.parse().unwrap());
        assert_eq!(send(&one, at_other, &other), None);
        assert_eq!(within(5, "an answer", || send(&other, at_one, &one)), at_other);
    });
}

#[test]
fn a_new_outside_address_ends_the_old_translations() {
    without_loss(|internet| {
        let (mut router, server) = (internet.home(ACCEPTING), internet.server());
        let host = router.host();
        let (inside, outside) = (host.udp(ANY), server.udp(ANY));
        let before = send(&inside, server.at(PORT), &outside).unwrap();
        router.outside.renumber();
        assert_eq!(send(&outside, before, &inside), None);
        assert_eq!(send(&inside, server.at(PORT), &outside), Some(router.outside.at(PORT)));
    });
}

#[test]
fn the_backbone_has_no_route_out_of_the_lab() {
    without_loss(|internet| {
        let _host = internet.home(DROPPING).host();
        assert_eq!(internet.backbone.ip("route show table all default"), "");
    });
}
