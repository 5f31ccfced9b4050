//! Lines on the page that report what happened without a card.

use std::collections::VecDeque;
use std::time::Duration;

use drawbridge_model::{PublicKey, RequestId, Timestamp};
use schemars::JsonSchema;
use serde::Serialize;

use crate::Transaction;
use crate::requests::request::Request;

const MAX_NOTICES: usize = 10;
const SUBJECT_CHARS: usize = 80;
const NOTICE_LIFETIME: Duration = Duration::from_secs(10 * 60);

#[derive(Clone, Serialize, JsonSchema)]
pub struct Notice {
    pub id: RequestId,
    pub at: Timestamp,
    pub text: String,
    /// The file, or the start of the text, that the notice concerns. A peer may have written it.
    pub about: Option<String>,
    /// Whether it is good news rather than a warning.
    pub good: bool,
    #[serde(skip)]
    pub peer: PublicKey,
}

/// The notices on the page, oldest first.
#[derive(Default)]
pub(crate) struct Notices(VecDeque<Notice>);

impl Notice {
    pub(crate) fn warning(peer: PublicKey, text: String, at: Timestamp) -> Self {
        Self { id: RequestId::random(), at, text, about: None, good: false, peer }
    }

    /// The start of the request's title, for [`Notice::about`].
    pub(crate) fn subject_of(request: &Request) -> Option<String> {
        let title = request.body().title()?.trim().lines().next()?;
        let mut start: String = title.chars().take(SUBJECT_CHARS).collect();
        start.extend((start.len() < title.len()).then_some('…'));
        Some(start)
    }
}

impl Notices {
    pub fn push(&mut self, notice: Notice) {
        self.0.push_back(notice);
    }

    pub fn iter(&self) -> impl Iterator<Item = &Notice> {
        self.0.iter()
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub fn truncate(&mut self, count: usize) {
        self.0.truncate(count);
    }

    /// Drops the notices that are too old or too many. The peer with the most notices loses its
    /// oldest, so that it cannot push another's off the page.
    pub fn trim(&mut self, now: Timestamp) {
        self.0.retain(|notice| now.is_within(NOTICE_LIFETIME, notice.at));
        while self.0.len() > MAX_NOTICES {
            let count_for = |peer| self.0.iter().filter(|notice| notice.peer == peer).count();
            let oldest = (0..self.0.len()).rev().max_by_key(|&index| count_for(self.0[index].peer));
            self.0.remove(oldest.unwrap_or_default());
        }
    }
}

pub(crate) fn warn_about(tx: &mut Transaction, id: RequestId, text: String) {
    let request = tx.requests.get(id);
    let peer = request.map_or(tx.own_key, |request| request.peer);
    let about = request.and_then(Notice::subject_of);
    tx.notices.push(Notice { about, ..Notice::warning(peer, text, tx.now) });
}
