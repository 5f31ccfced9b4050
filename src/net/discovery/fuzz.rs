use drawbridge_model::{Bytes, Identity, InviteSecret, RendezvousContext};

use super::dht::poll;
use super::outside::read_reply;
use super::record::Record;
use super::rotation::KeyPeriod;

drawbridge_test_support::fuzz_targets!(records);

/// Reads the input as a DHT node's reply, as a stored value, and as the plaintext of the other
/// side's record.
fn records(input: &[u8]) {
    read_reply(&input[..input.len().min(super::outside::MAX_REPLY_BYTES)], *b"abcd");
    let rendezvous = RendezvousContext::Inviting(InviteSecret::random());
    let author = rendezvous.sides(&Identity::from_seed(&Bytes([1; 32]))).unwrap().ours;
    let key = KeyPeriod::Always.signer(&author).verifying_key();
    let reply = poll::read_reply(&input[..input.len().min(poll::MAX_REPLY_BYTES)], *b"abcd", &key);
    assert_eq!(reply.flatten(), None);
    assert_eq!(Record::open(input, &author), None);
    if let Some(record) = Record::parse(input) {
        assert_eq!(Record::open(&record.seal(&author), &author), Some(record));
    }
}
