//! A listener stays reachable as tickets, networks and relays come and go.

use std::sync::atomic::Ordering;
use std::time::Duration;

use tokio::time::sleep;

use super::support::*;

#[tokio::test]
async fn a_listener_sends_its_tickets_when_they_change() {
    let relay = Relay::new();
    let (bob, mut listener) = relay.new_listener().await;
    let many: Vec<_> = (0..=MAX_TICKETS).map(|_| Ticket(crate::key::random())).collect();
    bob.tickets.send_replace(many.clone());
    let last = many[MAX_TICKETS - 1];
    within_timeout(async { while relay.dial(bob.key, last, Transport::Quic).await.is_err() {} })
        .await;
    assert_eq!(listener.accept().await.1, last);
    for ticket in [TICKET, many[MAX_TICKETS]] {
        assert_eq!(relay.dial(bob.key, ticket, Transport::Tcp).await.err(), Some(Error::NotThere));
    }
}

#[tokio::test]
async fn a_session_follows_a_restart_of_the_relay() {
    let secret = Secret::random();
    let relay = Relay::start(ANY_PORT, &secret, Limits::default()).unwrap();
    let (bob, mut listener) = relay.new_listener().await;
    let socket = relay.socket;
    relay.stop().await;
    wait_for_state(&listener, State::Connecting).await;
    let relay = within_timeout(async {
        loop {
            match Relay::start(socket, &secret, Limits::default()) {
                Ok(relay) => break relay,
                Err(_) => sleep(Duration::from_millis(10)).await,
            }
        }
    })
    .await;
    relay.admit(&bob);
    wait_until_listening(&listener).await;
    let mut near = relay.dial(bob.key, TICKET, Transport::Quic).await.unwrap();
    assert_connected(&mut near, &mut listener.accept().await.0).await;
}

#[tokio::test]
async fn a_listener_notices_a_silent_session_and_opens_another() {
    let (relay, mut bob) = (Relay::new(), Computer::new());
    let network = TcpOnly::in_front_of(&relay).await;
    relay.admit(&bob);
    bob.client.idle_timeout = Duration::from_secs(1);
    let mut listener = bob.listen(&network.address);
    wait_until_listening(&listener).await;
    network.stall.send_replace(());
    wait_for_state(&listener, State::Connecting).await;
    wait_until_listening(&listener).await;
    let mut near = relay.dial(bob.key, TICKET, Transport::Tcp).await.unwrap();
    assert_connected(&mut near, &mut listener.accept().await.0).await;
}

#[tokio::test]
async fn the_relay_keeps_a_session_that_pings_and_drops_a_silent_one() {
    let idle_timeout = Duration::from_secs(2);
    let relay = Relay::with(Limits {
        idle_timeout,
        accept_timeout: idle_timeout / 10,
        ..Limits::default()
    });
    let (network, mut bob) = (TcpOnly::in_front_of(&relay).await, Computer::new());
    relay.admit(&bob);
    bob.client.idle_timeout = idle_timeout;
    let listener = bob.listen(&network.address);
    wait_until_listening(&listener).await;
    sleep(idle_timeout * 3 / 2).await;
    assert_eq!(network.connections.load(Ordering::Relaxed), 1);

    network.stall.send_replace(());
    drop(listener);
    assert_eq!(relay.dial(bob.key, TICKET, Transport::Tcp).await.err(), Some(Error::NotThere));
    relay.until(|counters| counters.listeners_tcp == 0 && counters.connections == 0).await;
}

#[tokio::test]
async fn reconnecting_replaces_the_old_session_without_waiting_for_it_to_fail() {
    let (relay, bob) = (Relay::new(), Computer::new());
    let network = TcpOnly::in_front_of(&relay).await;
    relay.admit(&bob);
    let listener = bob.listen(&network.address);
    wait_until_listening(&listener).await;
    network.stall.send_replace(());
    listener.reconnect();
    eventually(|| network.connections.load(Ordering::Relaxed) == 2).await;
    wait_until_listening(&listener).await;
    relay.until(|counters| counters.connections == 1).await;
    // The end of the old session must not take the new one's entry with it.
    relay.dial(bob.key, TICKET, Transport::Tcp).await.unwrap();
    assert_eq!(network.connections.load(Ordering::Relaxed), 3);
}

#[tokio::test]
async fn dropping_a_listener_ends_its_session_and_the_pipes_that_it_had_not_accepted() {
    let relay = Relay::new();
    let (bob, mut listener) = relay.new_listener().await;
    let mut accepted = relay.dial(bob.key, TICKET, Transport::Quic).await.unwrap();
    let (mut far, _) = listener.accept().await;
    let mut pending = relay.dial(bob.key, TICKET, Transport::Quic).await.unwrap();
    drop(listener);
    relay.until(|counters| counters.listeners_quic + counters.listeners_tcp == 0).await;
    assert_ended(&mut pending).await;
    assert_connected(&mut accepted, &mut far).await;
}
