//! Who may listen and dial, and which relay a client believes.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use tokio::net::TcpListener;

use super::support::*;
use crate::key::Proof;
use crate::link::{Link, tls};
use crate::wire::{Dial, Message};

const NOT_ADMITTED: Message = Message::Refused(Error::NotAdmitted);

/// A session that is driven by hand.
async fn raw_session(relay: &Relay, computer: &Computer) -> Link {
    relay.admit(computer);
    let mut link = relay.link(Transport::Tcp).await.unwrap();
    let proof = computer.client.prove(&relay.address, &link).unwrap();
    assert_eq!(answer_to(&mut link, Message::Listen(proof)).await, Message::Ready);
    assert_eq!(answer_to(&mut link, Message::Tickets(vec![TICKET.hashed()])).await, Message::Ready);
    link
}

#[tokio::test]
async fn only_a_listed_key_listens_and_listing_it_takes_effect() {
    let (relay, bob) = (Relay::new(), Computer::new());
    let mut link = relay.link(Transport::Tcp).await.unwrap();
    let proof = bob.client.prove(&relay.address, &link).unwrap();
    assert_eq!(answer_to(&mut link, Message::Listen(proof)).await, NOT_ADMITTED);

    let listener = bob.listen(&relay.address);
    wait_for_state(&listener, State::Failed(Error::NotAdmitted)).await;
    let mut state = listener.state();
    state.mark_unchanged();
    relay.until(|counters| counters.refused_not_admitted_total >= 3).await;
    assert!(!state.has_changed().unwrap(), "it flapped between tries");
    relay.admit(&bob);
    wait_until_listening(&listener).await;
}

#[tokio::test]
async fn a_proof_is_valid_for_only_one_key_connection_and_relay() {
    let (relay, secret) = (Relay::new(), Secret::from_seed(&[1; 32]));
    relay.admit(&Computer::with(Secret::from_seed(&[1; 32]), |_| true));
    let key = relay.address.key();
    for transport in TRANSPORTS {
        let elsewhere = relay.link(transport).await.unwrap().channel_binding().unwrap();
        let answer = async |prove: &dyn Fn(&[u8; 32]) -> Proof| {
            let mut link = relay.link(transport).await.unwrap();
            let proof = prove(&link.channel_binding().unwrap());
            answer_to(&mut link, Message::Listen(proof)).await
        };
        let forged =
            |here: &_| Proof { key: secret.key(), ..Proof::new(&Secret::random(), key, here) };
        assert_eq!(answer(&forged).await, NOT_ADMITTED);
        assert_eq!(answer(&|_| Proof::new(&secret, key, &elsewhere)).await, NOT_ADMITTED);
        assert_eq!(answer(&|here| Proof::new(&secret, Key([9; 32]), here)).await, NOT_ADMITTED);
        assert_eq!(answer(&|here| Proof::new(&secret, key, here)).await, Message::Ready);
    }
}

#[tokio::test]
async fn removing_a_key_ends_its_session_and_pipes_and_no_others() {
    let relay = Relay::new();
    let ((bob, mut listener), (carol, mut carols)) =
        (relay.new_listener().await, relay.new_listener().await);
    let mut other = relay.dial(carol.key, TICKET, Transport::Quic).await.unwrap();
    let mut ends = Vec::new();
    for transport in TRANSPORTS {
        ends.push(relay.dial(bob.key, TICKET, transport).await.unwrap());
        ends.push(listener.accept().await.0);
    }
    relay.remove(&bob);
    wait_for_state(&listener, State::Failed(Error::NotAdmitted)).await;
    for end in &mut ends {
        assert_ended(end).await;
    }
    assert_eq!(relay.dial(bob.key, TICKET, Transport::Tcp).await.err(), Some(Error::NotThere));
    assert_connected(&mut other, &mut carols.accept().await.0).await;
}

#[tokio::test]
async fn an_unknown_ticket_is_answered_like_an_absent_listener_who_never_hears_of_it() {
    let (relay, bob) = (Relay::new(), Computer::new());
    let mut session = raw_session(&relay, &bob).await;
    let hash = Ticket(TICKET.hashed().0);
    for (key, ticket) in [(bob.key, Ticket([8; 32])), (bob.key, hash), (Key([9; 32]), TICKET)] {
        assert_eq!(relay.dial(key, ticket, Transport::Quic).await.err(), Some(Error::NotThere));
    }
    assert_eq!(answer_to(&mut session, Message::Ping).await, Message::Ready);
}

