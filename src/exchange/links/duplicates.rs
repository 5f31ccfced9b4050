//! Notices when two nodes run with one key, as after a restore with the old computer still on.
//! Each then keeps taking the link from the other.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use drawbridge_model::network::LinkSignal;
use drawbridge_model::wire::BootId;
use drawbridge_model::{PublicKey, Timestamp};

use super::PipeId;
use crate::{Check, Exchange};

/// Two nodes take turns within a minute, so after this long without a turn one of them has stopped.
const WARNING_TIME: Duration = Duration::from_secs(10 * 60);
const REMEMBERED_BOOTS: usize = 8;

#[derive(Default)]
pub struct Duplicates {
    /// The runs of each peer's node that have linked, the latest first.
    boots: HashMap<PublicKey, VecDeque<BootId>>,
    /// When each key, which may be this computer's, was last known to be in use twice.
    seen: HashMap<PublicKey, Timestamp>,
}

impl Exchange {
    /// A node that has restarted never comes back with an earlier id, so one that does is another.
    pub(super) fn look_for_duplicate(&mut self, pipe: PipeId, peer: PublicKey, boot: BootId) {
        let boots = self.links.duplicates.boots.entry(peer).or_default();
        let has_returned = boots.iter().skip(1).any(|&earlier| earlier == boot);
        boots.retain(|&earlier| earlier != boot);
        boots.push_front(boot);
        boots.truncate(REMEMBERED_BOOTS);
        if has_returned {
            self.warn_of_duplicate(peer, peer);
        }
        // Both of them are told, whichever has the link.
        if self.has_duplicate(peer) {
            self.links.signal(pipe, LinkSignal::DuplicateKey);
        }
    }

    pub(crate) fn warn_of_duplicate(&mut self, key: PublicKey, witness: PublicKey) {
        let (cause, fix) = self.describe_duplicate(key);
        let text = match key == witness {
            true => format!("{cause} {fix}"),
            false => format!("{} reports: {cause} {fix}", self.checkpoint.name_of(witness)),
        };
        if self.notices.iter().all(|notice| notice.text != text) {
            self.notify(witness, text, false);
        }
        self.links.duplicates.seen.insert(key, self.now);
        self.changed = true;
    }

    pub(crate) fn duplicate_checks(&self) -> impl Iterator<Item = Check> {
        let keys = self.links.duplicates.seen.keys().filter(|&&key| self.has_duplicate(key));
        keys.map(|&key| {
            let (cause, fix) = self.describe_duplicate(key);
            Check::failed("identity", cause, fix)
        })
    }

    fn has_duplicate(&self, key: PublicKey) -> bool {
        self.links.duplicates.seen.get(&key).is_some_and(|&at| self.now.is_within(WARNING_TIME, at))
    }

    fn describe_duplicate(&self, key: PublicKey) -> (String, &'static str) {
        match key == self.own_key {
            true => (
                "Another computer is online with this computer's key, so requests get lost.".into(),
                "If you restored a backup or copied the home folder, stop Drawbridge on the other \
                 one for good. If you did not, stop it here and run `drawbridge rotate-identity`.",
            ),
            false => (
                format!(
                    "Two computers are online with the key of {}, so requests get lost.",
                    self.checkpoint.name_of(key)
                ),
                "Ask the person there to stop one of them. If they know of only one, unpair it.",
            ),
        }
    }
}
