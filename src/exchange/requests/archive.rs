//! History: finished requests, which are moved from memory to the disk.

use std::cell::LazyCell;
use std::cmp::Reverse;

use drawbridge_model::limits::{MAX_HISTORY_BYTES, MAX_UNCLEARED_ITEMS, MAX_UNREAD_OUTCOMES};
use drawbridge_model::{Problem, RequestId};
use drawbridge_store::{Cursor, ReadLimit, Row, Table, Vault, VaultError};
use serde::Serialize;

use super::record::RequestRecord;
use crate::relay_change::RelayChange;
use crate::requests::request::Request;
use crate::requests::stage::Ending;
use crate::requests::{Direction, thread};
use crate::{State, Transaction};

const HISTORY: &str = "history";
/// The table for requests of which nothing reached the peer or the agent. An agent or a peer can
/// make any number of these without an approval, so they have a small allowance of their own and
/// cannot push the others out.
const UNAPPROVED: &str = "uncrossed";
/// History's total size is checked only after a larger record than this is stored, because the
/// check takes a pass over all of History.
const LARGE_RECORD_BYTES: usize = 8 * 1024;

#[derive(Clone)]
pub(crate) enum HistoryItem {
    Request(Box<Request>),
    RelayChange(Box<RelayChange>),
}

/// A position in the list of all items.
#[derive(Clone, Copy)]
pub(crate) struct Bookmark {
    pub offset: usize,
    on_disk: Option<Cursor>,
}

impl Bookmark {
    pub fn at(offset: usize) -> Self {
        Self { offset, on_disk: None }
    }
}

pub(crate) fn load_unfinished(
    vault: &Vault,
) -> Result<(Table<Request>, Table<RelayChange>), VaultError> {
    let mut requests = Vec::new();
    let mut relay_changes = Vec::new();
    for item in vault.newest(&[Request::TABLE], 0, usize::MAX)? {
        match item {
            HistoryItem::Request(request) => requests.push(*request),
            HistoryItem::RelayChange(change) => relay_changes.push(*change),
        }
    }
    Ok((Table::of_stored_rows(requests), Table::of_stored_rows(relay_changes)))
}

/// The request or relay change with this id. Looks in memory first, and then on disk.
pub(crate) fn find_item(state: &State, id: RequestId) -> Result<Option<HistoryItem>, Problem> {
    if let Some(request) = state.requests.get(id) {
        return Ok(Some(HistoryItem::Request(request.clone().into())));
    } else if let Some(change) = state.relay_changes.get(id) {
        return Ok(Some(HistoryItem::RelayChange(change.clone().into())));
    }
    let stored = match state.vault.get(HISTORY, &id.to_string())? {
        None => state.vault.get(UNAPPROVED, &id.to_string())?,
        found => found,
    };
    Ok(stored.map(|item| with_current_name(state, item)))
}

/// Gives the item its peer's current name, since the peer may have been renamed since it was
/// stored.
fn with_current_name(state: &State, mut item: HistoryItem) -> HistoryItem {
    if let HistoryItem::Request(request) = &mut item
        && let Some(peer) = state.checkpoint.peer(request.peer)
    {
        request.peer_name = peer.name.clone();
    }
    item
}

pub(crate) fn find(state: &State, id: RequestId) -> Result<Option<Request>, Problem> {
    Ok(match find_item(state, id)? {
        Some(HistoryItem::Request(request)) => Some(*request),
        Some(HistoryItem::RelayChange(_)) | None => None,
    })
}

/// Like [`find`], for an id that a person or an agent gave.
pub(crate) fn require(state: &State, id: RequestId) -> Result<Request, Problem> {
    find(state, id)?.ok_or(Problem::UnknownRequest)
}

/// Changes a request, whether it is in memory or in History. This does nothing if it is in neither.
pub(crate) fn update(tx: &mut Transaction, id: RequestId, change: impl FnOnce(&mut Request)) {
    if let Some(request) = tx.requests.get_mut(id) {
        change(request);
    } else if let Ok(Some(HistoryItem::Request(mut request))) =
        tx.vault.get(HISTORY, &id.to_string())
    {
        change(&mut request);
        tx.records.put(HISTORY, id, &RequestRecord::from(*request));
    }
}

