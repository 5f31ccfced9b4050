use std::fmt;

use ed25519_dalek::{Signer, SigningKey, VerifyingKey};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

use super::Bytes;

/// This computer's Ed25519 key pair. The secret half is wiped on drop.
pub struct Identity(SigningKey);

/// A computer's identity. Its name is only a local label.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[schemars(with = "String", inline)]
pub struct PublicKey(pub Bytes<32>);

pub type Signature = Bytes<64>;

impl Identity {
    pub fn from_seed(seed: &Bytes<32>) -> Self {
        Self(SigningKey::from_bytes(&seed.0))
    }

    pub fn public_key(&self) -> PublicKey {
        PublicKey(Bytes(self.0.verifying_key().to_bytes()))
    }

    pub fn sign(&self, message: &[u8]) -> Signature {
        Bytes(self.0.sign(message).to_bytes())
    }

    /// The X25519 secret key that belongs to [`PublicKey::to_x25519`].
    pub fn x25519_secret(&self) -> Zeroizing<[u8; 32]> {
        Zeroizing::new(self.0.to_scalar_bytes())
    }

    /// The secret that this key shares with `other`, or `None` if that key is not valid. It is
    /// X25519 on the two keys' Montgomery forms, as libsodium and age use Ed25519 keys.
    pub(super) fn agree_with(&self, other: &PublicKey) -> Option<Zeroizing<Bytes<32>>> {
        let other = VerifyingKey::from_bytes(&other.0.0).ok().filter(|key| !key.is_weak())?;
        let scalar = Zeroizing::new(self.0.to_scalar_bytes());
        Some(Zeroizing::new(Bytes(other.to_montgomery().mul_clamped(*scalar).to_bytes())))
    }
}

impl PublicKey {
    /// The key's Montgomery form, or `None` if it is not a valid key.
    pub fn to_x25519(&self) -> Option<[u8; 32]> {
        let key = VerifyingKey::from_bytes(&self.0.0).ok().filter(|key| !key.is_weak())?;
        Some(key.to_montgomery().to_bytes())
    }

    /// The id of a stored record about this key's computer. Record ids are not encrypted, so the
    /// key itself must not be used.
    pub fn record_id(&self) -> super::Digest {
        super::Digest::of(&self.0.0)
    }

    /// Whether `signature` is this key's signature of `message`.
    pub fn signed(&self, message: &[u8], signature: &Signature) -> bool {
        let signature = ed25519_dalek::Signature::from_bytes(&signature.0);
        VerifyingKey::from_bytes(&self.0.0)
            .is_ok_and(|key| key.verify_strict(message, &signature).is_ok())
    }

    /// Sixty digits in twelve groups, the same on both computers. Every group depends on both keys.
    pub fn safety_number(&self, other: &PublicKey) -> String {
        let (low, high) = (self.min(other), self.max(other));
        let input = [b"drawbridge safety number".as_slice(), &low.0.0, &high.0.0].concat();
        let hash = ring::digest::digest(&ring::digest::SHA512, &input);
        let groups = hash.as_ref().chunks_exact(5).map(|chunk| {
            let value = chunk.iter().fold(0, |value, &byte| value << 8 | u64::from(byte));
            format!("{:05}", value % 100_000)
        });
        groups.collect::<Vec<_>>().join(" ")
    }
}

impl fmt::Display for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_safety_number_is_sixty_digits_that_depend_on_both_keys() {
        let [a, b, c] = [1, 2, 3].map(|n| Identity::from_seed(&Bytes([n; 32])).public_key());
        let number = a.safety_number(&b);
        assert_eq!(number.split(' ').map(str::len).collect::<Vec<_>>(), [5; 12]);
        assert_eq!(number, b.safety_number(&a));
        assert_ne!(number, a.safety_number(&c));
        assert_ne!(number, c.safety_number(&b));
    }
}
