//! One relay dials another for a computer that hides.

use std::net::IpAddr;
use std::sync::atomic::Ordering;
use std::time::Duration;

use tokio::net::TcpListener;

use super::support::*;
use crate::limits::Rate;
use crate::link::{Link, tls};
use crate::server::onward::may_dial;

/// An admitted computer that can dial `relay` and nothing else.
fn hiding_behind(relay: &Relay) -> Computer {
    let only = relay.socket;
    let computer = Computer::with(Secret::random(), move |address| {
        assert_eq!(address, only);
        true
    });
    relay.admit(&computer);
    computer
}

async fn dial(from: &Computer, via: &Relay, to: &Address, key: Key) -> Result<Stream, Error> {
    from.client.dial(to, Some(&via.address), key, TICKET, Transport::Tcp).await
}

#[tokio::test]
async fn a_pipe_crosses_two_relays_until_the_asker_is_removed() {
    let (first, second) = (Relay::new(), Relay::new());
    let (alice, (bob, mut listener)) = (hiding_behind(&first), second.new_listener().await);
    let mut ends = Vec::new();
    for transport in TRANSPORTS {
        let through = Some(&first.address);
        let near = alice.client.dial(&second.address, through, bob.key, TICKET, transport).await;
        let (mut near, (mut far, _)) = (near.unwrap(), listener.accept().await);
        assert_connected(&mut near, &mut far).await;
        ends.extend([near, far]);
    }
    assert_eq!(dial(&alice, &first, &second.address, alice.key).await.err(), Some(Error::NotThere));
    first.remove(&alice);
    for end in &mut ends {
        assert_ended(end).await;
    }
    first.until(|counters| counters.connections == 0).await;
}

#[tokio::test]
async fn through_the_listeners_own_relay_is_a_plain_dial_to_the_known_address() {
    let relay = Relay::new();
    let (alice, (bob, _listener)) = (hiding_behind(&relay), relay.new_listener().await);
    relay.remove(&alice);
    let other_name = TcpOnly::in_front_of(&relay).await;
    dial(&alice, &relay, &other_name.address, bob.key).await.unwrap();
    assert_eq!(other_name.connections.load(Ordering::Relaxed), 0);
}

#[tokio::test]
async fn onward_dials_need_an_admitted_key_and_are_rate_limited() {
    let onward_dials_per_key = Rate { burst: 1, refill: Duration::from_secs(60) };
    let first = Relay::with(Limits { onward_dials_per_key, ..Limits::default() });
    let second = Relay::new();
    let (watched, alice) = (TcpOnly::in_front_of(&second).await, Computer::new());
    let refusal = async || dial(&alice, &first, &watched.address, alice.key).await.err();
    assert_eq!(refusal().await, Some(Error::NotAdmitted));
    assert_eq!(watched.connections.load(Ordering::Relaxed), 0);
    first.admit(&alice);
    assert_eq!([refusal().await, refusal().await], [Some(Error::NotThere), Some(Error::Busy)]);
    assert_eq!(watched.connections.load(Ordering::Relaxed), 1);
}

#[tokio::test]
async fn a_second_relay_with_another_key_is_told_nothing() {
    let (first, second) = (Relay::new(), Relay::new());
    let (alice, expected) = (hiding_behind(&first), at(Secret::random().key(), second.socket));
    let refusal = dial(&alice, &first, &expected, alice.key).await.err();
    assert_eq!(refusal, Some(Error::OnwardUnreachable));
    assert_eq!(second.monitor.counters().refused_not_there_total, 0);
}

#[tokio::test]
async fn a_public_client_cannot_have_the_relay_dial_loopback() {
    let (secret, second, alice) = (Secret::random(), Relay::new(), Computer::new());
    let first = Relay::start(ANY_PORT, &secret, Limits::default()).unwrap();
    first.admit(&alice);
    let watched = TcpOnly::in_front_of(&second).await;
    let tcp_listener = TcpListener::bind(ANY_PORT).await.unwrap();
    let through = at(secret.key(), tcp_listener.local_addr().unwrap());
    // The relay is only told that the connection came from this address. Nothing is sent there.
    let outside: IpAddr = [203, 0, 113, 5].into();
    let serve = async {
        let tls = std::sync::Arc::new(tls::server(&secret)).into();
        let handshake = Link::answer_tcp(tls, tcp_listener.accept().await.unwrap().0);
        let (permit, handshake_slot) = first.monitor.0.reserve_slot(outside, true).unwrap();
        first.monitor.0.serve(handshake, outside, permit, handshake_slot).await;
    };
    let dial =
        alice.client.dial(&watched.address, Some(&through), alice.key, TICKET, Transport::Tcp);
    assert_eq!(tokio::join!(dial, serve).0.err(), Some(Error::OnwardUnreachable));
    assert_eq!(watched.connections.load(Ordering::Relaxed), 0);
}

#[test]
fn a_client_cannot_have_the_relay_dial_a_narrower_scope_than_its_own() {
    let askers = ["203.0.113.5", "::ffff:192.168.1.9", "::1"].map(|ip| ip.parse().unwrap());
    for (targets, allowed) in [
        ("198.51.100.1 2001:db8::1 64:ff9b::198.51.100.1 172.32.0.1", [true, true, true]),
        ("10.0.0.1 172.16.0.1 192.168.0.1 100.64.0.1 fd00::1 ::ffff:10.0.0.1", [false, true, true]),
        ("127.0.0.1 127.9.9.9 ::1 ::ffff:127.0.0.1", [false, false, true]),
        ("0.0.0.0 0.1.2.3 :: 169.254.1.1 ::ffff:169.254.1.1 fe80::1 ::127.0.0.1", [false; 3]),
        ("224.0.0.1 255.255.255.255 ff02::1 64:ff9b::10.0.0.1 64:ff9b::169.254.1.1", [false; 3]),
    ] {
        for target in targets.split(' ') {
            let verdicts = askers.map(|asker| may_dial(asker, target.parse().unwrap()));
            assert_eq!(verdicts, allowed, "{target}");
        }
    }
}
