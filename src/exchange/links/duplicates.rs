//! Notices when two nodes run with one key, as after a restore with the old computer still on.
//! Each then keeps taking the link from the other.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use drawbridge_model::wire::BootId;
use drawbridge_model::{PublicKey, Timestamp};

use crate::notices::Notice;
use crate::state::StateStore;
use crate::{Check, State};

/// How long a key counts as duplicated after it was last seen in use twice. Two nodes take the link
/// from each other within a minute, so after this long one of them has stopped.
const WARNING_TIME: Duration = Duration::from_secs(10 * 60);
const REMEMBERED_BOOTS: usize = 8;

#[derive(Default)]
pub(super) struct Duplicates {
    /// The boot ids with which each peer's node has linked, the latest first.
    boots: HashMap<PublicKey, VecDeque<BootId>>,
    /// When each key, which may be this computer's, was last known to be in use twice.
    last_seen: HashMap<PublicKey, Timestamp>,
}

impl Duplicates {
    /// Returns whether the peer should be told that its key is in use twice. A node that has restarted
    /// never comes back with an earlier boot id, so one that does is a second node.
    pub fn note_link(&mut self, store: &mut StateStore, peer: PublicKey, boot: BootId) -> bool {
        let boots = self.boots.entry(peer).or_default();
        let has_returned = boots.iter().skip(1).any(|&earlier| earlier == boot);
        boots.retain(|&earlier| earlier != boot);
        boots.push_front(boot);
        boots.truncate(REMEMBERED_BOOTS);
        if has_returned {
            self.warn(store, peer, peer);
        }
        self.is_duplicated(peer, store.now)
    }

    /// Shows a notice that two nodes use `key`. `witness` is the peer whose link revealed that.
    pub fn warn(&mut self, store: &mut StateStore, key: PublicKey, witness: PublicKey) {
        let (cause, fix) = describe(store, key);
        let text = if key == witness {
            format!("{cause} {fix}")
        } else {
            format!("{} reports: {cause} {fix}", store.checkpoint.name_of(witness))
        };
        if store.notices.iter().all(|notice| notice.text != text) {
            let notice = Notice::warning(witness, text, store.now);
            store.notices_mut().push(notice);
        }
        self.last_seen.insert(key, store.now);
        store.note_change();
    }

    pub fn checks(&self, state: &State) -> impl Iterator<Item = Check> {
        let keys = self.last_seen.keys().filter(|&&key| self.is_duplicated(key, state.now));
        keys.map(|&key| {
            let (cause, fix) = describe(state, key);
            Check::failed("identity", cause, fix)
        })
    }

    fn is_duplicated(&self, key: PublicKey, now: Timestamp) -> bool {
        self.last_seen.get(&key).is_some_and(|&at| now.is_within(WARNING_TIME, at))
    }
}

/// The problem, and its fix.
fn describe(state: &State, key: PublicKey) -> (String, &'static str) {
    if key == state.own_key {
        (
            "Another computer is online with this computer's key, so requests get lost.".to_owned(),
            "If you restored a backup or copied the data folder, stop Drawbridge on the other one for \
             good. If you did not, stop it here and run `drawbridge rotate-identity`.",
        )
    } else {
        let name = state.checkpoint.name_of(key);
        (
            format!("Two computers are online with the key of {name}, so requests get lost."),
            "Ask the person there to stop one of them. If they know of only one, unpair it.",
        )
    }
}
