//! A relay that is used only where no direct path works.

use super::rig::*;

/// The joiner has no relay of its own in half the trials, and so is not admitted there.
fn meet_through_relay(internet: &Internet, trial: usize, model: RouterModel) -> Outcome {
    let relay = Relay::start(internet);
    let (mut alice, mut bob) = start_both(internet, internet.hosts_behind([model; 2]));
    relay.serve(&mut alice, RelayUse::Fallback);
    if trial.is_multiple_of(2) {
        relay.serve(&mut bob, RelayUse::Fallback);
    }
    pair_and_ask(&mut alice, &mut bob).by("relay").in_under(15)
}

#[test]
fn both_routers_randomise() {
    ten_trials(10, |internet, trial| meet_through_relay(internet, trial, RANDOMISING));
}

#[test]
fn all_udp_is_dropped() {
    ten_trials(10, |internet, trial| meet_through_relay(internet, trial, WITHOUT_UDP));
}

#[test]
fn friendly_routers_end_up_direct() {
    once(|internet| {
        let mut relay = Relay::start(internet);
        let (mut alice, mut bob) = start_both(internet, internet.hosts_behind([DROPPING; 2]));
        relay.serve(&mut alice, RelayUse::Fallback);
        relay.serve(&mut bob, RelayUse::Fallback);
        pair_and_ask(&mut alice, &mut bob).print();
        alice.await_path(LINK_TIMEOUT_SECONDS, "direct");
        relay.kill();
        exchange_question(&mut alice, &mut bob).by("direct").in_under(5);
    });
}
