//! An address changes while a file is on its way.

use super::rig::*;
use crate::support::noise;

const UPLOAD_MEGABITS: u32 = 16;
/// Six seconds' worth.
const FILE_BYTES: usize = 12_000_000;
const ELSEWHERE: RouterModel = RouterModel { lan: "10.0.7", ..ACCEPTING };

/// The link counts as back once a question asked after the change has been answered.
fn survives(
    (mut sender, mut receiver): (Node, Node),
    path: &str,
    change: impl FnOnce(&mut Node, &mut Node),
) {
    pair_and_ask(&mut sender, &mut receiver).by(path);
    sender.host.limit_upload(UPLOAD_MEGABITS);
    let content = noise(FILE_BYTES);
    let id = begin_transfer(&mut sender, &mut receiver, &content);
    let partial = receiver.visit().workspace(&id).join("partial");
    let written = || partial.metadata().map_or(0, |metadata| metadata.len() as usize);
    within(30, "a tenth of the file", || (written() > FILE_BYTES / 10).then_some(()));
    change(&mut sender, &mut receiver);
    assert!((1..FILE_BYTES).contains(&written()), "the file arrived before the change");
    exchange_question(&mut receiver, &mut sender).by(path).in_under(15).print();
    await_file(&mut receiver, &id, &content);
}

fn carry(laptop: &mut Node, to: &Router) {
    laptop.host.unplug();
    to.plug_in(&mut laptop.host);
}

#[test]
fn the_receiver_moves_to_another_home() {
    once(|internet| {
        let elsewhere = internet.home(ELSEWHERE);
        let nodes = start_both(internet, internet.hosts_behind([ACCEPTING; 2]));
        survives(nodes, "direct", |_, receiver| carry(receiver, &elsewhere));
    });
}

#[test]
fn the_sender_moves_to_another_home() {
    once(|internet| {
        let elsewhere = internet.home(ELSEWHERE);
        let nodes = start_both(internet, internet.hosts_behind([ACCEPTING; 2]));
        survives(nodes, "direct", |sender, _| carry(sender, &elsewhere));
    });
}

#[test]
fn a_routers_address_changes_unnoticed() {
    once(|internet| {
        let mut router = internet.home(ACCEPTING);
        let nodes = start_both(internet, [internet.home(ACCEPTING).host(), router.host()]);
        survives(nodes, "direct", |_, _| router.outside.renumber());
    });
}

#[test]
fn a_hiding_receiver_moves_to_another_home() {
    once(|internet| {
        let (relay, elsewhere) = (Relay::start(internet), internet.home(ELSEWHERE));
        let (mut alice, mut bob) = start_both(internet, internet.hosts_behind([ACCEPTING; 2]));
        relay.serve(&mut alice, RelayUse::Hiding);
        relay.serve(&mut bob, RelayUse::Hiding);
        survives((alice, bob), "relay", |_, receiver| carry(receiver, &elsewhere));
    });
}
