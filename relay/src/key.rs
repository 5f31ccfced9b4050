//! Secret keys and tickets, and the proof that a connection belongs to a key.

use std::fmt;

use drawbridge_relay_types::Key;
use ed25519_dalek::{Signature, SigningKey, VerifyingKey};
use ring::rand::{SecureRandom, SystemRandom};
use zeroize::Zeroizing;

/// A secret that lets its holder dial one listener.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Ticket(pub [u8; 32]);

/// Signs on behalf of this computer, so that the relay client never sees its secret key.
pub trait Signer: Send + Sync + 'static {
    fn key(&self) -> Key;
    /// `statement` always starts with `drawbridge relay`.
    fn sign(&self, statement: &[u8]) -> [u8; 64];
}

/// An Ed25519 key pair, wiped on drop.
pub struct Secret(SigningKey);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct TicketHash(pub [u8; 32]);

/// Proves that a connection belongs to `key`. The signature is valid for only one connection to one
/// relay.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Proof {
    pub key: Key,
    pub signature: [u8; 64],
}

/// A value that only the two ends of one TLS session know.
pub(crate) type ChannelBinding = [u8; 32];

pub(crate) fn random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    SystemRandom::new().fill(&mut bytes).expect("the operating system supplies random bytes");
    bytes
}

impl Ticket {
    pub(crate) fn hashed(&self) -> TicketHash {
        let hash = ring::digest::digest(&ring::digest::SHA256, &self.0);
        TicketHash(hash.as_ref().try_into().expect("SHA-256 yields 32 bytes"))
    }
}

impl Secret {
    pub fn random() -> Self {
        Self::from_seed(&Zeroizing::new(random()))
    }

    pub fn from_seed(seed: &[u8; 32]) -> Self {
        Self(SigningKey::from_bytes(seed))
    }

    pub(crate) fn seed(&self) -> &[u8; 32] {
        self.0.as_bytes()
    }
}

impl Signer for Secret {
    fn key(&self) -> Key {
        Key(self.0.verifying_key().to_bytes())
    }

    fn sign(&self, statement: &[u8]) -> [u8; 64] {
        ed25519_dalek::Signer::sign(&self.0, statement).to_bytes()
    }
}

impl Proof {
    pub fn new(signer: &dyn Signer, relay: Key, channel_binding: &ChannelBinding) -> Self {
        Self { key: signer.key(), signature: signer.sign(&statement(relay, channel_binding)) }
    }

    pub fn is_valid(&self, relay: Key, channel_binding: &ChannelBinding) -> bool {
        let signature = Signature::from_bytes(&self.signature);
        VerifyingKey::from_bytes(&self.key.0).is_ok_and(|key| {
            key.verify_strict(&statement(relay, channel_binding), &signature).is_ok()
        })
    }
}

/// The bytes that a [`Proof`] signs.
fn statement(relay: Key, channel_binding: &ChannelBinding) -> Vec<u8> {
    [b"drawbridge relay admission 1".as_slice(), &relay.0, channel_binding].concat()
}

impl fmt::Debug for Ticket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Ticket(..)")
    }
}