/// Returns one batch of items, starting with those in memory, and where the next batch begins. An
/// item on disk whose JSON is not `worth_parsing` is `None`.
pub(crate) fn list(
    state: &State,
    from: Bookmark,
    mut limit: ReadLimit,
    worth_parsing: impl Fn(&[u8]) -> bool,
) -> Result<(Vec<Option<HistoryItem>>, Bookmark), Problem> {
    let in_memory = if from.on_disk.is_none() { ids_in_memory(state) } else { Vec::new() };
    let cursor = from.on_disk.unwrap_or(Cursor::at(from.offset.saturating_sub(in_memory.len())));
    let ids = in_memory.into_iter().skip(from.offset).take(limit.records);
    let mut page = ids.map(|id| find_item(state, id)).collect::<Result<Vec<_>, _>>()?;
    limit.records -= page.len();
    let (stored, next) =
        state.vault.newest_filtered(&[HISTORY, UNAPPROVED], cursor, limit, worth_parsing)?;
    let on_disk = (!stored.is_empty()).then_some(next);
    page.extend(stored.into_iter().map(|item| Some(with_current_name(state, item?))));
    let offset = from.offset.saturating_add(page.len());
    Ok((page, Bookmark { offset, on_disk }))
}

/// Returns the open requests first, and then the newest first.
fn ids_in_memory(state: &State) -> Vec<RequestId> {
    let requests =
        state.requests.iter().map(|request| (request.is_open(), request.updated, request.id));
    let relay_changes = state.relay_changes.iter().map(|change| (true, change.updated, change.id));
    let mut all: Vec<_> = requests.chain(relay_changes).collect();
    all.sort_by_key(|&(is_open, updated, _)| Reverse((is_open, updated)));
    all.into_iter().map(|(.., id)| id).collect()
}

pub(crate) fn archive_finished(tx: &mut Transaction) {
    let finished = finished_ids(tx);
    // Link follow-ups to their threads first, because the earlier request may be among those that
    // are about to be stored.
    for &id in &finished {
        let follow_up =
            tx.requests.get(id).filter(|request| request.context.details.follow_up.is_some());
        if let Some(request) = follow_up.filter(|request| !request.was_stopped()).cloned() {
            thread::mark_earlier_as_followed(tx, &request);
        }
    }
    for request in Vec::from_iter(finished.into_iter().filter_map(|id| tx.requests.remove(id))) {
        // An agent can deny requests too, but it cannot flood History this way, because it cannot
        // make a peer send questions.
        let was_denied_by_person = request.direction == Direction::Incoming
            && request.ending() == Some(Ending::DeniedHere);
        let had_effect =
            request.was_sent || request.reached_agent || request.ending() == Some(Ending::Done);
        let id = request.id;
        if had_effect || was_denied_by_person {
            store(tx, id, &RequestRecord::from(request), true);
        } else {
            store(tx, id, &RequestRecord::from(request).shortened(), false);
        }
    }
}

/// Adds a record to History. `was_decided` is false if neither a rule nor the person acted on it.
pub(crate) fn store(
    tx: &mut Transaction,
    id: RequestId,
    record: &impl Serialize,
    was_decided: bool,
) {
    if was_decided {
        let bytes = tx.records.put(HISTORY, id, record);
        tx.records.keep_newest(HISTORY, tx.limits.history_items.count());
        if bytes > LARGE_RECORD_BYTES {
            tx.records.keep_bytes(HISTORY, MAX_HISTORY_BYTES);
        }
    } else {
        tx.records.put(UNAPPROVED, id, record);
        tx.records.keep_newest(UNAPPROVED, MAX_UNCLEARED_ITEMS);
    }
}

/// The requests that can move to History. An incoming request stays in memory until the asker has
/// acknowledged its end, so that a repeat of it is recognised however short History is.
fn finished_ids(tx: &State) -> Vec<RequestId> {
    let mut unread: Vec<_> =
        tx.requests.iter().filter(|request| request.unread && !request.is_open()).collect();
    unread.sort_by_key(|request| Reverse(request.updated));
    let surplus = unread.iter().skip(MAX_UNREAD_OUTCOMES).map(|request| request.id);
    let unsent = LazyCell::new(|| tx.outbox.requests());
    let finished = tx.requests.keys_where(|request| {
        !request.is_open()
            && !request.unread
            && !request.is_being_worked_on()
            && (request.direction == Direction::Outgoing || !unsent.contains(&request.id))
    });
    surplus.chain(finished).collect()
}
