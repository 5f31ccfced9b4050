//! Lines on the page about what happened with no card here to show it.

use std::time::Duration;

use serde::Serialize;

use super::Exchange;
use super::request::{Direction, Ending, Kind, Request, Stage};
use crate::model::{RequestId, State, Timestamp};

const MAX_NOTICES: usize = 10;
const NOTICE_LIFETIME: Duration = Duration::from_secs(10 * 60);

#[derive(Clone, Serialize)]
pub struct Notice {
    id: RequestId,
    at: Timestamp,
    pub text: String,
    good: bool,
}

impl Exchange {
    /// The page answers the person's own decisions directly, so those need no notice.
    pub(super) fn announce_end(&mut self, request: &Request) {
        let needs_none = matches!(
            (request.kind, request.direction, request.stage),
            (Kind::Question | Kind::Listing | Kind::Brain | Kind::Relay, ..)
                | (.., Stage::Over(Ending::DeniedHere | Ending::CancelledHere | Ending::Forbidden))
                | (.., Stage::Over(Ending::RunFailed(_)))
                | (Kind::Task, Direction::Incoming, Stage::Over(Ending::TaskFailed))
                | (Kind::Pairing, Direction::Incoming, _)
                | (Kind::Unpairing, Direction::Outgoing, _)
        );
        if !needs_none {
            let good = request.kind != Kind::Unpairing && request.state() == State::Done;
            let text = self.sentence(request);
            self.notices.push_back(Notice { id: request.id, at: self.now, text, good });
        }
    }

    pub(super) fn notify(&mut self, text: String, good: bool) {
        self.notices.push_back(Notice { id: RequestId::random(), at: self.now, text, good });
    }

    pub(super) fn trim_notices(&mut self) {
        let now = self.now;
        self.notices.retain(|notice| now.is_within(NOTICE_LIFETIME, notice.at));
        self.notices.drain(..self.notices.len().saturating_sub(MAX_NOTICES));
    }
}
