//! The guard's ledger of woken runs. Each entry is sealed in the vault, and never changed.

use std::time::Duration;

use drawbridge_gate as gate;
use drawbridge_guard::{Conversation, LedgerEntry, VerdictCounts};
use drawbridge_model::limits::{MAX_TIMELINES_BYTES, MAX_TRANSCRIPTS};
use drawbridge_model::{Auditor, Problem, RequestId, RunId, WakeAgent};
use drawbridge_store::Batch;

use super::Exchange;

const TIMELINES: &str = "timelines";
const ACTIONS: &str = "actions";
const TITLE_CHARS: usize = 160;
/// Making room reads the whole table's sizes.
const TRIM_EVERY: usize = 256;

/// What judging an action of a run takes from the vault.
pub struct RunContext {
    pub task: Option<String>,
    pub auditor: Option<Auditor>,
    pub gate: gate::GateSettings,
    pub agent: WakeAgent,
    pub patience: Duration,
    /// The run's timeline, were it to begin now.
    pub timeline: Conversation,
}

pub fn timeline_id(request: RequestId, run: RunId) -> String {
    format!("{request}-{run}")
}

impl Exchange {
    pub fn gate(&self) -> gate::GateSettings {
        self.checkpoint.gate().clone()
    }

    pub fn run_context(&self, (id, run): (RequestId, RunId)) -> Result<RunContext, Problem> {
        let request = self.requests.get(id).filter(|_| self.errands.is_going(run));
        let (request, waking) = request.zip(self.checkpoint.waking()).ok_or(Problem::RunOver)?;
        let task = request.what_was_asked().map(|text| text.as_str().to_owned());
        let timeline = Conversation {
            id: timeline_id(id, run),
            woken: true,
            client: drawbridge_clients::name_of(waking.agent.client),
            peer: Some(request.peer_name.clone()),
            request: Some(id),
            title: task.iter().flat_map(|task| task.trim().chars()).take(TITLE_CHARS).collect(),
            updated: self.now,
            tally: VerdictCounts::default(),
        };
        let (auditor, agent) = (self.checkpoint.auditor().cloned(), waking.agent.clone());
        Ok(RunContext {
            task,
            auditor,
            gate: self.gate(),
            agent,
            patience: self.limits.check_seconds.duration(),
            timeline,
        })
    }

    pub fn record_action(
        &mut self,
        begun: Conversation,
        entry: &LedgerEntry,
    ) -> Result<(), Problem> {
        let mut timeline = self.stored_timeline(&begun.id)?.unwrap_or(begun);
        let (place, mut batch) = (timeline.tally.all(), Batch::default());
        timeline.tally.count(entry.verdict);
        timeline.updated = self.now;
        batch.put(ACTIONS, format!("{}-{place}", timeline.id), entry);
        batch.put(TIMELINES, &timeline.id, &timeline);
        if place.is_multiple_of(TRIM_EVERY) {
            batch.keep_newest(TIMELINES, MAX_TRANSCRIPTS);
            batch.keep_bytes(ACTIONS, MAX_TIMELINES_BYTES);
        }
        self.vault.commit(batch, self.now)?;
        self.changed = true;
        Ok(())
    }

    pub fn timelines(&self) -> Result<Vec<Conversation>, Problem> {
        Ok(self.vault.newest(&[TIMELINES], 0, usize::MAX)?)
    }

    /// Newest first. The oldest may have made room.
    pub fn timeline(
        &self,
        id: &str,
        offset: usize,
        limit: usize,
    ) -> Result<Vec<LedgerEntry>, Problem> {
        let count = self.stored_timeline(id)?.map_or(0, |timeline| timeline.tally.all());
        let places = (0..count.saturating_sub(offset)).rev().take(limit);
        let entries = places.map(|place| self.vault.get(ACTIONS, &format!("{id}-{place}")));
        Ok(entries.map_while(Result::transpose).collect::<Result<_, _>>()?)
    }

    fn stored_timeline(&self, id: &str) -> Result<Option<Conversation>, Problem> {
        Ok(self.vault.get(TIMELINES, id)?)
    }
}
