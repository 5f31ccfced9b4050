//! Seals an envelope with the one-way Noise pattern N, and signs it inside the encryption.

use drawbridge_model::mail::EnvelopeId;
use drawbridge_model::{Bytes, Digest, Identity, PublicKey};
use snow::Builder;

const PATTERN: &str = "Noise_N_25519_ChaChaPoly_SHA256";
/// An ephemeral key, and the tag of an empty payload.
const HANDSHAKE_BYTES: usize = 32 + TAG_BYTES;
const TAG_BYTES: usize = 16;
const RECORD_BYTES: usize = u16::MAX as usize;

/// Signs and encrypts `body`. `None` if the recipient's key is not a valid one.
pub fn seal(
    sender: &Identity,
    recipient: PublicKey,
    id: EnvelopeId,
    body: &[u8],
) -> Option<Vec<u8>> {
    let prologue = prologue(sender.public_key(), recipient, id);
    let recipient = recipient.to_x25519()?;
    let builder = builder(&prologue)?.remote_public_key(&recipient).ok()?;
    let mut handshake = builder.build_initiator().ok()?;
    let mut sealed = vec![0; HANDSHAKE_BYTES];
    handshake.write_message(&[], &mut sealed).ok()?;
    let plain = [&sender.sign(&statement(handshake.get_handshake_hash(), body)).0, body].concat();
    let mut transport = handshake.into_transport_mode().ok()?;
    for part in plain.chunks(RECORD_BYTES - TAG_BYTES) {
        let start = sealed.len();
        sealed.resize(start + part.len() + TAG_BYTES, 0);
        transport.write_message(part, &mut sealed[start..]).ok()?;
    }
    Some(sealed)
}

/// Decrypts and verifies an envelope. `None` unless `sender` sealed exactly this for `recipient`
/// under this id.
pub fn open(
    recipient: &Identity,
    sender: PublicKey,
    id: EnvelopeId,
    sealed: &[u8],
) -> Option<Vec<u8>> {
    let prologue = prologue(sender, recipient.public_key(), id);
    let secret = recipient.x25519_secret();
    let builder = builder(&prologue)?.local_private_key(&*secret).ok()?;
    let mut handshake = builder.build_responder().ok()?;
    let (first, records) = sealed.split_at_checked(HANDSHAKE_BYTES)?;
    handshake.read_message(first, &mut []).ok()?;
    let handshake_hash = handshake.get_handshake_hash().to_vec();
    let mut transport = handshake.into_transport_mode().ok()?;
    let mut plain = vec![0; records.len()];
    let mut length = 0;
    for record in records.chunks(RECORD_BYTES) {
        length += transport.read_message(record, &mut plain[length..]).ok()?;
    }
    let (&signature, body) = plain[..length].split_first_chunk()?;
    sender.signed(&statement(&handshake_hash, body), &Bytes(signature)).then(|| body.to_vec())
}

fn builder(prologue: &[u8]) -> Option<Builder<'_>> {
    Builder::new(PATTERN.parse().ok()?).prologue(prologue).ok()
}

fn prologue(sender: PublicKey, recipient: PublicKey, id: EnvelopeId) -> Vec<u8> {
    [b"drawbridge mail".as_slice(), &sender.0.0, &recipient.0.0, &id.to_bytes()].concat()
}

fn statement(handshake_hash: &[u8], body: &[u8]) -> Vec<u8> {
    [b"drawbridge envelope", handshake_hash, &Digest::of(body).0].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_envelope_opens_only_whole_for_its_recipient_from_its_sender_and_under_its_id() {
        let [alice, bob, carol] = [1, 2, 3].map(|seed| Identity::from_seed(&Bytes([seed; 32])));
        let (from, to, id) = (alice.public_key(), bob.public_key(), EnvelopeId::Message(7));
        let body = b"billing ".repeat(10_000);
        let sealed = seal(&alice, to, id, &body).unwrap();
        assert_eq!(open(&bob, from, id, &sealed), Some(body));
        assert!(!sealed.windows(7).any(|window| window == b"billing"));

        assert_eq!(open(&carol, from, id, &sealed), None);
        assert_eq!(open(&alice, to, id, &sealed), None);
        assert_eq!(open(&bob, carol.public_key(), id, &sealed), None);
        assert_eq!(open(&bob, from, EnvelopeId::Message(8), &sealed), None);
        // Each record that is left still decrypts, so only the signature notices this.
        assert_eq!(open(&bob, from, id, &sealed[..HANDSHAKE_BYTES + RECORD_BYTES]), None);
        for position in [0, 40, HANDSHAKE_BYTES, sealed.len() - 1] {
            let mut altered = sealed.clone();
            altered[position] ^= 1;
            assert_eq!(open(&bob, from, id, &altered), None);
            assert_eq!(open(&bob, from, id, &sealed[..position]), None);
        }
    }
}
