use std::sync::{Arc, Mutex};

use drawbridge_model::{Bytes, Identity};
use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream, ReadHalf, WriteHalf, duplex, split};

use super::handshake::{KeyProof, Role, noise};
use super::*;

type End = (ReadHalf<DuplexStream>, WriteHalf<DuplexStream>);

/// What passes between two ends, and whether to damage it.
#[derive(Default)]
struct Tap {
    seen: Vec<u8>,
    /// Which byte of what passes next, and which of its bits.
    flip_next: Option<(usize, u8)>,
}

fn wire() -> (End, End, Arc<Mutex<Tap>>) {
    let ((near, left), (right, far)) = (duplex(1 << 20), duplex(1 << 20));
    let (left, right, tap) = (split(left), split(right), Arc::<Mutex<Tap>>::default());
    for (mut from, mut to) in [(left.0, right.1), (right.0, left.1)] {
        let tap = tap.clone();
        tokio::spawn(async move {
            let mut buffer = vec![0; 1 << 16];
            while let Ok(length @ 1..) = from.read(&mut buffer).await {
                {
                    let mut tap = tap.lock().unwrap();
                    tap.flip_next.take().inspect(|&(at, bit)| buffer[at] ^= bit);
                    tap.seen.extend(&buffer[..length]);
                }
                to.write_all(&buffer[..length]).await.ok();
            }
            to.shutdown().await.ok();
        });
    }
    (split(near), split(far), tap)
}

fn identity(seed: u8) -> Identity {
    Identity::from_seed(&Bytes([seed; 32]))
}

async fn linked() -> (Pipe, Pipe, Arc<Mutex<Tap>>) {
    let ((near, far, tap), alice, bob) = (wire(), identity(1), identity(2));
    let (dialer, listener) = tokio::try_join!(
        initiate(near.0, near.1, &alice, bob.public_key()),
        respond(far.0, far.1, &bob)
    )
    .unwrap();
    assert_eq!((listener.key, listener.handshake), (alice.public_key(), dialer.handshake));
    (dialer.pipe, listener.pipe, tap)
}

#[tokio::test]
async fn the_transport_sees_neither_text_nor_keys() {
    let (mut alice, mut bob, tap) = linked().await;
    // Lengths around one record's capacity.
    for length in [20, 65_515, 65_516, 65_517, 200_000] {
        let text = &"a private word ".repeat(14_000)[..length];
        alice.writer.send(&text).await.unwrap();
        assert_eq!(bob.reader.receive::<String>(length + 2).await.unwrap(), text);
    }
    let keys = [1, 2].map(|seed| identity(seed).public_key());
    let forms = keys.iter().flat_map(|key| [key.0.0.to_vec(), key.to_string().into_bytes()]);
    let seen = &tap.lock().unwrap().seen;
    for clear in forms.chain([b"private word".to_vec()]) {
        assert!(!seen.windows(clear.len()).any(|window| window == clear));
    }
}

#[tokio::test]
async fn an_end_a_cut_and_an_oversized_frame_are_told_apart() {
    let (alice, mut bob, _) = linked().await;
    alice.writer.end().await.unwrap();
    assert!(matches!(bob.reader.receive::<u8>(9).await, Err(PipeError::Ended)));

    let (alice, mut bob, _) = linked().await;
    drop(alice);
    assert!(matches!(bob.reader.receive::<u8>(9).await, Err(PipeError::Cut(_))));

    let (mut alice, mut bob, _) = linked().await;
    alice.writer.send(&"x".repeat(99_999)).await.unwrap();
    assert!(matches!(bob.reader.receive::<String>(100_000).await, Err(PipeError::Oversized(_))));
}

#[tokio::test]
async fn a_listener_without_the_expected_key_never_learns_who_dialed() {
    let (alice, bob, mallory) = (identity(1), identity(2), identity(3));
    let other_handshake = Bytes::random();
    let forgeries: [&dyn Fn(&_) -> KeyProof; 3] = [
        &|handshake| KeyProof::new(&mallory, Role::Listener, handshake),
        &|_| KeyProof::new(&bob, Role::Listener, &other_handshake),
        &|handshake| KeyProof::new(&bob, Role::Dialer, handshake),
    ];
    for forge in forgeries {
        let (near, far, _) = wire();
        let impostor = async {
            let posing = noise(Box::new(far.0), Box::new(far.1), Role::Listener, bob.public_key());
            let (mut pipe, handshake) = posing.await.unwrap();
            pipe.writer.send(&forge(&handshake)).await.unwrap();
            pipe.reader.receive::<KeyProof>(1000).await
        };
        let (dialed, learned) =
            tokio::join!(initiate(near.0, near.1, &alice, bob.public_key()), impostor);
        assert!(matches!(dialed, Err(PipeError::WrongKey)));
        assert!(learned.is_err());
    }
}

#[tokio::test]
async fn a_dialer_cannot_claim_a_key_that_it_does_not_hold() {
    let ((near, far, _), bob) = (wire(), identity(2));
    let impostor = async {
        let posing = noise(Box::new(near.0), Box::new(near.1), Role::Dialer, bob.public_key());
        let (mut pipe, handshake) = posing.await.unwrap();
        let own = KeyProof::new(&identity(3), Role::Dialer, &handshake);
        pipe.writer.send(&KeyProof { key: identity(1).public_key(), ..own }).await.unwrap();
        pipe
    };
    let (answered, _pipe) = tokio::join!(respond(far.0, far.1, &bob), impostor);
    assert!(matches!(answered, Err(PipeError::WrongKey)));
}

#[test]
fn only_unicast_addresses_within_the_scope_are_dialed() {
    for (address, on_loopback, on_network) in [
        ("127.0.0.1:9", true, true),
        ("[::ffff:192.0.2.1]:9", false, true),
        ("192.0.2.1:9", false, true),
        ("127.0.0.1:0", false, false),
        ("0.0.0.0:9", false, false),
        ("224.0.0.251:9", false, false),
        ("255.255.255.255:9", false, false),
        ("[fe80::1]:9", false, false),
    ] {
        let allowed = [NetworkScope::Loopback, NetworkScope::Network]
            .map(|s| s.may_dial(address.parse().unwrap()));
        assert_eq!(allowed, [on_loopback, on_network], "{address}");
    }
}

#[tokio::test]
async fn a_bit_flipped_anywhere_ends_the_pipe() {
    // The length, the marker, the text with its quotes, and the tag.
    for at in 0..2 + 1 + 7 + 16 {
        for bit in 0..8 {
            let (mut alice, mut bob, tap) = linked().await;
            tap.lock().unwrap().flip_next = Some((at, 1 << bit));
            alice.writer.send(&"hello").await.unwrap();
            alice.writer.end().await.unwrap();
            let received = bob.reader.receive::<String>(1 << 20).await;
            assert!(matches!(received, Err(PipeError::Noise(_) | PipeError::Cut(_))), "{at} {bit}");
        }
    }
}
