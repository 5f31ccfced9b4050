//! The output of runs. It is stored separately from their requests, and is deleted sooner.

use drawbridge_model::limits::{MAX_TRANSCRIPTS, MAX_TRANSCRIPTS_BYTES};
use drawbridge_model::{RequestId, RunId, Transcript};
use drawbridge_store::Batch;

use crate::State;
use crate::state::StateStore;

const TRANSCRIPTS: &str = "transcripts";

/// A run's stored transcript. Empty once it has been dropped to make room for newer ones.
pub(super) fn read(state: &State, request: RequestId, run: RunId) -> Transcript {
    state.vault.get(TRANSCRIPTS, &format!("{request}-{run}")).ok().flatten().unwrap_or_default()
}

pub(super) fn store(
    store: &mut StateStore,
    request: RequestId,
    run: RunId,
    transcript: &Transcript,
) {
    let mut batch = Batch::default();
    batch.put(TRANSCRIPTS, format!("{request}-{run}"), transcript);
    batch.keep_newest(TRANSCRIPTS, MAX_TRANSCRIPTS);
    batch.keep_bytes(TRANSCRIPTS, MAX_TRANSCRIPTS_BYTES);
    if let Err(error) = store.write_records(batch) {
        tracing::warn!("{error}");
    }
}
