//! Which keys two computers use on the DHT. A pair's keys change daily, so that the nodes that
//! store its records cannot keep following it.

use std::time::Duration;

use drawbridge_model::{PublicKey, RendezvousContext, RendezvousSide, RendezvousSides, Timestamp};
use ed25519_dalek::SigningKey;
use zeroize::Zeroizing;

/// Whether the DHT keys of a rendezvous change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rotation {
    /// An invite expires, so its keys need not change.
    Never,
    /// The peer has not said that its keys change.
    Unconfirmed,
    Daily,
}

/// The time for which a key is used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeyPeriod {
    Always,
    Day(u64),
}

/// The keys to publish under and to look for, until `valid_for` has passed.
pub struct KeySchedule {
    pub current: KeyPeriod,
    /// The keys that the other side uses if it has learned that this side's keys change, as when
    /// only this side was restored from a backup. That side would never look for `current`.
    pub also_polled: Option<KeyPeriod>,
    /// The keys that the other side may use if its clock is wrong.
    pub alternatives: Vec<KeyPeriod>,
    pub valid_for: Duration,
}

const DAY_MILLIS: u64 = 24 * 60 * 60 * 1000;

impl Rotation {
    pub fn of(rendezvous: &RendezvousContext, rotating_peers: &[PublicKey]) -> Self {
        match rendezvous {
            RendezvousContext::Pair(peer) if rotating_peers.contains(peer) => Self::Daily,
            RendezvousContext::Pair(_) => Self::Unconfirmed,
            RendezvousContext::Joining(..) | RendezvousContext::Inviting(_) => Self::Never,
        }
    }

    pub fn schedule(self, sides: &RendezvousSides, now: Timestamp) -> KeySchedule {
        // Each pair's day begins at a time of its own, which spreads the lookups.
        let [ours, theirs] = [&sides.ours, &sides.theirs].map(|side| {
            u64::from_be_bytes(*side.derive("day offset", &[]).0.first_chunk().expect("32 bytes"))
        });
        let time = now.millis() + (ours ^ theirs) % DAY_MILLIS;
        let day = time / DAY_MILLIS;
        let [today, yesterday, tomorrow] =
            [day, day.saturating_sub(1), day + 1].map(KeyPeriod::Day);
        let (current, also_polled, alternatives) = match self {
            Self::Never => (KeyPeriod::Always, None, vec![]),
            Self::Unconfirmed => (KeyPeriod::Always, Some(today), vec![yesterday, tomorrow]),
            Self::Daily => (today, None, vec![yesterday, tomorrow]),
        };
        let valid_for = Duration::from_millis(DAY_MILLIS - time % DAY_MILLIS);
        KeySchedule { current, also_polled, alternatives, valid_for }
    }
}

impl KeyPeriod {
    /// The key under which `author` publishes. It says nothing about an identity.
    pub fn signer(self, author: &RendezvousSide) -> SigningKey {
        let context: &[u8] = match self {
            Self::Always => &[],
            Self::Day(day) => &day.to_be_bytes(),
        };
        SigningKey::from_bytes(&Zeroizing::new(author.derive("record signature", context)).0)
    }
}

#[cfg(test)]
mod tests {
    use drawbridge_model::{Bytes, Identity};

    use super::*;

    fn sides(own: u8, other: u8) -> RendezvousSides {
        let [own, other] = [own, other].map(|seed| Identity::from_seed(&Bytes([seed; 32])));
        RendezvousContext::Pair(other.public_key()).sides(&own).unwrap()
    }

    fn at_hour(hour: u64) -> Timestamp {
        Timestamp::of(std::time::UNIX_EPOCH + Duration::from_secs(1_800_000_000 + hour * 3600))
    }

    #[test]
    fn both_sides_change_their_keys_together_and_other_pairs_at_other_times() {
        let (alice, bob, now) = (sides(1, 2), sides(2, 1), at_hour(0));
        let first = Rotation::Daily.schedule(&alice, now);
        let last_moment = first.valid_for - Duration::from_millis(1);
        let keys = [Duration::ZERO, last_moment, first.valid_for].map(|later| {
            let [hers, his] =
                [&alice, &bob].map(|sides| Rotation::Daily.schedule(sides, now + later));
            assert_eq!(hers.current.signer(&alice.ours), his.current.signer(&bob.theirs));
            hers.current.signer(&alice.ours)
        });
        assert!(keys[0] == keys[1] && keys[1] != keys[2]);
        assert_ne!(Rotation::Daily.schedule(&sides(1, 3), now).valid_for, first.valid_for);
        assert!(first.also_polled.is_none() && !first.alternatives.contains(&KeyPeriod::Always));
        assert_eq!(Rotation::Unconfirmed.schedule(&bob, now).also_polled, Some(first.current));
    }

    #[test]
    fn one_side_looks_where_the_other_is_while_their_clocks_differ_by_up_to_a_day() {
        let (alice, bob) = (sides(1, 2), sides(2, 1));
        for rotation in [Rotation::Daily, Rotation::Unconfirmed] {
            for (her_hour, his_hour) in
                (24..48).flat_map(|hour| [(hour, hour - 24), (hour, hour + 24)])
            {
                let his = Rotation::Daily.schedule(&bob, at_hour(his_hour)).current;
                assert!(rotation.schedule(&alice, at_hour(her_hour)).alternatives.contains(&his));
            }
        }
    }
}
