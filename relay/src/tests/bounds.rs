//! No client can take more than its share of a relay or of a listener.

use std::net::IpAddr;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::{Instant, sleep};

use super::support::*;
use crate::client::MAX_PENDING;
use crate::limits::Rate;
use crate::server::quota::{AddressGroup, RateLimiter};

const OTHER_TICKET: Ticket = Ticket([8; 32]);
const TWO_A_MINUTE: Rate = Rate { burst: 2, refill: Duration::from_secs(60) };

/// Bob listens for `TICKET` and `OTHER_TICKET`.
async fn with_two_tickets(limits: Limits) -> (Relay, Computer, Listener) {
    let (relay, bob) = (Relay::with(limits), Computer::new());
    relay.admit(&bob);
    bob.tickets.send_replace(vec![TICKET, OTHER_TICKET]);
    let listener = bob.listen(&relay.address);
    wait_until_listening(&listener).await;
    (relay, bob, listener)
}

#[tokio::test]
async fn each_ticket_has_its_own_rate() {
    let limits = Limits { dials_per_ticket: TWO_A_MINUTE, ..Limits::default() };
    let (relay, bob, _listener) = with_two_tickets(limits).await;
    let dial = async |ticket| relay.dial(bob.key, ticket, Transport::Tcp).await.err();
    assert_eq!([dial(TICKET).await, dial(TICKET).await], [None, None]);
    assert_eq!([dial(TICKET).await, dial(OTHER_TICKET).await], [Some(Error::Busy), None]);
}

#[tokio::test]
async fn failed_dials_are_limited_and_never_keep_a_valid_ticket_out() {
    let relay = Relay::with(Limits { failed_dials_per_address: TWO_A_MINUTE, ..Limits::default() });
    let (bob, _listener) = relay.new_listener().await;
    let dial = async |ticket| relay.dial(bob.key, ticket, Transport::Tcp).await.err();
    for expected in [Error::NotThere, Error::NotThere, Error::Busy] {
        assert_eq!(dial(OTHER_TICKET).await, Some(expected));
    }
    assert_eq!(dial(TICKET).await, None);
}

#[tokio::test]
async fn pipes_are_capped_by_ticket_key_and_address_until_one_ends() {
    let usual = Limits::default;
    for (limits, other_ticket, other_listener) in [
        (Limits { pipes_per_ticket: 1, ..usual() }, None, None),
        (Limits { pipes_per_key: 1, ..usual() }, Some(Error::Busy), None),
        (Limits { pipes_per_address: 1, ..usual() }, Some(Error::Busy), Some(Error::Busy)),
    ] {
        let (relay, bob, mut listener) = with_two_tickets(limits).await;
        let (carol, _carols) = relay.new_listener().await;
        let dial = async |key, ticket| relay.dial(key, ticket, Transport::Tcp).await;
        let pipe = (dial(bob.key, TICKET).await.unwrap(), listener.accept().await);
        assert_eq!(dial(bob.key, TICKET).await.err(), Some(Error::Busy));
        assert_eq!(dial(bob.key, OTHER_TICKET).await.err(), other_ticket);
        assert_eq!(dial(carol.key, TICKET).await.err(), other_listener);
        drop(pipe);
        within_timeout(async { while dial(bob.key, TICKET).await.is_err() {} }).await;
    }
}

#[tokio::test]
async fn a_listener_that_does_not_accept_holds_a_bounded_number_of_pipes() {
    let relay = Relay::with(Limits { pipes_per_ticket: 1000, ..Limits::default() });
    let (bob, mut listener) = relay.new_listener().await;
    let dial = async || relay.dial(bob.key, TICKET, Transport::Tcp).await.err();
    for _ in 0..MAX_PENDING {
        assert_eq!(dial().await, None);
    }
    assert_eq!(dial().await, Some(Error::Busy));
    listener.accept().await;
    assert_eq!(dial().await, None);
}

#[tokio::test]
async fn a_full_relay_turns_connections_away_over_both_transports() {
    let relay = Relay::with(Limits { connections: 1, ..Limits::default() });
    let (bob, listener) = relay.new_listener().await;
    assert!(relay.link(Transport::Tcp).await.is_err());
    assert_eq!(relay.dial(bob.key, TICKET, Transport::Quic).await.err(), Some(Error::Busy));
    drop(listener);
    relay.until(|counters| counters.connections == 0).await;
    relay.link(Transport::Tcp).await.unwrap();
}

