//! What runs have printed. It is stored apart from their requests, and makes room sooner.

use std::time::Duration;

use drawbridge_model::limits::{MAX_TRANSCRIPTS, MAX_TRANSCRIPTS_BYTES};
use drawbridge_model::{RequestId, RunId, Transcript};
use drawbridge_store::Batch;

use super::errands::{Going, Role};
use crate::Exchange;

const TRANSCRIPTS: &str = "transcripts";
/// What a run prints is stored this often, and whenever it has run a command.
const STORE_EVERY: Duration = Duration::from_secs(10);

impl Exchange {
    pub fn record_printed(&mut self, run: RunId, transcript: Transcript) {
        let Some(Going { request, role: Role::Run(live), .. }) = self.errands.going.get_mut(&run)
        else {
            return;
        };
        let commands = |it: &Transcript| it.commands.as_ref().map(|commands| commands.listed.len());
        let is_due = !self.now.is_within(STORE_EVERY, live.stored)
            || live.printed == 0
            || commands(&transcript) != commands(&live.transcript);
        let to_store = is_due.then(|| (*request, transcript.clone()));
        (live.transcript, live.printed, self.changed) = (transcript, live.printed + 1, true);
        if let Some((request, transcript)) = to_store {
            live.stored = self.now;
            self.store_transcript(request, run, &transcript);
        }
    }

    /// Empty once it has made room for newer ones.
    pub(super) fn transcript(&self, id: RequestId, run: RunId) -> Transcript {
        match self.errands.going.get(&run) {
            Some(Going { request, role: Role::Run(live), .. }) if *request == id => {
                live.transcript.clone()
            }
            _ => self
                .vault
                .get(TRANSCRIPTS, &format!("{id}-{run}"))
                .ok()
                .flatten()
                .unwrap_or_default(),
        }
    }

    pub(super) fn store_transcript(&mut self, id: RequestId, run: RunId, transcript: &Transcript) {
        let mut batch = Batch::default();
        batch.put(TRANSCRIPTS, format!("{id}-{run}"), transcript);
        batch.keep_newest(TRANSCRIPTS, MAX_TRANSCRIPTS);
        batch.keep_bytes(TRANSCRIPTS, MAX_TRANSCRIPTS_BYTES);
        if let Err(error) = self.vault.commit(batch, self.now) {
            tracing::warn!("{error}");
        }
    }
}
