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

#[test]
fn an_office_that_allows_only_its_proxy_reaches_the_relay() {
    once(|internet| {
        let (relay, office) = (Relay::start(internet), internet.home(WITHOUT_UDP));
        let (proxy, settings) = (office.host(), tempfile::NamedTempFile::new().unwrap());
        let rule = format!("iifname lan oifname eth0 ip saddr != {} drop", proxy.ip);
        office.outside.namespace.nft(&format!("insert rule inet filter forward {rule}"));
        std::fs::write(&settings, "Port 3128\nBasicAuth sam secret\n").unwrap();
        let mut command = proxy.namespace.command("tinyproxy");
        let _tinyproxy = Program::start(command.args(["-d", "-c"]).arg(settings.path()));

        let hosts = [office.host(), internet.home(DROPPING).host()];
        let (mut alice, mut bob) = start_both(internet, hosts);
        alice.environment.push(("HTTPS_PROXY", format!("http://sam:secret@{}", proxy.at(3128))));
        alice.restart();
        alice.sign_in();
        relay.serve(&mut alice, RelayUse::Fallback);
        pair_and_ask(&mut alice, &mut bob).by("relay").print();
        send_file(&mut alice, &mut bob, &crate::support::noise(200_000));
    });
}
