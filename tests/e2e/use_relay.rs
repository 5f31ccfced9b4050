//! Nodes that use a relay, on loopback. The lab shows what reaches the network.

use std::net::{TcpListener, UdpSocket};

use drawbridge_model::wire::{Hello, Intent, Presence};
use drawbridge_model::{Bytes, Identity, Invite};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::relay::{RELAY, Relay};
use crate::support::*;

/// A port that only notes whether anything came to it.
struct WatchedPort(UdpSocket, TcpListener);

impl WatchedPort {
    fn new() -> Self {
        eventually("a free port", || {
            let udp = UdpSocket::bind("127.0.0.1:0").unwrap();
            let tcp = TcpListener::bind(udp.local_addr().unwrap()).ok()?;
            udp.set_nonblocking(true).and(tcp.set_nonblocking(true)).unwrap();
            Some(Self(udp, tcp))
        })
    }

    fn as_relay(&self) -> String {
        let key = Identity::from_seed(&Bytes::random()).public_key();
        format!("{key}@{}", self.0.local_addr().unwrap())
    }

    fn was_contacted(&self) -> bool {
        self.0.recv(&mut [0; 1]).is_ok() || self.1.accept().is_ok()
    }
}

fn choose(computer: &mut Computer, arguments: &[&str]) {
    let raised = computer.scratch.run(&[&["use-relay"], arguments].concat());
    assert!(raised.ok, "{}", raised.stderr);
    computer.page.approve("relay");
}

fn hide(computer: &mut Computer, relay: &Relay, home: &Scratch) {
    assert!(home.run(&["relay", "allow", computer.scratch.run(&["id"]).stdout.trim()]).ok);
    choose(computer, &[&relay.address.to_string()]);
}

#[track_caller]
fn await_status(computer: &mut Computer, pointer: &str, value: &str) {
    eventually(value, || {
        let status = computer.agent.call("whoami", json!({}));
        (status.pointer(pointer) == Some(&value.into())).then_some(())
    });
}

fn link_port(computer: &Computer) -> u16 {
    let profile: Value =
        serde_json::from_str(&computer.scratch.read(".drawbridge/profile.json")).unwrap();
    profile["linkPort"].as_u64().unwrap() as u16
}

fn send_a_file(from: &mut Computer, to: &mut Computer) {
    let content = noise(3_000_000);
    from.scratch.write("data.bin", &content);
    let path = from.scratch.path("data.bin");
    let id = from.agent.call("offer_file", json!({ "path": path }))["id"].take();
    from.page.approve_card(&id);
    to.page.approve_card(&id);
    assert!(std::fs::read(path_in(&to.agent.await_state(&id, "done"))).unwrap() == content);
}

#[test]
fn a_joiner_without_a_relay_pairs_with_a_hidden_inviter_and_files_go_both_ways() {
    let (mut alice, mut bob, home) = (Computer::new("alice"), Computer::new("bob"), Scratch::new());
    let relay = Relay::start(&home, &RELAY);
    choose(&mut alice, &[&relay.address.to_string()]);
    await_status(&mut alice, "/relay/state", "not_admitted");
    let (doctor, key) = (alice.scratch.run(&["doctor"]), alice.scratch.run(&["id"]).stdout);
    assert!(!doctor.ok);
    assert_says(doctor.stdout, &format!("drawbridge relay allow {}", key.trim()));
    home.run(&["relay", "allow", key.trim()]);
    await_status(&mut alice, "/relay/state", "listening");

    let code = alice.invite();
    let invite = Invite::find(&code).unwrap();
    assert_eq!((invite.addresses, invite.relay), (vec![], Some(relay.address.clone())));
    bob.join(&code, true);
    alice.page.pair("pair", true);
    for computer in [&mut alice, &mut bob] {
        await_status(computer, "/peers/0/path", "relay");
        assert!(computer.scratch.run(&["doctor"]).ok);
    }
    send_a_file(&mut alice, &mut bob);
    send_a_file(&mut bob, &mut alice);

    // Its connections end without telling the relay, so Alice must be told first.
    let pid = Pid::from_raw(bob.node.as_ref().unwrap().pid() as i32).unwrap();
    kill_process(pid, Signal::INT).unwrap();
    await_status(&mut alice, "/peers/0/problem/code", "not_seen");
    assert_says(alice.scratch.read("log.txt"), "A pipe ended: \"the other side ended the pipe");
    bob.restart();

    drop(relay);
    await_status(&mut alice, "/peers/0/problem/code", "relay_unreachable");
    await_status(&mut bob, "/peers/0/problem/code", "their_relay_unreachable");
    assert_says(alice.scratch.run(&["status"]).stdout, "The relay does not answer.");
}

