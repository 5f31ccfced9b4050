//! Two computers with no relay and nothing but an invite.

use std::time::Duration;

use super::rig::*;

const WIDEST_GAP: Duration = Duration::from_secs(5);

/// Across the ten trials, the two nodes start from 0 to 5 s apart, and take turns to start first.
fn meet(internet: &Internet, trial: usize, inviter: Host, joiner: Host) -> Outcome {
    let gap = WIDEST_GAP * trial as u32 / 9;
    let joiner_is_first = trial % 4 >= 2;
    let mut order = [(inviter, ALICE), (joiner, BOB)];
    order.rotate_left(joiner_is_first.into());
    let [(first, first_name), (second, second_name)] = order;
    let mut nodes = std::thread::scope(|scope| {
        let thread =
            std::thread::Builder::new().name(std::thread::current().name().unwrap().into());
        let early = thread.spawn_scoped(scope, || Node::start(internet, first, first_name));
        std::thread::sleep(gap);
        let late = Node::start(internet, second, second_name);
        [early.unwrap().join().unwrap(), late]
    });
    nodes.rotate_left(joiner_is_first.into());
    let [inviter, joiner] = &mut nodes;
    pair_and_ask(inviter, joiner)
}

/// `odd_one` invites in half the trials, and joins in the rest.
fn meet_either_way(internet: &Internet, trial: usize, odd_one: Host, other: Host) -> Outcome {
    match trial % 2 {
        0 => meet(internet, trial, odd_one, other),
        _ => meet(internet, trial, other, odd_one),
    }
}

#[test]
fn on_the_same_lan() {
    ten_trials(10, |internet, trial| {
        let router = internet.home(DROPPING);
        meet(internet, trial, router.host(), router.host()).by("lan")
    });
}

#[test]
fn one_side_is_public() {
    ten_trials(10, |internet, trial| {
        let at_home = internet.home(DROPPING).host();
        meet_either_way(internet, trial, internet.server(), at_home).by("direct")
    });
}

#[test]
fn both_routers_drop_input() {
    ten_trials(10, |internet, trial| {
        let [inviter, joiner] = internet.hosts_behind([DROPPING; 2]);
        meet(internet, trial, inviter, joiner).by("direct")
    });
}

#[test]
fn both_routers_accept_input() {
    ten_trials(10, |internet, trial| {
        let [inviter, joiner] = internet.hosts_behind([ACCEPTING; 2]);
        meet(internet, trial, inviter, joiner).by("direct")
    });
}

#[test]
fn one_router_randomises() {
    ten_trials(8, |internet, trial| {
        let friendly = if trial < 6 { DROPPING } else { ACCEPTING };
        let [random, other] = internet.hosts_behind([RANDOMISING, friendly]);
        meet_either_way(internet, trial, random, other).by("direct")
    });
}
