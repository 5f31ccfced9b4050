//! The copies of peers' brains that this computer keeps. Their text is screened when a search finds it.

use drawbridge_model::limits::{
    COPY_KEPT, MAX_BRAIN_BYTES, MAX_COPIES_BYTES, MAX_DECISIONS, MAX_SEARCH_RESULTS,
};
use drawbridge_model::wire::{AckStatus, BrainPage};
use drawbridge_model::{
    DecisionId, Digest, PublicKey, RecordedDecision, RequestId, Text, Timestamp,
};
use drawbridge_store::search::{IndexedRow, IndexedTable};
use drawbridge_store::{Batch, Durable, Row, Table, Vault, VaultError};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub(crate) struct Copies {
    headers: Table<CopyHeader>,
    decisions: IndexedTable<CopiedDecision>,
}

#[derive(Clone, Serialize, Deserialize)]
struct CopyHeader {
    peer: PublicKey,
    copy: RequestId,
    /// When the peer last said that the copy is up to date. Until it has, the copy is not searched.
    confirmed: Option<Timestamp>,
}

#[derive(Clone, Serialize, Deserialize)]
struct CopiedDecision {
    key: Digest,
    peer: PublicKey,
    recorded: RecordedDecision,
}

#[derive(Serialize, JsonSchema)]
pub struct CopyStatus {
    pub decisions: usize,
    pub confirmed: Timestamp,
}

impl Row for CopyHeader {
    type Key = Digest;
    const TABLE: &str = "copies";

    fn key(&self) -> Digest {
        self.peer.record_id()
    }
}

impl Row for CopiedDecision {
    type Key = Digest;
    const TABLE: &str = "copied_decisions";

    fn key(&self) -> Digest {
        self.key
    }
}

impl IndexedRow for CopiedDecision {
    fn owner(&self) -> Option<PublicKey> {
        Some(self.peer)
    }

    fn recorded(&self) -> &RecordedDecision {
        &self.recorded
    }
}

impl Copies {
    pub fn load(vault: &Vault) -> Result<Self, VaultError> {
        Ok(Self { headers: Table::load(vault)?, decisions: IndexedTable::load(vault)? })
    }

    pub fn status(&self, peer: PublicKey) -> Option<CopyStatus> {
        let confirmed = self.headers.get(peer.record_id())?.confirmed?;
        Some(CopyStatus { decisions: self.decisions.usage(Some(peer)).count, confirmed })
    }

    pub fn search(&self, peer: PublicKey, query: &Text) -> Vec<RecordedDecision> {
        let found = self.decisions.search(Some(peer), query.as_str());
        found.take(MAX_SEARCH_RESULTS).map(|copied| copied.recorded.clone()).collect()
    }

    /// Deletes this computer's copy of the peer's brain.
    pub fn withdraw(&mut self, peer: PublicKey) {
        if self.headers.remove(peer.record_id()).is_some() {
            self.decisions.remove_all_of(peer);
        }
    }

    pub fn expire(&mut self, now: Timestamp) {
        let is_stale =
            |header: &&CopyHeader| header.confirmed.is_some_and(|at| now.since(at) >= COPY_KEPT);
        for peer in
            self.headers.iter().filter(is_stale).map(|header| header.peer).collect::<Vec<_>>()
        {
            self.withdraw(peer);
        }
    }

    /// Applies one page of changes to the copy of the peer's brain. A repeated page changes
    /// nothing.
    pub fn take_page(&mut self, peer: PublicKey, page: BrainPage, now: Timestamp) -> AckStatus {
        let header = self
            .headers
            .get(peer.record_id())
            .filter(|header| header.copy == page.id && !page.first);
        let is_known = header.is_some();
        let confirmed = header.and_then(|header| header.confirmed);
        if !is_known {
            self.withdraw(peer);
            if !page.first {
                return AckStatus::Refused;
            }
        }
        if !self.has_room_for(peer, &page) {
            self.withdraw(peer);
            return AckStatus::Unsupported;
        }
        for id in page.removed {
            self.decisions.remove(key_of(peer, id));
        }
        for recorded in page.decisions {
            self.decisions.insert(CopiedDecision {
                key: key_of(peer, recorded.id),
                peer,
                recorded,
            });
        }
        let confirmed = page.complete.then_some(now).or(confirmed);
        self.headers.insert(CopyHeader { peer, copy: page.id, confirmed });
        AckStatus::STORED
    }

    /// Whether the page can be stored within the size limits. A copy may exceed a limit by one
    /// page, because that page may only replace what is there.
    fn has_room_for(&self, peer: PublicKey, page: &BrainPage) -> bool {
        let used = self.decisions.usage(Some(peer));
        let replaced = if page.first { used.bytes } else { 0 };
        page.decisions.is_empty()
            || (self.decisions.total_bytes() - replaced <= MAX_COPIES_BYTES
                && (page.first || (used.count <= MAX_DECISIONS && used.bytes <= MAX_BRAIN_BYTES)))
    }
}

impl Durable for Copies {
    fn stage(&self, batch: &mut Batch) {
        self.headers.stage(batch);
        self.decisions.stage(batch);
    }

    fn finish_commit(&mut self, committed: bool) {
        self.headers.finish_commit(committed);
        self.decisions.finish_commit(committed);
    }
}

/// The row key of a copied decision. It includes the peer, because a peer chooses its decisions'
/// ids and could otherwise overwrite another peer's copy.
fn key_of(peer: PublicKey, id: DecisionId) -> Digest {
    Digest::keyed(&peer.0.0, &[&id.0])
}
