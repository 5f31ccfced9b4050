//! What keeps rules from setting agents to work without end. Past either limit, it takes a touch.

use std::time::Duration;

use drawbridge_checkpoint::ToAgent;
use drawbridge_model::wire::Message;
use drawbridge_model::{Digest, PublicKey, Timestamp};
use drawbridge_screen::{Flag, FlagKind};
use drawbridge_store::Row;
use serde::{Deserialize, Serialize};

use crate::Exchange;
use crate::request::Request;

const DAY: Duration = Duration::from_secs(24 * 60 * 60);

/// When a peer's requests set the agent to work with no touch, in the last day.
#[derive(Clone, Serialize, Deserialize)]
pub struct Spent {
    peer: PublicKey,
    times: Vec<Timestamp>,
}

impl Row for Spent {
    type Key = Digest;
    const TABLE: &str = "spent";

    fn key(&self) -> Digest {
        self.peer.record_id()
    }
}

impl Exchange {
    /// Flags for an item that a rule or a grant would otherwise clear.
    pub(crate) fn brakes(&self, request: &Request, item: &ToAgent) -> Vec<Flag> {
        let (peer, mut flags) = (&request.peer_name, Vec::new());
        if !self.checkpoint.is_automatic(item, self.now) {
            return flags;
        }
        if usize::from(request.forwards) >= self.limits.forwards.count() {
            let reason =
                "Agents have been asking each other in a chain, with no person in between.";
            flags.push(Flag::new(FlagKind::Caution, "limit.forwards", reason));
        }
        let budget = self.limits.runs_per_peer_per_day.count();
        if self.costs_a_run(&item.message) && self.spent_by(item.peer).len() >= budget {
            let reason = format!("{peer} has used up its daily budget of runs, which is {budget}.");
            flags.push(Flag::new(FlagKind::Caution, "limit.budget", reason));
        }
        flags
    }

    /// A request's check and its run count as one.
    pub(crate) fn costs_a_run(&self, message: &Message) -> bool {
        matches!(message, Message::Question { .. } | Message::FileRequest { .. })
            && self.checkpoint.waking().is_some_and(|waking| waking.wakes || waking.checks)
    }

    pub(crate) fn charge(&mut self, peer: PublicKey) {
        let mut times = self.spent_by(peer);
        times.push(self.now);
        self.spent.insert(Spent { peer, times });
    }

    fn spent_by(&self, peer: PublicKey) -> Vec<Timestamp> {
        let times = self.spent.get(peer.record_id()).into_iter().flat_map(|spent| &spent.times);
        times.copied().filter(|&time| self.now.since(time) < DAY).collect()
    }
}