#[tokio::test]
async fn a_dial_is_accepted_once_and_only_its_listener_can_decline_it() {
    let (relay, bob) = (Relay::new(), Computer::new());
    let mut session = raw_session(&relay, &bob).await;
    let mut other_session = raw_session(&relay, &Computer::new()).await;
    let mut dialer = relay.link(Transport::Tcp).await.unwrap();
    let dial = Message::Dial(Dial { listener: bob.key, ticket: TICKET });
    crate::wire::send(&mut dialer, &dial).await.unwrap();
    let Message::Incoming(id, TICKET, Transport::Tcp) = receive(&mut session).await else {
        panic!()
    };

    answer_to(&mut other_session, Message::Decline(id, Error::Busy)).await;
    let accept = async |id| {
        answer_to(&mut relay.link(Transport::Tcp).await.unwrap(), Message::Accept(id)).await
    };
    assert_eq!(accept([0; 16]).await, Message::Refused(Error::NotThere));
    assert_eq!(accept(id).await, Message::Ready);
    assert_eq!(accept(id).await, Message::Refused(Error::NotThere));
    assert_eq!(receive(&mut dialer).await, Message::Ready);
}

#[tokio::test]
async fn a_listener_checks_the_tickets_that_the_relay_announces() {
    let (secret, bob) = (Secret::random(), Computer::new());
    let tcp = TcpListener::bind(ANY_PORT).await.unwrap();
    let _listener = bob.listen(&at(secret.key(), tcp.local_addr().unwrap()));
    let (stream, _) = within_timeout(tcp.accept()).await.unwrap();
    let mut link = Link::answer_tcp(Arc::new(tls::server(&secret)).into(), stream).await.unwrap();
    receive(&mut link).await;
    let tickets = answer_to(&mut link, Message::Ready).await;
    assert_eq!(tickets, Message::Tickets(vec![TICKET.hashed()]));
    crate::wire::send(&mut link, &Message::Ready).await.unwrap();
    let invented = Message::Incoming([1; 16], Ticket([8; 32]), Transport::Tcp);
    assert_eq!(answer_to(&mut link, invented).await, Message::Decline([1; 16], Error::NotThere));
}

#[tokio::test]
async fn a_relay_with_another_key_is_told_nothing() {
    let (relay, alice) = (Relay::new(), Computer::new());
    let expected = at(Secret::random().key(), relay.socket);
    for transport in TRANSPORTS {
        let dial = alice.client.dial(&expected, None, alice.key, TICKET, transport).await;
        assert_eq!(dial.err(), Some(Error::WrongKey));
    }
    wait_for_state(&alice.listen(&expected), State::Failed(Error::WrongKey)).await;
    let counters = relay.monitor.counters();
    assert_eq!(counters.refused_not_there_total + counters.refused_not_admitted_total, 0);
}

#[tokio::test]
async fn showing_the_relays_key_without_holding_it_fails() {
    let key = Secret::random().key();
    let tcp = TcpListener::bind(ANY_PORT).await.unwrap();
    let socket = tcp.local_addr().unwrap();
    let impersonate = async {
        let tls = Arc::new(tls::server_presenting(key, &Secret::random()));
        Link::answer_tcp(tls.into(), tcp.accept().await.unwrap().0).await
    };
    assert!(tokio::join!(link(key, socket, Transport::Tcp), impersonate).0.is_err());
}

#[tokio::test]
async fn nothing_goes_to_an_address_that_the_options_forbid() {
    let relay = Relay::new();
    let watched = TcpOnly::in_front_of(&relay).await;
    let alice = Computer::with(Secret::random(), |_| false);
    let by_name = Address::new(relay.address.key(), "localhost", watched.address.port()).unwrap();
    for address in [&watched.address, &by_name] {
        let dial = alice.client.dial(address, None, alice.key, TICKET, Transport::Tcp).await;
        assert_eq!(dial.err(), Some(Error::Unreachable));
    }
    assert_eq!(watched.connections.load(Ordering::Relaxed), 0);
    let dial = Computer::new().client.dial(&by_name, None, alice.key, TICKET, Transport::Tcp).await;
    assert_eq!(dial.err(), Some(Error::NotThere));
}

#[tokio::test]
async fn an_unknown_message_gets_a_refusal_and_a_session_survives_it() {
    let relay = Relay::new();
    for transport in TRANSPORTS {
        for request in [Message::Unknown, Message::Ping] {
            let mut link = relay.link(transport).await.unwrap();
            assert_eq!(answer_to(&mut link, request).await, Message::Unsupported);
        }
    }
    let mut session = raw_session(&relay, &Computer::new()).await;
    assert_eq!(answer_to(&mut session, Message::Unknown).await, Message::Unsupported);
    assert_eq!(answer_to(&mut session, Message::Ping).await, Message::Ready);
}
