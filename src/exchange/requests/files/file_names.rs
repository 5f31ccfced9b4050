//! The paths inside each folder that was sent or received, for History's search. The request itself
//! keeps only those that its card shows, because it is written again at each stage.

use drawbridge_files::FilesOverview;
use drawbridge_model::RequestId;
use drawbridge_model::limits::MAX_FILE_NAMES_BYTES;
use drawbridge_store::search::folded;

use crate::{State, Transaction};

const FILE_NAMES: &str = "file_names";

pub(super) fn store(tx: &mut Transaction, id: RequestId, overview: &FilesOverview, paths: &str) {
    if is_incomplete(overview) {
        tx.records.put(FILE_NAMES, id, &folded(paths));
        tx.records.keep_newest(FILE_NAMES, tx.limits.history_items.count());
        tx.records.keep_bytes(FILE_NAMES, MAX_FILE_NAMES_BYTES);
    }
}

/// The transfer's paths, one on each line, with case and accents folded for searching.
pub(super) fn read(state: &State, id: RequestId, overview: &FilesOverview) -> String {
    let stored =
        is_incomplete(overview).then(|| state.vault.get(FILE_NAMES, &id.to_string()).ok()?);
    let on_card = || overview.entries.iter().map(|row| folded(&row.path) + "\n").collect();
    stored.flatten().unwrap_or_else(on_card)
}

/// Whether the overview lists only some of the entries.
fn is_incomplete(overview: &FilesOverview) -> bool {
    overview.entry_count > overview.entries.len()
}
