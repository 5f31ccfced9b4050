//! Polls for a record by asking the nodes nearest to its key directly. That takes one round trip
//! and a tenth of a lookup's packets, and never waits for a node that has gone.

use std::io;
use std::net::{SocketAddr, SocketAddrV4};
use std::sync::atomic::{AtomicU32, Ordering};

use drawbridge_model::Bytes;
use ed25519_dalek::{Signature, VerifyingKey};
use futures_util::future::join_all;
use mainline::MutableItem;
use serde::Deserialize;
use tokio::net::UdpSocket;
use tokio::time::{Instant, sleep_until};

use super::{CLIENT_LIFETIME, DhtSession, Priority};
use crate::discovery::punch::{FULL_TTL, send, socket};

/// Polls for the record under one key.
pub struct Poller<'a> {
    session: &'a DhtSession,
    key: VerifyingKey,
    socket: UdpSocket,
    transaction: [u8; 4],
    unanswered_polls: AtomicU32,
}

/// The nodes that a lookup found nearest to the key.
pub struct NearestNodes {
    nodes: Vec<SocketAddrV4>,
    found: Instant,
}

#[derive(Deserialize)]
struct Reply {
    #[serde(with = "serde_bytes")]
    t: [u8; 4],
    r: ReplyBody,
}

#[derive(Deserialize)]
struct ReplyBody {
    seq: Option<i64>,
    v: Option<serde_bytes::ByteBuf>,
    sig: Option<serde_bytes::ByteArray<64>>,
}

/// The polls take turns among this many nodes, so a few that store nothing only cause a delay.
const POLLED_NODES: usize = 8;
const NODES_PER_POLL: usize = 4;
const MAX_UNANSWERED_POLLS: u32 = 2;
pub const MAX_REPLY_BYTES: usize = 2048;
/// The most `d` and `l` bytes in a reply. The bencode parser recurses, and each level begins with
/// one of them. A real reply has about 20.
const MAX_NESTING: usize = 128;

impl<'a> Poller<'a> {
    pub fn new(session: &'a DhtSession, key: VerifyingKey) -> io::Result<Self> {
        let (socket, transaction) = (socket()?, Bytes::random().0);
        Ok(Self { session, key, socket, transaction, unanswered_polls: AtomicU32::new(0) })
    }

    /// Asks some of `nearest`, whose replies go to [`Self::receive`]. If those nodes are unknown,
    /// out of date or silent, this makes a lookup instead, whose records go to `found`.
    pub async fn poll(&self, nearest: &mut Option<NearestNodes>, found: impl Fn(i64, &[u8])) {
        let is_silent =
            self.unanswered_polls.fetch_add(1, Ordering::Relaxed) >= MAX_UNANSWERED_POLLS;
        nearest.take_if(|nearest| is_silent || nearest.found.elapsed() > CLIENT_LIFETIME);
        let Some(NearestNodes { nodes, .. }) = nearest else {
            let mut nodes =
                self.session.lookup_permit(Priority::Soon).await.get(self.key, found).await;
            nodes.truncate(POLLED_NODES);
            *nearest = (!nodes.is_empty()).then(|| NearestNodes { nodes, found: Instant::now() });
            return self.unanswered_polls.store(0, Ordering::Relaxed);
        };
        let count = NODES_PER_POLL.min(nodes.len());
        nodes.rotate_left(count);
        let ask = async |&node| {
            let time = self.session.pace().reserve_poll(node, Instant::now());
            sleep_until(time).await;
            send(&self.socket, &self.request(), node, FULL_TTL).await;
        };
        join_all(nodes[..count].iter().map(ask)).await;
    }

    /// Calls `found` with the sequence number and value of each record that a poll brings. Never
    /// returns.
    pub async fn receive(&self, found: impl Fn(i64, &[u8])) {
        let mut packet = vec![0; MAX_REPLY_BYTES];
        loop {
            if let Ok((length, SocketAddr::V4(_))) = self.socket.recv_from(&mut packet).await
                && let Some(record) = read_reply(&packet[..length], self.transaction, &self.key)
            {
                self.unanswered_polls.store(0, Ordering::Relaxed);
                record.inspect(|(sequence, value)| found(*sequence, value));
            }
        }
    }

    /// BEP 44's `get`. The `ro` flag asks the node not to treat this socket as a node of the DHT.
    fn request(&self) -> Vec<u8> {
        let target = MutableItem::target_from_key(self.key.as_bytes(), None);
        let id = Bytes::<20>::random().0;
        let arguments = [b"d1:ad2:id20:", &id[..], b"6:target20:", target.as_bytes()].concat();
        [&arguments, &b"e1:q3:get2:roi1e1:t4:"[..], &self.transaction, b"1:y1:qe"].concat()
    }
}

/// Parses a node's reply into a record's sequence number and value. `None` if the packet is not a
/// reply to `transaction`, and `Some(None)` if it has no record signed with `key`.
pub fn read_reply(
    packet: &[u8],
    transaction: [u8; 4],
    key: &VerifyingKey,
) -> Option<Option<(i64, Vec<u8>)>> {
    (packet.iter().filter(|byte| b"dl".contains(byte)).count() <= MAX_NESTING).then_some(())?;
    let Reply { t, r: ReplyBody { seq, v, sig } } = serde_bencode::from_bytes(packet).ok()?;
    let record = seq.zip(v).zip(sig).filter(|((sequence, value), signature)| {
        let signed = [format!("3:seqi{sequence}e1:v{}:", value.len()).as_bytes(), value].concat();
        key.verify_strict(&signed, &Signature::from_bytes(signature)).is_ok()
    });
    (t == transaction).then(|| record.map(|((sequence, value), _)| (sequence, value.into_vec())))
}

#[cfg(test)]
#[test]
fn a_node_cannot_forge_a_sequence_number_or_exhaust_the_stack() {
    let signer = ed25519_dalek::SigningKey::from_bytes(&[1; 32]);
    let (key, item) = (signer.verifying_key(), MutableItem::new(signer, b"hi", 5, None));
    let read = |sequence: &[u8], transaction| {
        let parts =
            [b"d1:rd3:seqi", sequence, b"e3:sig64:", item.signature(), b"1:v2:hie1:t4:abcde"];
        read_reply(&parts.concat(), transaction, &key)
    };
    assert_eq!(read(b"5", *b"abcd"), Some(Some((5, b"hi".to_vec()))));
    assert_eq!(read(b"6", *b"abcd"), Some(None));
    assert_eq!(read(b"5", *b"abce"), None);
    assert_eq!(read_reply(&[b"d1:x", &[b'l'; MAX_REPLY_BYTES][..]].concat(), *b"abcd", &key), None);
}
