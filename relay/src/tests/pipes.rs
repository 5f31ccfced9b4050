//! What a pipe carries, and how it ends.

use std::sync::atomic::Ordering;

use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::support::*;
use crate::wire::{Dial, Message};

/// More than any window or socket buffer on the way.
fn bulk() -> Vec<u8> {
    (0..=250).collect::<Vec<u8>>().repeat(48 * 1024)
}

/// Both ends of a pipe, with a dialer on each transport, and a listener whose UDP is dropped.
async fn each_kind_of_pipe(check: impl AsyncFn(Stream, Stream)) {
    let relay = Relay::new();
    let (bob, mut listener) = relay.new_listener().await;
    for transport in TRANSPORTS {
        let near = relay.dial(bob.key, TICKET, transport).await.unwrap();
        check(near, listener.accept().await.0).await;
    }
    let firewall = TcpOnly::in_front_of(&relay).await;
    drop(listener);
    let mut listener = bob.listen(&firewall.address);
    wait_for_state(&listener, State::Listening(Transport::Tcp)).await;
    let near = relay.dial(bob.key, TICKET, Transport::Quic).await.unwrap();
    check(near, listener.accept().await.0).await;
    relay.until(|counters| counters.pipes == 0 && counters.connections == 1).await;
}

#[tokio::test]
async fn a_pipe_carries_both_ways_over_the_transport_that_the_dialer_prefers() {
    let relay = Relay::new();
    let (bob, mut listener) = relay.new_listener().await;
    for transport in TRANSPORTS {
        // On a busy machine, the other transport may overtake.
        within_timeout(async {
            loop {
                let mut near = relay.dial(bob.key, TICKET, transport).await.unwrap();
                let (mut far, ticket) = listener.accept().await;
                assert_eq!(ticket, TICKET);
                assert_connected(&mut near, &mut far).await;
                if [near.transport, far.transport] == [transport; 2] {
                    break;
                }
            }
        })
        .await;
    }
}

#[tokio::test]
async fn what_was_flushed_arrives_though_the_sender_has_dropped_its_end() {
    each_kind_of_pipe(async |mut near, mut far| {
        // Closing a TCP socket with this unread would reset the connection.
        far.writer.write_all(&[0; 10_000]).await.unwrap();
        far.writer.flush().await.unwrap();
        let (sent, mut received) = (bulk(), Vec::new());
        let send = async {
            near.writer.write_all(&sent).await.unwrap();
            near.writer.flush().await.unwrap();
            drop(near);
        };
        within_timeout(async { tokio::join!(send, far.reader.read_to_end(&mut received)) })
            .await
            .1
            .unwrap();
        assert!(received == sent);
    })
    .await;
}

#[tokio::test]
async fn last_bytes_wait_for_a_reader_that_comes_late() {
    each_kind_of_pipe(async |mut near, mut far| {
        near.writer.write_all(&[1; 30_000]).await.unwrap();
        near.writer.flush().await.unwrap();
        drop(near);
        tokio::time::sleep(std::time::Duration::from_millis(300)).await;
        assert_eq!(within_timeout(far.reader.read_to_end(&mut Vec::new())).await.unwrap(), 30_000);
    })
    .await;
}

#[tokio::test]
async fn final_bytes_arrive_though_the_other_end_is_still_sending() {
    each_kind_of_pipe(async |mut near, mut far| {
        let refuse = async {
            far.reader.read_u8().await.unwrap();
            far.writer.write_all(b"no thanks").await.unwrap();
            far.writer.flush().await.unwrap();
            drop(far);
        };
        let flood = async { while near.writer.write_all(&[0; 65_536]).await.is_ok() {} };
        within_timeout(async { tokio::join!(refuse, flood) }).await;
        let mut words = [0; 9];
        within_timeout(near.reader.read_exact(&mut words)).await.unwrap();
        assert_eq!(&words, b"no thanks");
    })
    .await;
}

#[tokio::test]
async fn one_direction_goes_on_after_the_other_was_shut_down() {
    each_kind_of_pipe(async |Stream { mut reader, mut writer, .. }, mut far| {
        writer.write_all(b"question").await.unwrap();
        writer.shutdown().await.unwrap();
        drop(writer);
        let (mut question, mut answer) = (String::new(), String::new());
        within_timeout(far.reader.read_to_string(&mut question)).await.unwrap();
        far.writer.write_all(b"answer").await.unwrap();
        far.writer.shutdown().await.unwrap();
        within_timeout(reader.read_to_string(&mut answer)).await.unwrap();
        assert_eq!([question, answer], ["question", "answer"]);
    })
    .await;
}

#[tokio::test]
async fn dropping_either_end_ends_the_other() {
    each_kind_of_pipe(async |near, mut far| {
        drop(near);
        assert_ended(&mut far).await;
    })
    .await;
    each_kind_of_pipe(async |mut near, far| {
        drop(far);
        assert_ended(&mut near).await;
    })
    .await;
}

#[tokio::test]
async fn cutting_one_end_ends_the_other() {
    let relay = Relay::new();
    let (bob, mut listener) = relay.new_listener().await;
    for transport in TRANSPORTS {
        let mut link = relay.link(transport).await.unwrap();
        let dial = Message::Dial(Dial { listener: bob.key, ticket: TICKET });
        assert_eq!(answer_to(&mut link, dial).await, Message::Ready);
        drop(link);
        assert_ended(&mut listener.accept().await.0).await;
    }
}

#[tokio::test]
async fn both_ends_fall_back_to_tcp_where_udp_is_dropped() {
    let relay = Relay::new();
    let firewall = TcpOnly::in_front_of(&relay).await;
    let (alice, bob) = (Computer::new(), Computer::new());
    relay.admit(&bob);
    let mut listener = bob.listen(&firewall.address);
    wait_for_state(&listener, State::Listening(Transport::Tcp)).await;
    for _ in 0..2 {
        let dial = alice.client.dial(&firewall.address, None, bob.key, TICKET, Transport::Quic);
        let mut near = dial.await.unwrap();
        assert_eq!(near.transport, Transport::Tcp);
        assert_connected(&mut near, &mut listener.accept().await.0).await;
    }
    assert_eq!(firewall.connections.load(Ordering::Relaxed), 5);
}

#[tokio::test]
async fn a_stopping_relay_tells_every_client() {
    let relay = Relay::new();
    let (bob, mut listener) = relay.new_listener().await;
    let mut ends = Vec::new();
    for transport in TRANSPORTS {
        ends.push(relay.dial(bob.key, TICKET, transport).await.unwrap());
        ends.push(listener.accept().await.0);
    }
    relay.stop().await;
    wait_for_state(&listener, State::Connecting).await;
    drop(listener);
    for end in &mut ends {
        within_timeout(end.reader.read_u8()).await.unwrap_err();
    }
}
