//! The largest file. Each computer tells the other its own, and the smaller one applies.

use drawbridge_files::FilesOverview;
use drawbridge_model::limits::{DEFAULT_LARGEST_FILE, LARGEST_FILE_RANGE};
use drawbridge_model::wire::{AckStatus, Message};
use drawbridge_model::{
    Digest, ManifestSummary, PublicKey, RequestId, Side, Size, SizeLimit, SkipReason,
};
use drawbridge_store::Row;
use serde::{Deserialize, Serialize};

use crate::Exchange;
use crate::request::{Ending, Request};

/// Both computers assume the default until they are told otherwise.
#[derive(Clone, Serialize, Deserialize)]
pub struct PeerLimit {
    key: PublicKey,
    theirs: u64,
    /// What was last queued for the peer as this computer's.
    told: u64,
}

#[derive(Serialize)]
pub struct LargestFile {
    pub applies: u64,
    pub mine: u64,
    pub theirs: u64,
}

impl Row for PeerLimit {
    type Key = Digest;
    const TABLE: &str = "peer_limits";

    fn key(&self) -> Digest {
        self.key.record_id()
    }
}

impl Exchange {
    pub(crate) fn largest_file_with(&self, peer: PublicKey) -> LargestFile {
        let (mine, theirs) = (self.own_largest_file(), self.peer_limit(peer).theirs);
        LargestFile { applies: mine.min(theirs), mine, theirs }
    }

    /// A receiver judges by its own limit alone, since the sender has applied its own.
    pub(super) fn limit_for(&self, request: &Request) -> SizeLimit {
        let LargestFile { mine, theirs, .. } = self.largest_file_with(request.peer);
        // No honest peer has so low a limit.
        let theirs_applies = (*LARGEST_FILE_RANGE.start()..mine).contains(&theirs);
        match request.sends_files() {
            true if theirs_applies => SizeLimit { bytes: theirs, whose: Side::Receiver },
            true => SizeLimit { bytes: mine, whose: Side::Sender },
            false => SizeLimit { bytes: mine, whose: Side::Receiver },
        }
    }

    /// Tells each peer that has not heard it, and ends what is now too large.
    pub(crate) fn apply_largest_file(&mut self) {
        let largest_file = self.own_largest_file();
        let known = self.checkpoint.peers().iter().map(|peer| self.peer_limit(peer.key));
        for limit in known.filter(|limit| limit.told != largest_file).collect::<Vec<_>>() {
            let peer = limit.key;
            self.peer_limits.insert(PeerLimit { told: largest_file, ..limit });
            self.outbox.remove_where(|item| {
                item.peer() == peer && matches!(item.message(), Message::Limit { .. })
            });
            self.send_notice(peer, Message::Limit { id: RequestId::random(), largest_file });
            for id in self.requests.keys_where(|request| request.peer == peer) {
                match self.requests.get(id).filter(|request| self.card_depends_on_limit(request)) {
                    Some(request) => self.prepare(id, request.selection().cloned()),
                    None => self.enforce_limit_on(id),
                }
            }
        }
    }

    pub(crate) fn receive_limit(&mut self, peer: PublicKey, theirs: u64) -> AckStatus {
        let before = self.peer_limit(peer);
        if theirs > before.theirs {
            let (name, mine) = (self.checkpoint.name_of(peer), self.own_largest_file());
            let effect = match mine < theirs {
                true => format!("Yours stays {}, and applies. Settings can raise it.", Size(mine)),
                false => format!("That now applies, since yours is {}.", Size(mine)),
            };
            self.notify(
                peer,
                format!("{name} raised its largest file to {}. {effect}", Size(theirs)),
                true,
            );
        }
        if theirs != before.theirs {
            self.peer_limits.insert(PeerLimit { theirs, ..before });
        }
        AckStatus::STORED
    }

    pub(super) fn enforce_limit_on(&mut self, id: RequestId) {
        let checked = self
            .requests
            .get(id)
            .and_then(|request| Some(self.limit_for(request).check(request.summary()?.largest)));
        if let Some(Err(fault)) = checked {
            self.end(id, Ending::Failed(fault));
        }
    }

    /// Whether the files that a card would send must be chosen again under a new limit.
    fn card_depends_on_limit(&self, request: &Request) -> bool {
        let is_over =
            |summary: ManifestSummary| self.limit_for(request).check(summary.largest).is_err();
        let left_one_out =
            |files: &FilesOverview| files.skipped_why.contains_key(&SkipReason::TooLarge);
        let is_card =
            request.sends_files() && !request.offered && self.checkpoint.card(request.id).is_some();
        is_card
            && (request.is_unsendable()
                || request.summary().is_some_and(is_over)
                || request.overview().is_some_and(left_one_out))
    }

    /// `settings.json` can only lower what the person set.
    fn own_largest_file(&self) -> u64 {
        self.checkpoint.largest_file().min(self.largest_file_cap.unwrap_or(u64::MAX))
    }

    fn peer_limit(&self, key: PublicKey) -> PeerLimit {
        let assumed = PeerLimit { key, theirs: DEFAULT_LARGEST_FILE, told: DEFAULT_LARGEST_FILE };
        self.peer_limits.get(key.record_id()).cloned().unwrap_or(assumed)
    }
}
