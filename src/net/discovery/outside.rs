//! Learns a socket's external address from DHT nodes, which report it in their reply to a ping.

use std::collections::HashSet;
use std::net::{Ipv4Addr, SocketAddr, SocketAddrV4};
use std::time::Duration;

use drawbridge_model::Bytes;
use drawbridge_model::network::NatKind;
use serde::{Deserialize, Serialize};
use tokio::net::UdpSocket;
use tokio::time::timeout;

use super::DiscoveryContext;
use super::punch::{FULL_TTL, send};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ExternalAddress {
    pub address: SocketAddrV4,
    /// The router picks a new port for each destination, so the port in `address` is of no use.
    pub randomising: bool,
}

#[derive(Deserialize)]
struct Reply {
    #[serde(with = "serde_bytes")]
    t: [u8; 4],
    #[serde(with = "serde_bytes")]
    ip: [u8; 6],
}

/// Several nodes are asked, because some are gone or behind routers of their own, and one may lie.
const PINGS_AT_ONCE: usize = 4;
const REPLY_TIMEOUT: Duration = Duration::from_secs(1);
/// A ping's reply is about 70 bytes. Nothing longer is parsed, which also bounds its nesting.
pub(super) const MAX_REPLY_BYTES: usize = 256;

/// Returns the socket's external address, and one node that replied.
pub async fn locate(
    socket: &UdpSocket,
    context: &DiscoveryContext,
) -> Option<(ExternalAddress, SocketAddrV4)> {
    let mut nodes = context.dht.session().nodes().await;
    let mut hosts = HashSet::new();
    nodes.retain(|node| hosts.insert(*node.ip()));

    let transaction = Bytes::<4>::random().0;
    let mut asked = HashSet::new();
    let mut reports = Vec::new();
    let mut dht_node = None;
    for batch in nodes.chunks(PINGS_AT_ONCE) {
        for &node in batch {
            asked.insert(node);
            send(socket, &ping(transaction), node, FULL_TTL).await;
        }
        let gather = async {
            let mut packet = [0; MAX_REPLY_BYTES];
            while !asked.is_empty()
                && majority_address(&reports)
                    .is_none_or(|(external, n)| external.randomising || n < 2)
            {
                if let Ok((length, SocketAddr::V4(from))) = socket.recv_from(&mut packet).await
                    && let Some(report) = read_reply(&packet[..length], transaction)
                    && asked.remove(&from)
                {
                    reports.push(report);
                    dht_node = Some(from);
                }
            }
        };
        timeout(REPLY_TIMEOUT, gather).await.ok();
        if majority_address(&reports).is_some_and(|(_, agreeing)| agreeing >= 2) {
            break;
        }
    }

    let (outside, _) = majority_address(&reports)?;
    let is_own = context.setup.scope.own_ips().contains(&(*outside.address.ip()).into());
    let router = match outside.randomising {
        true => NatKind::Randomising,
        false if is_own => NatKind::None,
        false => NatKind::FixedPort,
    };
    context
        .shared_conditions
        .update(|current| (current.dht_answers, current.router) = (Some(true), Some(router)));
    Some((outside, dht_node?))
}

/// The address that most reports agree on, and how many reports have its IP address.
fn majority_address(reports: &[SocketAddrV4]) -> Option<(ExternalAddress, usize)> {
    let votes = |one: &SocketAddrV4| {
        let same_host = reports.iter().filter(|other| other.ip() == one.ip());
        (same_host.clone().count(), same_host.filter(|other| *other == one).count())
    };
    let address = *reports.iter().max_by_key(|report| votes(report))?;
    let (same_host, same_port) = votes(&address);
    Some((ExternalAddress { address, randomising: same_host >= 2 && same_port < 2 }, same_host))
}

/// A DHT `ping` query. Its `ro` flag asks the node not to treat this socket as a node of the DHT.
pub fn ping(transaction: [u8; 4]) -> Vec<u8> {
    let id = Bytes::<20>::random().0;
    [b"d1:ad2:id20:", &id[..], b"e1:q4:ping2:roi1e1:t4:", &transaction, b"1:y1:qe"].concat()
}

/// The external address that a node reports in its reply to the ping with this `transaction`.
pub(super) fn read_reply(packet: &[u8], transaction: [u8; 4]) -> Option<SocketAddrV4> {
    let Reply { t, ip: [a, b, c, d, high, low] } = serde_bencode::from_bytes(packet).ok()?;
    let port = u16::from_be_bytes([high, low]);
    (t == transaction).then_some(SocketAddrV4::new(Ipv4Addr::new(a, b, c, d), port))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const REPLY: &[u8] =
        b"d2:ip6:\xc0\x00\x02\x01\x01\x021:rd2:id20:abcdefghij0123456789e1:t4:abcd1:y1:re";

    #[test]
    fn two_ports_show_a_randomising_router_and_one_liar_changes_nothing() {
        let judged = |reports: &[&str]| {
            let reports: Vec<_> = reports.iter().map(|text| text.parse().unwrap()).collect();
            majority_address(&reports)
                .map(|(external, _)| (external.address.ip().octets()[3], external.randomising))
        };
        assert_eq!(judged(&[]), None);
        assert_eq!(judged(&["192.0.2.1:5"]), Some((1, false)));
        assert_eq!(judged(&["192.0.2.1:5", "192.0.2.1:6"]), Some((1, true)));
        assert_eq!(judged(&["192.0.2.1:5", "192.0.2.1:5", "192.0.2.1:6"]), Some((1, false)));
        assert_eq!(judged(&["192.0.2.1:5", "192.0.2.1:5", "192.0.2.9:5"]), Some((1, false)));
    }

    #[test]
    fn only_the_reply_to_this_ping_counts() {
        assert_eq!(read_reply(REPLY, *b"abcd"), "192.0.2.1:258".parse().ok());
        assert_eq!(read_reply(REPLY, *b"abce"), None);
        assert_eq!(read_reply(b"d1:x99999999999999:", *b"abcd"), None);
        assert_eq!(read_reply(&[b"d1:x", &[b'l'; MAX_REPLY_BYTES][..]].concat(), *b"abcd"), None);
    }

    proptest! {
        #![proptest_config(drawbridge_test_support::seeded())]

        #[test]
        fn a_cut_reply_is_none_whatever_follows(at in 0..REPLY.len() - 16, tail in "[0-9:deil-]{0,40}") {
            prop_assert_eq!(read_reply(&[&REPLY[..at], tail.as_bytes()].concat(), *b"abcd"), None);
        }
    }
}
