//! Lines on the page about what happened with no card here to show it.

use std::time::Duration;

use drawbridge_model::{PublicKey, RequestId, RequestState, Timestamp};
use serde::Serialize;

use super::Exchange;
use super::request::{Direction, Ending, Kind, Request, Stage};

const MAX_NOTICES: usize = 10;
const NOTICE_LIFETIME: Duration = Duration::from_secs(10 * 60);

#[derive(Clone, Serialize)]
pub struct Notice {
    id: RequestId,
    at: Timestamp,
    pub text: String,
    good: bool,
    #[serde(skip)]
    peer: PublicKey,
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
        // Its card goes from the page, and the person must learn why.
        let is_withdrawn_join =
            request.kind == Kind::Pairing && request.stage == Stage::Over(Ending::CancelledThere);
        if !needs_none || is_withdrawn_join {
            let good = request.kind != Kind::Unpairing && request.state() == RequestState::Done;
            let (id, peer, text) = (request.id, request.peer, self.sentence(request));
            self.notices.push_back(Notice { id, at: self.now, text, good, peer });
        }
    }

    pub(super) fn warn_about(&mut self, id: RequestId, text: String) {
        let peer = self.requests.get(id).map_or(self.own_key, |request| request.peer);
        self.notify(peer, text, false);
    }

    pub(super) fn notify(&mut self, peer: PublicKey, text: String, good: bool) {
        self.notices.push_back(Notice { id: RequestId::random(), at: self.now, text, good, peer });
    }

    /// The peer with the most loses its oldest, so that it cannot push another's off the page.
    pub(super) fn trim_notices(&mut self) {
        let now = self.now;
        self.notices.retain(|notice| now.is_within(NOTICE_LIFETIME, notice.at));
        while self.notices.len() > MAX_NOTICES {
            let share = |peer| self.notices.iter().filter(|notice| notice.peer == peer).count();
            let indices = (0..self.notices.len()).rev();
            let oldest = indices.max_by_key(|&index| share(self.notices[index].peer));
            self.notices.remove(oldest.unwrap_or_default());
        }
    }
}
