//! Direct paths where a plain punch fails.

use nix::sys::signal::Signal;
use serde_json::json;

use super::rig::*;

const DUAL_STACK: RouterModel = RouterModel { has_ipv6: true, ..RANDOMISING };

#[test]
fn ipv6_passes_firewalls_while_both_routers_randomise() {
    once(|internet| {
        let hosts = internet.hosts_behind([DUAL_STACK; 2]);
        let (mut alice, mut bob) = start_both(internet, hosts);
        pair_and_ask(&mut alice, &mut bob).by("direct").print();
    });
}

#[test]
fn ipv6_also_links_computers_that_paired_elsewhere() {
    once(|internet| {
        let (mut alice, mut bob) = pair_and_separate(internet, [DUAL_STACK; 2]);
        exchange_question(&mut alice, &mut bob).by("direct").print();
    });
}

fn meet_on_a_mapped_port(internet: &Internet, mapping: Mapping) -> (Node, PortMapper) {
    let router = internet.home(RouterModel { can_map_ports: true, ..RANDOMISING });
    let (host, mapper) = (router.host(), PortMapper::start(&router, mapping));
    assert_eq!(mapper.mapped_ports(), 0);
    let mut alice = Node::start_with(internet, host, ALICE, json!({ "portMapping": true }));
    let mut bob = Node::start(internet, internet.home(RANDOMISING).host(), BOB);
    pair_and_ask(&mut alice, &mut bob).by("direct").print();
    assert_eq!(mapper.mapped_ports(), 1);
    (alice, mapper)
}

#[test]
fn pcp_maps_a_port_while_both_routers_randomise() {
    once(|internet| drop(meet_on_a_mapped_port(internet, Mapping::Pcp)));
}

#[test]
fn upnp_maps_a_port_while_both_routers_randomise() {
    once(|internet| drop(meet_on_a_mapped_port(internet, Mapping::Upnp)));
}

#[test]
fn a_raised_ttl_passes_two_routers_in_a_row() {
    once(|internet| {
        let hosts = [(); 2].map(|()| internet.home_behind(ACCEPTING, ACCEPTING).host());
        let (mut alice, mut bob) = start_both(internet, hosts);
        pair_and_ask(&mut alice, &mut bob).by("direct").print();
    });
}

#[test]
fn a_permanent_lease_is_taken_over_after_a_crash_and_released_on_stopping() {
    once(|internet| {
        let (mut alice, mapper) = meet_on_a_mapped_port(internet, Mapping::PermanentUpnp);
        alice.restart();
        within(30, "the port to be mapped again", || {
            alice.report("doctor").0.to_string().contains("forwards a port").then_some(())
        });
        assert_eq!(mapper.mapped_ports(), 1);
        alice.signal(Signal::SIGINT);
        within(10, "the port to be released", || (mapper.mapped_ports() == 0).then_some(()));
    });
}

#[test]
fn a_waiting_port_outlasts_a_carriers_timeout() {
    once(|internet| {
        let hosts = [internet.home_behind(CARRIER, DROPPING), internet.home(DROPPING)];
        let (mut alice, mut bob) = start_both(internet, hosts.map(|router| router.host()));
        let code = alice.visit().invite();
        pause(40);
        pair_with_invite(&mut alice, &mut bob, &code);
        exchange_question(&mut alice, &mut bob).by("direct");
    });
}