#[tokio::test]
async fn silent_handshakes_time_out_and_admitted_computers_free_their_slots() {
    let handshake_timeout = Duration::from_secs(1);
    let relay =
        Relay::with(Limits { handshake_timeout, handshakes_per_address: 2, ..Limits::default() });
    let _hosts =
        [relay.new_listener().await, relay.new_listener().await, relay.new_listener().await];
    relay.until(|counters| counters.handshakes == 0).await;
    let mut before_tls = TcpStream::connect(relay.socket).await.unwrap();
    relay.until(|counters| counters.handshakes == 1).await;
    // Half of the slots are taken, so this client has to validate its address first.
    let mut after_tls = relay.link(Transport::Quic).await.unwrap();
    within_timeout(before_tls.read_u8()).await.unwrap_err();
    within_timeout(after_tls.read_u8()).await.unwrap_err();
}

#[tokio::test]
async fn neither_one_address_nor_forged_ones_take_every_handshake_slot() {
    let relay = Relay::new();
    let reserve = |networks: &mut dyn Iterator<Item = u16>, is_validated| {
        let ips = networks.zip(0..).map(|(net, host)| [0xfd00, 0, 0, net, 0, 0, 0, host]);
        ips.filter_map(|ip| relay.monitor.0.reserve_slot(ip.into(), is_validated))
            .collect::<Vec<_>>()
    };
    let one_network = reserve(&mut std::iter::repeat_n(0, 2000), true);
    let (forged, is_validated) = (reserve(&mut (1..2000), false), reserve(&mut (1..2000), true));
    assert_eq!([one_network.len(), forged.len(), is_validated.len()], [128, 384, 512]);
}

#[tokio::test]
async fn the_relay_buffers_little_for_an_unauthenticated_client() {
    let relay =
        Relay::with(Limits { handshake_timeout: Duration::from_secs(60), ..Limits::default() });
    let mut link = relay.link(Transport::Quic).await.unwrap();
    sleep(Duration::from_millis(50)).await;
    let taken = link.write(&vec![0; 1 << 20]).now_or_never().unwrap().unwrap();
    assert!(taken <= 16 * 1024, "{taken}");

    let mut link = relay.link(Transport::Tcp).await.unwrap();
    link.write_u16(513).await.unwrap();
    within_timeout(link.read_u8()).await.unwrap_err();
}

#[test]
fn a_bucket_refills_up_to_its_burst() {
    let (buckets, start) = (RateLimiter::new(Limits::default().dials_per_ticket), Instant::now());
    let allowed_at = |seconds| {
        let now = start + Duration::from_secs(seconds);
        buckets.forget_full(now);
        (0..1000).filter(|_| buckets.try_acquire((), now)).count()
    };
    assert_eq!([0, 1, 3, 1000].map(allowed_at), [120, 4, 8, 120]);
}

#[test]
fn buckets_are_bounded_and_forgotten_when_full() {
    let (buckets, now) = (RateLimiter::new(TWO_A_MINUTE), Instant::now());
    assert_eq!((0..70_000).filter(|&asker| buckets.try_acquire(asker, now)).count(), 65_536);
    buckets.forget_full(now + TWO_A_MINUTE.refill);
    assert!(buckets.try_acquire(70_000, now + TWO_A_MINUTE.refill));
}

#[test]
fn ipv4_addresses_on_an_ipv6_socket_are_told_apart() {
    let source = |ip: &str| AddressGroup::from(ip.parse::<IpAddr>().unwrap());
    assert_eq!(source("::ffff:192.0.2.1"), source("192.0.2.1"));
    assert_ne!(source("::ffff:192.0.2.1"), source("::ffff:192.0.2.2"));
}

#[test]
fn connections_stay_within_the_descriptors() {
    let connections =
        [0, 1024, u64::MAX].map(|limit| Limits::within(limit, DEFAULT_BUFFER_MIB).connections());
    assert_eq!(connections, [0, 960, 16_384]);
}
