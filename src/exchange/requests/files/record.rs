//! The form that a transfer has in the vault.

use drawbridge_checkpoint::{ClearanceRecord, StoredClearance, ToPeer};
use drawbridge_files::{FilesOverview, SavedFiles};
use drawbridge_model::wire::Message;
use drawbridge_store::FromVault;
use serde::{Deserialize, Serialize};

use super::{PartOf, Selection, Transfer};
use crate::requests::{BodyRecord, Kind};

#[derive(Serialize, Deserialize)]
pub(crate) struct TransferRecord {
    asked: Option<Message>,
    given: Option<Message>,
    overview: Option<FilesOverview>,
    selection: Option<Selection>,
    cleared: Option<ClearanceRecord<ToPeer>>,
    landed: Option<SavedFiles>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    awaits_touch: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    part_of: Option<PartOf>,
}

impl TransferRecord {
    /// `None` for a request that a rule refused before anything of it was kept.
    pub(super) fn of(transfer: &Transfer) -> Option<Self> {
        let is_empty =
            transfer.asked.is_none() && transfer.given.is_none() && transfer.selection.is_none();
        (!is_empty).then(|| Self {
            asked: transfer.asked.clone(),
            given: transfer.given.clone(),
            overview: transfer.overview.clone(),
            selection: transfer.selection.clone(),
            cleared: transfer.clearance.clone().map(StoredClearance::into_record),
            landed: transfer.saved.clone(),
            awaits_touch: transfer.awaits_touch,
            part_of: transfer.part_of,
        })
    }

    pub fn drop_file_list(&mut self) {
        self.given = None;
        self.overview = None;
    }
}

impl Transfer {
    pub(crate) fn load(kind: Kind, body: BodyRecord, proof: &FromVault) -> Self {
        let Some(record) = body.transfer else { return Self::new(kind) };
        Self {
            kind,
            asked: record.asked,
            given: record.given,
            answer: body.answer,
            overview: record.overview,
            selection: record.selection,
            clearance: record.cleared.map(|stored| StoredClearance::from_record(stored, proof)),
            awaits_touch: record.awaits_touch,
            part_of: record.part_of,
            saved: record.landed,
        }
    }
}
