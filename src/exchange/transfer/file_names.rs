//! The paths inside each folder that was sent or received, for History's search. A request keeps
//! only those that its card shows, since it is written again at each step.

use drawbridge_files::FilesOverview;
use drawbridge_model::RequestId;
use drawbridge_model::limits::MAX_FILE_NAMES_BYTES;
use drawbridge_store::Batch;
use drawbridge_store::search::folded;

use crate::Exchange;
use crate::request::Request;

const FILE_NAMES: &str = "file_names";

impl Exchange {
    pub(super) fn store_file_names(
        &mut self,
        id: RequestId,
        overview: &FilesOverview,
        paths: &str,
    ) {
        if overview.entry_count == overview.entries.len() {
            return;
        }
        let mut batch = Batch::default();
        batch.put(FILE_NAMES, id, &folded(paths));
        batch.keep_newest(FILE_NAMES, self.limits.history_items.count());
        batch.keep_bytes(FILE_NAMES, MAX_FILE_NAMES_BYTES);
        if let Err(error) = self.vault.commit(batch, self.now) {
            tracing::warn!("{error}");
        }
    }

    /// Folded for searching, one a line.
    pub(crate) fn file_names_in(&self, request: &Request) -> String {
        let Some(overview) = request.overview() else { return String::new() };
        let is_cut = overview.entry_count > overview.entries.len();
        let stored = is_cut.then(|| self.vault.get(FILE_NAMES, &request.id.to_string()).ok()?);
        let shown = || overview.entries.iter().map(|row| folded(&row.path) + "\n").collect();
        stored.flatten().unwrap_or_else(shown)
    }
}