#[test]
fn hiding_applies_at_once_closes_the_port_and_only_a_touch_undoes_it() {
    let ((mut alice, mut bob), home) = (paired(true), Scratch::new());
    let (relay, port) = (Relay::start(&home, &RELAY), link_port(&alice));
    let is_closed = || UdpSocket::bind(("127.0.0.1", port)).is_ok();
    assert!(!is_closed());
    hide(&mut alice, &relay, &home);
    await_status(&mut bob, "/peers/0/path", "relay");
    eventually("the port to close", || is_closed().then_some(()));

    assert!(alice.scratch.run(&["use-relay", "off"]).ok);
    alice.restart();
    assert!(is_closed());
    await_status(&mut alice, "/peers/0/path", "relay");
    alice.page.approve("relay");
    await_status(&mut alice, "/peers/0/path", "lan");
}

#[test]
fn two_hidden_computers_on_different_relays_pair() {
    let (mut alice, mut bob) = (Computer::new("alice"), Computer::new("bob"));
    let homes = [Scratch::new(), Scratch::new()];
    let relays = homes.each_ref().map(|home| Relay::start(home, &RELAY));
    hide(&mut alice, &relays[0], &homes[0]);
    hide(&mut bob, &relays[1], &homes[1]);
    bob.join(&alice.invite(), true);
    alice.page.pair("pair", true);
    await_status(&mut bob, "/peers/0/path", "relay");
    send_a_file(&mut alice, &mut bob);
}

#[test]
fn a_hidden_computer_contacts_no_address_or_relay_that_an_invite_or_its_settings_name() {
    let (mut bob, own_relay, trap) = (Computer::new("bob"), WatchedPort::new(), WatchedPort::new());
    let address = trap.0.local_addr().unwrap();
    let settings = json!({ "network": { "peers": { "bob": [address] } } });
    bob.scratch.write(".drawbridge/settings.json", settings.to_string());
    bob.restart();
    let invite = Invite {
        key: Identity::from_seed(&Bytes::random()).public_key(),
        addresses: vec![address],
        relay: trap.as_relay().parse().ok(),
        ..Invite::find(&bob.invite()).unwrap()
    };

    assert!(bob.scratch.run(&["use-relay", &own_relay.as_relay()]).ok);
    assert!(bob.scratch.run(&["doctor"]).ok && !own_relay.was_contacted());
    bob.page.approve("relay");
    let join = bob.join(&invite.code(), true);
    eventually("the cause", || {
        let message = bob.agent.call("get_reply", json!({ "id": join }))["message"].to_string();
        message.contains("The relay does not answer").then_some(())
    });
    assert!(own_relay.was_contacted() && !trap.was_contacted());

    choose(&mut bob, &["off"]);
    eventually("a dial", || trap.was_contacted().then_some(()));
}

#[test]
fn a_link_whose_peer_stops_sending_heartbeats_is_closed() {
    let mut alice = Computer::new("alice");
    let peer = ScriptedPeer::paired_with(&mut alice, true);
    let mut line = peer.connect();
    let presence = Presence { beats: true, ..Presence::bare(Bytes::random()) };
    line.send(&Hello { presence, intent: Intent::Link });
    assert_eq!(line.receive_any().unwrap()["beats"], true);
    line.send(&json!({ "type": "ping" }));
    assert_eq!(line.receive_any().unwrap()["type"], "beat");
    // The peer's QUIC goes on answering, so only the missing heartbeat can end the link.
    alice.await_online(false);
}

#[test]
fn a_peer_at_a_fixed_address_is_found_after_it_has_moved_there() {
    let (mut alice, mut bob) = paired(true);
    let [here, there] =
        [WatchedPort::new(), WatchedPort::new()].map(|free| free.0.local_addr().unwrap());
    bob.kill();
    let settings = json!({ "network": { "port": here.port(), "peers": { "BOB": [there] } } });
    alice.scratch.write(".drawbridge/settings.json", settings.to_string());
    alice.restart();
    let settings = json!({ "network": { "port": there.port(), "addresses": ["192.0.2.7:9"] } });
    bob.scratch.write(".drawbridge/settings.json", settings.to_string());
    bob.restart();
    bob.await_online(true);
    assert_eq!(Invite::find(&bob.invite()).unwrap().addresses[0].to_string(), "192.0.2.7:9");
}

#[test]
fn the_commands_say_what_is_wrong_and_work_while_the_node_is_stopped() {
    let (scratch, relay) = (Scratch::new(), WatchedPort::new().as_relay());
    for (arguments, said) in [
        (&["use-relay", "relay.example.org"][..], "KEY@"),
        (&["use-relay", "off", "--fallback"], "takes no --fallback"),
        (&["use-relay", &relay], "Drawbridge is not running"),
    ] {
        let refused = scratch.run(arguments);
        assert!(!refused.ok);
        assert_says(refused.stderr, said);
    }
    assert_says(scratch.run(&["doctor"]).stdout, "not set up yet");
    assert!(!scratch.path(".drawbridge").exists());

    scratch.write(".drawbridge/settings.json", r#"{"network": {"relay": "off"}}"#);
    let doctor = scratch.run(&["doctor", "--json"]);
    let report: Value = serde_json::from_str(&doctor.stdout).unwrap();
    assert_eq!((doctor.ok, &report["running"]), (false, &json!(false)));
    assert_says(&report["checks"][1]["message"], "unknown field `relay`");
}
