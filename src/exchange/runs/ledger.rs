//! The guard's ledger for woken runs. Each entry is encrypted in the vault, and never changed.

use std::time::Duration;

use drawbridge_guard::{Conversation, LedgerEntry, VerdictCounts};
use drawbridge_model::gate::GateSettings;
use drawbridge_model::limits::{MAX_TIMELINES_BYTES, MAX_TRANSCRIPTS};
use drawbridge_model::{Auditor, Name, Problem, PublicKey, RequestId, RunId, WakeAgent};
use drawbridge_store::Batch;

use crate::requests::archive;
use crate::runs::Speaker;
use crate::state::StateStore;
use crate::{State, Transaction};

const CONVERSATIONS: &str = "timelines";
const ENTRIES: &str = "actions";
const TITLE_CHARS: usize = 160;
/// Making room reads the sizes of the whole table, so it is done only once in this many entries.
const TRIM_EVERY: usize = 256;

/// What the guard needs from the vault to judge an action of a run.
pub struct RunContext {
    pub task: Option<String>,
    pub auditor: Option<Auditor>,
    pub gate: GateSettings,
    pub agent: WakeAgent,
    /// How long the auditor may take.
    pub timeout: Duration,
    /// Describes the run, in case this action is its first.
    pub conversation: Conversation,
}

/// The id of a run's ledger. All the turns of a task are one conversation, which is named after the
/// first run.
pub fn conversation_id(state: &State, request: RequestId, run: RunId) -> String {
    let first = state.requests.get(request).and_then(|request| request.runs.first());
    format!("{request}-{}", first.map_or(run, |first| first.id))
}

pub fn run_context(state: &State, speaker: Speaker, id: RequestId) -> Result<RunContext, Problem> {
    let run = speaker.run.filter(|_| !speaker.is_stopping).ok_or(Problem::RunOver)?;
    let (request, settings) =
        state.requests.get(id).zip(state.checkpoint.waking()).ok_or(Problem::RunOver)?;
    let task = request.body().text().map(|text| text.as_str().to_owned());
    let conversation = Conversation {
        id: conversation_id(state, id, run),
        woken: true,
        client: drawbridge_clients::name_of(settings.agent.client),
        peer: Some(request.peer_name.clone()),
        request: Some(id),
        title: task.iter().flat_map(|task| task.trim().chars()).take(TITLE_CHARS).collect(),
        updated: state.now,
        tally: VerdictCounts::default(),
    };
    Ok(RunContext {
        task,
        auditor: state.checkpoint.auditor().cloned(),
        gate: state.gate_settings(),
        agent: settings.agent.clone(),
        timeout: state.limits.check_seconds.duration(),
        conversation,
    })
}

pub fn all_conversations(state: &State) -> Result<Vec<Conversation>, Problem> {
    Ok(state.vault.newest(&[CONVERSATIONS], 0, usize::MAX)?)
}

/// Gives a peer's new name to its conversations. Each one's request is checked too, because another
/// computer may once have had the former name.
pub(crate) fn rename_peer(tx: &mut Transaction, key: PublicKey, former: &Name) {
    let name = tx.checkpoint.name_of(key);
    // Oldest first, so that they keep their order.
    for mut conversation in all_conversations(tx).unwrap_or_default().into_iter().rev() {
        let request = || archive::find(tx, conversation.request?).ok()?;
        if conversation.peer.as_ref() == Some(former)
            && request().is_some_and(|request| request.peer == key)
        {
            conversation.peer = Some(name.clone());
            tx.records.put(CONVERSATIONS, &conversation.id, &conversation);
        }
    }
}

/// A page of a conversation's entries, newest first. The oldest may have been dropped to make room.
pub fn entries(
    state: &State,
    id: &str,
    offset: usize,
    limit: usize,
) -> Result<Vec<LedgerEntry>, Problem> {
    let count = find_conversation(state, id)?.map_or(0, |conversation| conversation.tally.all());
    let indices = (0..count.saturating_sub(offset)).rev().take(limit);
    let entries = indices.map(|index| state.vault.get(ENTRIES, &format!("{id}-{index}")));
    Ok(entries.map_while(Result::transpose).collect::<Result<_, _>>()?)
}

pub(crate) fn record_action(
    store: &mut StateStore,
    new_conversation: Conversation,
    entry: &LedgerEntry,
) -> Result<(), Problem> {
    let mut conversation =
        find_conversation(store, &new_conversation.id)?.unwrap_or(new_conversation);
    let index = conversation.tally.all();
    conversation.tally.count(entry.verdict);
    conversation.tally.count_outcome(entry.outcome);
    conversation.updated = store.now;
    let mut batch = Batch::default();
    batch.put(ENTRIES, format!("{}-{index}", conversation.id), entry);
    batch.put(CONVERSATIONS, &conversation.id, &conversation);
    if index.is_multiple_of(TRIM_EVERY) {
        batch.keep_newest(CONVERSATIONS, MAX_TRANSCRIPTS);
        batch.keep_bytes(ENTRIES, MAX_TIMELINES_BYTES);
    }
    store.write_records(batch)?;
    store.note_change();
    Ok(())
}

fn find_conversation(state: &State, id: &str) -> Result<Option<Conversation>, Problem> {
    Ok(state.vault.get(CONVERSATIONS, id)?)
}
