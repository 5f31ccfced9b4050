//! A secret that only two computers share. Everything that they use to find each other, on the DHT,
//! on a LAN or at a relay, is derived from it.

use zeroize::ZeroizeOnDrop;

use super::{Digest, Identity, InviteSecret, PublicKey};

/// Whom this computer wants to find or be found by, which decides what their shared secret is.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum RendezvousContext {
    /// A rendezvous with a computer whose key is known.
    Pair(PublicKey),
    /// A rendezvous with the computer that made this invite.
    Joining(PublicKey, InviteSecret),
    /// A rendezvous with whoever holds this invite.
    Inviting(InviteSecret),
}

/// The secrets of the two sides of a rendezvous. Both computers know both, and having two keeps
/// each from mistaking its own messages for the other's.
#[derive(Clone)]
pub struct RendezvousSides {
    pub ours: RendezvousSide,
    pub theirs: RendezvousSide,
}

/// The secret of one side of a rendezvous.
#[derive(Clone, ZeroizeOnDrop)]
pub struct RendezvousSide(Digest);

impl RendezvousContext {
    pub fn peer(&self) -> Option<PublicKey> {
        match *self {
            Self::Pair(key) | Self::Joining(key, _) => Some(key),
            Self::Inviting(_) => None,
        }
    }

    /// Derives the secrets of both sides. `None` if the other computer's key is not a valid one.
    pub fn sides(&self, identity: &Identity) -> Option<RendezvousSides> {
        let own = identity.public_key();
        Some(match self {
            Self::Pair(peer) => {
                let shared = identity.agree_with(peer)?;
                let side = |of: &PublicKey, to: &PublicKey| {
                    RendezvousSide(Digest::keyed(
                        &shared.0,
                        &[b"drawbridge pair", &of.0.0, &to.0.0],
                    ))
                };
                RendezvousSides { ours: side(&own, peer), theirs: side(peer, &own) }
            }
            Self::Joining(inviter, secret) => {
                let [theirs, ours] = invite_sides(inviter, secret);
                RendezvousSides { ours, theirs }
            }
            Self::Inviting(secret) => {
                let [ours, theirs] = invite_sides(&own, secret);
                RendezvousSides { ours, theirs }
            }
        })
    }
}

impl RendezvousSide {
    /// Derives a key for one purpose. No `purpose` may be a prefix of another.
    pub fn derive(&self, purpose: &str, context: &[u8]) -> Digest {
        Digest::keyed(&self.0.0, &[purpose.as_bytes(), context])
    }
}

fn invite_sides(inviter: &PublicKey, secret: &InviteSecret) -> [RendezvousSide; 2] {
    ["drawbridge inviter", "drawbridge invited"]
        .map(|side| RendezvousSide(secret.derive(side, &inviter.0.0)))
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;
    use crate::Bytes;

    #[test]
    fn only_the_two_sides_of_a_rendezvous_can_derive_its_secrets() {
        let [a, b, c] = [1, 2, 3].map(|n| Identity::from_seed(&Bytes([n; 32])));
        let secrets = |holder: &Identity, context: RendezvousContext| {
            let RendezvousSides { ours, theirs } = context.sides(holder).unwrap();
            [ours.derive("x", b""), theirs.derive("x", b"")]
        };
        let pair =
            |holder, other: &Identity| secrets(holder, RendezvousContext::Pair(other.public_key()));
        let invite = InviteSecret::random();
        let inviting = secrets(&a, RendezvousContext::Inviting(invite.clone()));
        let joining = |secret| secrets(&b, RendezvousContext::Joining(a.public_key(), secret));

        let mirrored = |[ours, theirs]: [Digest; 2]| [theirs, ours];
        assert_eq!(pair(&a, &b), mirrored(pair(&b, &a)));
        assert_eq!(inviting, mirrored(joining(invite)));
        let all =
            [pair(&a, &b), pair(&c, &a), pair(&c, &b), inviting, joining(InviteSecret::random())];
        assert_eq!(all.as_flattened().iter().collect::<HashSet<_>>().len(), 10);
    }

    #[test]
    fn a_key_of_low_order_gives_no_secret() {
        let mut neutral = [0; 32];
        neutral[0] = 1;
        let identity = Identity::from_seed(&Bytes([1; 32]));
        assert!(RendezvousContext::Pair(PublicKey(Bytes(neutral))).sides(&identity).is_none());
    }
}
