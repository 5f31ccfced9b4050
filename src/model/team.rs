//! A team's roster: a list of signed entries that only ever grows. `docs/teams.md` gives the format.
//!
//! Merging adds the entries that are new, so an old roster changes nothing, and two admins who act at
//! the same time both take effect.

use std::collections::{BTreeMap, HashSet};
use std::net::SocketAddr;

use serde::{Deserialize, Serialize};

use super::limits::{MAX_ADDRESSES, MAX_ROSTER_ENTRIES, MAX_TEAM_MEMBERS};
use super::wire::RelayUse;
use super::{Bytes, Digest, Identity, Name, PublicKey, RelayAddress, Signature};

/// A team's id is derived from its roster's first entry, so nobody else can found a team with the
/// same id.
pub type TeamId = Bytes<16>;

/// A domain separator, which keeps an entry's signature from being valid for anything else.
const PURPOSE: &str = "drawbridge roster entry\n";
/// How far an entry's number may be ahead of the highest known one. Without a bound, an admin could
/// take the last number, and never be removed.
const MAX_NUMBER_STEP: u64 = 100;
/// The entries in one message to a relay. An entry takes under 700 bytes, and a message has room
/// for 32 KiB.
const ENTRIES_PER_PART: usize = 40;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Roster {
    pub id: TeamId,
    /// In the order in which this computer accepted them.
    entries: Vec<Entry>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Entry {
    /// One more than the highest number that its signer knew. Of two entries about one member, the
    /// higher counts.
    number: u64,
    by: PublicKey,
    change: RosterChange,
    label_sha256: Option<Digest>,
    /// The name of the team or of the added member. It is signed only through its hash, so that a
    /// relay can check a roster without its names.
    label: Option<Label>,
    signature: Signature,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum RosterChange {
    /// Founds the team. The entry's label is the team's name, and its signer is the first admin.
    Found,
    /// Adds a member. The entry's label is the member's name.
    Add {
        key: PublicKey,
    },
    /// Any member may sign its own removal.
    Remove {
        key: PublicKey,
    },
    MakeAdmin {
        key: PublicKey,
    },
    SetRelay {
        relay: Option<RelayAddress>,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Label {
    name: Name,
    salt: Bytes<16>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Member {
    /// The name that the member was given by the admin who added it.
    pub name: Name,
    pub is_admin: bool,
    pub added_by: PublicKey,
    /// The number of the entry that added the member, which differs if the member is removed and
    /// added again.
    pub since: u64,
}

/// Where the sender of a roster last saw a member. Nobody signs this: it only helps with dialing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct MemberLocation {
    pub key: PublicKey,
    pub addresses: Vec<SocketAddr>,
    #[serde(flatten)]
    pub relay_use: RelayUse,
}

/// The highest number of each kind of entry about one computer, or 0 if there is none.
#[derive(Clone, Copy, Default)]
struct Membership {
    added: u64,
    removed: u64,
    made_admin: u64,
}

#[derive(Default)]
struct Memberships {
    by_key: BTreeMap<PublicKey, Membership>,
    /// The highest number of any entry.
    highest: u64,
}

impl Roster {
    /// Founds a team, with `founder` as its only member and admin.
    pub fn found(founder: &Identity, team: Name, own_name: Name) -> Self {
        let label = Label { name: team, salt: Bytes::random() };
        let mut roster = Self::empty(team_id(founder.public_key(), label.digest()));
        roster.push_signed(founder, RosterChange::Found, Some(label));
        roster.sign(founder, RosterChange::Add { key: founder.public_key() }, Some(own_name));
        roster
    }

    /// A roster with no entries, into which any roster with this id can be merged.
    pub fn empty(id: TeamId) -> Self {
        Self { id, entries: Vec::new() }
    }

    /// Makes a change. Returns false, and changes nothing, if `signer` may not or there is no room.
    pub fn sign(&mut self, signer: &Identity, change: RosterChange, name: Option<Name>) -> bool {
        let mut signed = self.clone();
        signed.push_signed(signer, change, name.map(|name| Label { name, salt: Bytes::random() }));
        self.merge(&signed)
    }

    /// Adds the entries of `other` that are new, and whose signer may make that change according to
    /// this roster so far. Nothing that a removed admin signs is accepted, whatever number it has.
    /// Returns whether any were added.
    pub fn merge(&mut self, other: &Self) -> bool {
        let before = self.entries.len();
        let mut memberships = self.memberships();
        let mut known: HashSet<_> = self.entries.iter().map(|entry| entry.signature).collect();
        for entry in other.entries.iter().filter(|_| other.id == self.id) {
            if !known.contains(&entry.signature)
                && self.permits(&memberships, entry)
                && entry.by.signed(&entry.signed_bytes(self.id), &entry.signature)
            {
                known.insert(entry.signature);
                memberships.apply(entry);
                self.entries.push(entry.clone());
            }
        }
        self.entries.len() > before
    }

    /// The team's name. `None` until a roster has been merged into an empty one.
    pub fn name(&self) -> Option<&Name> {
        Some(&self.entries.first()?.label.as_ref()?.name)
    }

    pub fn members(&self) -> BTreeMap<PublicKey, Member> {
        let memberships = self.memberships();
        let members = self.entries.iter().filter_map(|entry| {
            let RosterChange::Add { key } = entry.change else { return None };
            let membership = memberships.get(key);
            let name = entry
                .label
                .as_ref()
                .map_or_else(|| Name::unconfirmed(&key), |label| label.name.clone());
            let member = Member {
                name,
                is_admin: membership.is_admin(),
                added_by: entry.by,
                since: entry.number,
            };
            (membership.is_member() && membership.added == entry.number).then_some((key, member))
        });
        members.collect()
    }

    pub fn relay(&self) -> Option<&RelayAddress> {
        let relays = self.entries.iter().filter_map(|entry| match &entry.change {
            RosterChange::SetRelay { relay } => Some(((entry.number, entry.signature), relay)),
            _ => None,
        });
        relays.max_by_key(|(order, _)| *order)?.1.as_ref()
    }

    /// A hash that is the same for two rosters with the same entries, in whatever order.
    pub fn digest(&self) -> Digest {
        let mut signatures: Vec<_> = self.entries.iter().map(|entry| entry.signature.0).collect();
        signatures.sort_unstable();
        Digest::of(signatures.as_flattened())
    }

    /// Returns the roster without its names, in parts that each fit one message to a relay. Merging
    /// them in order gives the same members.
    pub fn parts_for_relay(&self) -> impl Iterator<Item = Self> {
        self.entries.chunks(ENTRIES_PER_PART).map(|part| {
            let entries = part.iter().map(|entry| Entry { label: None, ..entry.clone() });
            Self { id: self.id, entries: entries.collect() }
        })
    }

    /// Checks a roster from a peer, which must have every name that was signed, and no other.
    pub fn is_within_limits(&self, locations: &[MemberLocation]) -> bool {
        self.entries.len() <= MAX_ROSTER_ENTRIES + MAX_TEAM_MEMBERS
            && self
                .entries
                .iter()
                .all(|entry| entry.label.as_ref().map(Label::digest) == entry.label_sha256)
            && locations.len() <= MAX_TEAM_MEMBERS
            && locations.iter().all(|location| location.addresses.len() <= MAX_ADDRESSES)
    }

    fn permits(&self, memberships: &Memberships, entry: &Entry) -> bool {
        let signer = memberships.get(entry.by);
        let has_room = self.entries.len() < MAX_ROSTER_ENTRIES;
        let is_permitted = match entry.change {
            RosterChange::Found => {
                let id = entry.label_sha256.map(|label| team_id(entry.by, label));
                self.entries.is_empty() && id == Some(self.id)
            }
            RosterChange::Add { .. } => {
                signer.is_admin() && has_room && memberships.count() < MAX_TEAM_MEMBERS
            }
            // A full roster must still let every member be removed.
            RosterChange::Remove { key } => {
                let removed = memberships.get(key);
                (signer.is_admin() || (key == entry.by && signer.is_member()))
                    && (has_room || (removed.is_member() && entry.number >= removed.added))
            }
            RosterChange::MakeAdmin { .. } | RosterChange::SetRelay { .. } => {
                signer.is_admin() && has_room
            }
        };
        is_permitted && (1..=memberships.highest + MAX_NUMBER_STEP).contains(&entry.number)
    }

    fn memberships(&self) -> Memberships {
        let mut memberships = Memberships::default();
        self.entries.iter().for_each(|entry| memberships.apply(entry));
        memberships
    }

    fn push_signed(&mut self, signer: &Identity, change: RosterChange, label: Option<Label>) {
        let mut entry = Entry {
            number: self.memberships().highest + 1,
            by: signer.public_key(),
            change,
            label_sha256: label.as_ref().map(Label::digest),
            label,
            signature: Bytes([0; 64]),
        };
        entry.signature = signer.sign(&entry.signed_bytes(self.id));
        self.entries.push(entry);
    }
}

impl Entry {
    fn signed_bytes(&self, team: TeamId) -> Vec<u8> {
        let signed = (team, self.number, &self.change, self.label_sha256);
        [PURPOSE.as_bytes(), &serde_json::to_vec(&signed).expect("an entry serialises")].concat()
    }
}

impl Label {
    fn digest(&self) -> Digest {
        Digest::of(&[&self.salt.0[..], self.name.as_str().as_bytes()].concat())
    }
}

impl Membership {
    /// If an addition and a removal have the same number, the removal wins.
    fn is_member(self) -> bool {
        self.added > self.removed
    }

    fn is_admin(self) -> bool {
        self.is_member() && self.made_admin > self.removed
    }
}

impl Memberships {
    fn get(&self, key: PublicKey) -> Membership {
        self.by_key.get(&key).copied().unwrap_or_default()
    }

    fn count(&self) -> usize {
        self.by_key.values().filter(|membership| membership.is_member()).count()
    }

    fn apply(&mut self, entry: &Entry) {
        let raise = |highest: &mut u64| *highest = entry.number.max(*highest);
        raise(&mut self.highest);
        match entry.change {
            RosterChange::Found => {
                self.by_key.insert(
                    entry.by,
                    Membership { added: entry.number, removed: 0, made_admin: entry.number },
                );
            }
            RosterChange::Add { key } => raise(&mut self.by_key.entry(key).or_default().added),
            RosterChange::Remove { key } => raise(&mut self.by_key.entry(key).or_default().removed),
            RosterChange::MakeAdmin { key } => {
                raise(&mut self.by_key.entry(key).or_default().made_admin)
            }
            RosterChange::SetRelay { .. } => {}
        }
    }
}

fn team_id(founder: PublicKey, label: Digest) -> TeamId {
    let hash = Digest::of(&[founder.0.0, label.0].concat());
    Bytes(*hash.0.first_chunk().expect("a hash is longer than an id"))
}

#[cfg(test)]
mod tests {
    use super::RosterChange::*;
    use super::*;

    fn name(name: &str) -> Name {
        name.parse().unwrap()
    }

    fn add(roster: &mut Roster, by: &Identity, who: &Identity, called: &str) -> bool {
        roster.sign(by, Add { key: who.public_key() }, Some(name(called)))
    }

    fn names(roster: &Roster) -> Vec<String> {
        let mut names: Vec<_> =
            roster.members().into_values().map(|member| member.name.to_string()).collect();
        names.sort();
        names
    }

    /// Ann and Ben are admins, and Cy is a member. Dee is none.
    fn team() -> (Roster, [Identity; 4]) {
        let all = [1, 2, 3, 4].map(|seed| Identity::from_seed(&Bytes([seed; 32])));
        let [ann, ben, cy, _] = &all;
        let mut roster = Roster::found(ann, name("core"), name("ann"));
        assert!(
            add(&mut roster, ann, ben, "ben")
                && roster.sign(ann, MakeAdmin { key: ben.public_key() }, None)
        );
        assert!(add(&mut roster, ben, cy, "cy"));
        (roster, all)
    }

    #[test]
    fn two_admins_who_act_at_once_agree_and_an_old_roster_undoes_nothing() {
        let (old, [ann, ben, cy, dee]) = team();
        let (mut anns, mut bens) = (old.clone(), old.clone());
        anns.sign(&ann, Remove { key: cy.public_key() }, None);
        add(&mut bens, &ben, &dee, "dee");
        assert!(anns.merge(&bens) && bens.merge(&anns) && !anns.merge(&old));
        assert_eq!((names(&anns), anns.digest()), (names(&bens), bens.digest()));
        assert_eq!(names(&anns), ["ann", "ben", "dee"]);

        let mut relay = Roster::empty(old.id);
        anns.parts_for_relay().for_each(|part| _ = relay.merge(&part));
        assert!(relay.members().keys().eq(anns.members().keys()));
        assert!(!serde_json::to_string(&relay).unwrap().contains("\"name\""));
    }

    #[test]
    fn only_a_present_admin_changes_the_roster_but_anyone_may_leave() {
        let (mut roster, [ann, ben, cy, dee]) = team();
        let mut forked = roster.clone();
        assert!(
            !add(&mut roster, &cy, &dee, "dee")
                && !roster.sign(&cy, Remove { key: ann.public_key() }, None)
        );
        assert!(
            !roster.sign(&cy, MakeAdmin { key: cy.public_key() }, None)
                && !roster.sign(&dee, Found, Some(name("mine")))
        );
        roster.sign(&ann, Remove { key: ben.public_key() }, None);
        assert!(
            forked.sign(&ben, Remove { key: ann.public_key() }, None) && !roster.merge(&forked)
        );

        assert!(
            add(&mut roster, &ann, &ben, "ben") && !roster.members()[&ben.public_key()].is_admin
        );
        assert!(roster.sign(&cy, Remove { key: cy.public_key() }, None));
        assert_eq!(names(&roster), ["ann", "ben"]);
    }

    #[test]
    fn no_part_of_an_entry_can_be_changed_or_moved_to_another_team() {
        let (roster, [ann, _, _, dee]) = team();
        let mut newer = roster.clone();
        add(&mut newer, &ann, &dee, "dee");
        let changes: [fn(&mut Entry); 4] = [
            |entry| entry.number += 1,
            |entry| entry.change = Add { key: PublicKey(Bytes([9; 32])) },
            |entry| entry.label.iter_mut().for_each(|label| label.name = name("eve")),
            |entry| entry.label_sha256 = entry.label.take().and(None),
        ];
        for change in changes {
            let mut forged = newer.clone();
            change(forged.entries.last_mut().unwrap());
            assert!(!forged.is_within_limits(&[]) || !roster.clone().merge(&forged));
        }
        let mut other = Roster::found(&ann, name("core"), name("ann"));
        assert!(!other.merge(&Roster { id: other.id, ..newer }));

        let mut stolen = Roster::empty(roster.id);
        stolen.push_signed(&dee, Found, roster.entries[0].label.clone());
        assert!(!Roster::empty(roster.id).merge(&stolen));
    }

    #[test]
    fn an_admin_cannot_take_a_number_that_no_removal_could_follow() {
        let (mut roster, [_, ben, ..]) = team();
        let mut entry =
            Entry { number: u64::MAX, by: ben.public_key(), ..roster.entries[2].clone() };
        entry.signature = ben.sign(&entry.signed_bytes(roster.id));
        assert!(!roster.merge(&Roster { id: roster.id, entries: vec![entry] }));
    }
}
