//! A listener stays reachable as tickets, networks and relays come and go.

use std::sync::atomic::Ordering;
use std::time::Duration;

use tokio::time::sleep;

use super::rig::*;

#[tokio::test]
async fn tickets_follow_the_watch() {
    let relay = Relay::new();
    let (bob, mut listener) = relay.host().await;
    let many: Vec<_> = (0..=MAX_TICKETS).map(|_| Ticket(crate::key::random())).collect();
    bob.tickets.send_replace(many.clone());
    let last = many[MAX_TICKETS - 1];
    soon(async { while relay.dial(bob.key, last, Transport::Quic).await.is_err() {} }).await;
    assert_eq!(listener.accept().await.1, last);
    for ticket in [TICKET, many[MAX_TICKETS]] {
        assert_eq!(relay.dial(bob.key, ticket, Transport::Tcp).await.err(), Some(Error::NotThere));
    }
}

#[tokio::test]
async fn a_session_follows_a_restart_of_the_relay() {
    let secret = Secret::random();
    let relay = Relay::start(ANY_PORT, &secret, Limits::default()).unwrap();
    let (bob, mut listener) = relay.host().await;
    let socket = relay.socket;
    relay.stop().await;
    reaches(&listener, State::Connecting).await;
    let relay = soon(async {
        loop {
            match Relay::start(socket, &secret, Limits::default()) {
                Ok(relay) => break relay,
                Err(_) => sleep(Duration::from_millis(10)).await,
            }
        }
    })
    .await;
    relay.admit(&bob);
    listening(&listener).await;
    let mut near = relay.dial(bob.key, TICKET, Transport::Quic).await.unwrap();
    assert_joined(&mut near, &mut listener.accept().await.0).await;
}

#[tokio::test]
async fn a_listener_notices_a_silent_session_and_opens_another() {
    let (relay, mut bob) = (Relay::new(), Computer::new());
    let network = TcpOnly::before(&relay).await;
    relay.admit(&bob);
    bob.client.silence = Duration::from_secs(1);
    let mut listener = bob.listen(&network.address);
    listening(&listener).await;
    network.stall.send_replace(());
    reaches(&listener, State::Connecting).await;
    listening(&listener).await;
    let mut near = relay.dial(bob.key, TICKET, Transport::Tcp).await.unwrap();
    assert_joined(&mut near, &mut listener.accept().await.0).await;
}

#[tokio::test]
async fn the_relay_keeps_a_session_that_pings_and_drops_a_silent_one() {
    let silence = Duration::from_secs(2);
    let relay = Relay::with(Limits { silence, accept_time: silence / 10, ..Limits::default() });
    let (network, mut bob) = (TcpOnly::before(&relay).await, Computer::new());
    relay.admit(&bob);
    bob.client.silence = silence;
    let listener = bob.listen(&network.address);
    listening(&listener).await;
    sleep(silence * 3 / 2).await;
    assert_eq!(network.connections.load(Ordering::Relaxed), 1);

    network.stall.send_replace(());
    drop(listener);
    assert_eq!(relay.dial(bob.key, TICKET, Transport::Tcp).await.err(), Some(Error::NotThere));
    relay.until(|counters| counters.listeners_tcp == 0 && counters.connections == 0).await;
}

#[tokio::test]
async fn reconnecting_replaces_the_old_session_without_waiting_for_it_to_fail() {
    let (relay, bob) = (Relay::new(), Computer::new());
    let network = TcpOnly::before(&relay).await;
    relay.admit(&bob);
    let listener = bob.listen(&network.address);
    listening(&listener).await;
    network.stall.send_replace(());
    listener.reconnect();
    eventually(|| network.connections.load(Ordering::Relaxed) == 2).await;
    listening(&listener).await;
    relay.until(|counters| counters.connections == 1).await;
    // The end of the old session must not take the new one's entry with it.
    relay.dial(bob.key, TICKET, Transport::Tcp).await.unwrap();
    assert_eq!(network.connections.load(Ordering::Relaxed), 3);
}

#[tokio::test]
async fn dropping_a_listener_ends_its_session_and_the_pipes_that_it_had_not_accepted() {
    let relay = Relay::new();
    let (bob, mut listener) = relay.host().await;
    let mut accepted = relay.dial(bob.key, TICKET, Transport::Quic).await.unwrap();
    let (mut far, _) = listener.accept().await;
    let mut pending = relay.dial(bob.key, TICKET, Transport::Quic).await.unwrap();
    drop(listener);
    relay.until(|counters| counters.listeners_quic + counters.listeners_tcp == 0).await;
    assert_ended(&mut pending).await;
    assert_joined(&mut accepted, &mut far).await;
}
