//! Finished requests, which stay on disk.

use std::cmp::Reverse;

use drawbridge_model::limits::{
    MAX_HISTORY_BYTES, MAX_UNCROSSED_ITEMS, MAX_UNCROSSED_TEXT_BYTES, MAX_UNREAD_OUTCOMES,
};
use drawbridge_model::{Problem, RequestId};
use drawbridge_store::{Batch, Cursor, ReadLimit};

use super::Exchange;
use super::request::{Direction, Ending, Request, Stage};

const HISTORY: &str = "history";
/// Requests of which nothing crossed. An agent or a peer can make any number of these without an
/// approval, so they have a small allowance of their own and cannot push the others out.
const UNCROSSED: &str = "uncrossed";
/// Adding up History's size takes a pass over it, which only a text this long is worth.
const LARGE_TEXT_BYTES: usize = 4 * 1024;

/// `None` for a request that was not worth parsing.
type Sifted = Option<Box<Request>>;

/// A place among all requests.
#[derive(Clone, Copy)]
pub struct Bookmark {
    pub offset: usize,
    on_disk: Option<Cursor>,
}

impl Bookmark {
    pub fn at(offset: usize) -> Self {
        Self { offset, on_disk: None }
    }
}

impl Exchange {
    /// Looks among the open requests, then in History.
    pub(super) fn find(&self, id: RequestId) -> Result<Option<Request>, Problem> {
        if let Some(request) = self.requests.get(id) {
            return Ok(Some(request.clone()));
        }
        match self.vault.get(HISTORY, &id.to_string())? {
            None => Ok(self.vault.get(UNCROSSED, &id.to_string())?),
            found => Ok(found),
        }
    }

    /// A slice of all requests, those in memory first, and where the next begin.
    pub(super) fn requests_from(
        &self,
        Bookmark { offset, on_disk }: Bookmark,
        mut slice: ReadLimit,
        worth_parsing: impl Fn(&[u8]) -> bool,
    ) -> Result<(Vec<Sifted>, Bookmark), Problem> {
        let mut live: Vec<_> = self.requests.iter().filter(|_| on_disk.is_none()).collect();
        live.sort_by_key(|request| Reverse((request.is_open(), request.updated)));
        let from = on_disk.unwrap_or(Cursor::at(offset.saturating_sub(live.len())));
        let live = live.into_iter().skip(offset).take(slice.records);
        let mut page: Vec<_> = live.map(|request| Some(Box::new(request.clone()))).collect();
        slice.records -= page.len();
        let (stored, next) =
            self.vault.sift_newest(&[HISTORY, UNCROSSED], from, slice, worth_parsing)?;
        let on_disk = (!stored.is_empty()).then_some(next);
        page.extend(stored);
        let offset = offset.saturating_add(page.len());
        Ok((page, Bookmark { offset, on_disk }))
    }

    pub(super) fn archive_finished(&mut self, batch: &mut Batch) {
        for mut request in self.take_finished() {
            if request.has_crossed() || request.was_denied_by_the_person() {
                batch.put(HISTORY, request.id, &request);
                batch.keep_newest(HISTORY, self.limits.history_items.count());
                if request.text_bytes() > LARGE_TEXT_BYTES {
                    batch.keep_bytes(HISTORY, MAX_HISTORY_BYTES);
                }
            } else {
                request.found = None;
                request.question =
                    request.question.map(|text| text.shortened(MAX_UNCROSSED_TEXT_BYTES));
                if let Some(transfer) = &mut request.transfer {
                    (transfer.given, transfer.overview) = (None, None);
                }
                batch.put(UNCROSSED, request.id, &request);
                batch.keep_newest(UNCROSSED, MAX_UNCROSSED_ITEMS);
            }
        }
    }

    /// An incoming request stays in memory until the asker has acknowledged its end, so a repeat
    /// is recognised however short History is.
    fn take_finished(&mut self) -> Vec<Request> {
        let mut unread: Vec<_> =
            self.requests.iter().filter(|it| it.unread && !it.is_open()).collect();
        unread.sort_by_key(|request| Reverse(request.updated));
        let surplus = unread.iter().skip(MAX_UNREAD_OUTCOMES).map(|request| request.id);
        let unsent = std::cell::LazyCell::new(|| self.outbox.mentioned());
        let settled = self.requests.keys_where(|request| match request.direction {
            _ if request.is_open() || request.unread || request.is_at_work() => false,
            Direction::Outgoing => true,
            Direction::Incoming => !unsent.contains(&request.id),
        });
        let ids: Vec<_> = surplus.chain(settled).collect();
        ids.into_iter().filter_map(|id| self.requests.remove(id)).collect()
    }
}

impl Request {
    fn has_crossed(&self) -> bool {
        self.offered || self.handed_over || self.stage == Stage::Over(Ending::Done)
    }

    /// An agent can deny too, but it cannot make a peer's questions.
    fn was_denied_by_the_person(&self) -> bool {
        (self.direction, self.stage) == (Direction::Incoming, Stage::Over(Ending::DeniedHere))
    }

    fn text_bytes(&self) -> usize {
        let answer = self.answer.iter().map(|answer| &answer.text);
        let texts = self.question.iter().chain(answer).map(|text| text.as_str().len());
        let transfer = self.transfer.iter().flat_map(serde_json::to_vec).map(|json| json.len());
        let task = self.task.iter().flat_map(serde_json::to_vec).map(|json| json.len());
        let found = self.found.iter().flat_map(|it| &it.decisions).map(|it| it.content.bytes());
        texts.chain(transfer).chain(task).chain(found).sum()
    }
}
