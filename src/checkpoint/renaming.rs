//! Changing the name under which this computer knows a peer. The peer is not told.

use drawbridge_model::{Name, Problem, PublicKey, Timestamp};
use drawbridge_store::AuditEvent;

use crate::{Approved, Checkpoint, Peer};

impl Peer {
    pub fn was_renamed(&self) -> bool {
        self.renamed_at.is_some()
    }

    /// When the peer got its current name. Anything older that is stored under that name may have
    /// come from another computer.
    pub fn named_at(&self) -> Timestamp {
        self.renamed_at.unwrap_or(self.paired_at)
    }
}

impl Checkpoint {
    pub(super) fn rename_peer(
        &mut self,
        key: PublicKey,
        name: Name,
        now: Timestamp,
    ) -> Result<Approved, Problem> {
        let peer = self.peer_mut(key).ok_or(Problem::NotPaired)?;
        let former = std::mem::replace(&mut peer.name, name.clone());
        if former != name {
            peer.renamed_at = Some(now);
        }
        let event = AuditEvent::new("peer_renamed").peer(&name).detail(&former);
        self.record_change(event, format!("Renamed {former} to {name}"), now);
        Ok(Approved::Renamed { key, former })
    }
}
