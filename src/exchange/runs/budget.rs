//! Two limits that keep rules from setting agents to work without end: on how often a question is
//! forwarded, and on a peer's runs in a day. Past either one, a request needs a touch.

use std::time::Duration;

use drawbridge_checkpoint::ToAgent;
use drawbridge_model::wire::Message;
use drawbridge_model::{Digest, PublicKey, Timestamp};
use drawbridge_screen::{Flag, FlagKind};
use drawbridge_store::Row;
use serde::{Deserialize, Serialize};

use crate::requests::question;
use crate::requests::request::Request;
use crate::{State, Transaction};

const DAY: Duration = Duration::from_secs(24 * 60 * 60);

/// The times in the last day at which a peer's requests started the agent with no touch.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct RunBudget {
    peer: PublicKey,
    times: Vec<Timestamp>,
}

impl Row for RunBudget {
    type Key = Digest;
    const TABLE: &str = "spent";

    fn key(&self) -> Digest {
        self.peer.record_id()
    }
}

/// Flags for an item that is over a limit, if a rule or a grant would otherwise clear it.
pub(crate) fn flags_for_limits(state: &State, request: &Request, item: &ToAgent) -> Vec<Flag> {
    let mut flags = Vec::new();
    if !state.checkpoint.is_automatic(item, state.now) {
        return flags;
    }
    if usize::from(question::forwards(request)) >= state.limits.forwards.count() {
        let reason = "Agents have been asking each other in a chain, with no person in between.";
        flags.push(Flag::new(FlagKind::Caution, "limit.forwards", reason));
    }
    if costs_a_run(state, request, item.message()) && is_used_up(state, item.peer()) {
        let budget = state.limits.runs_per_peer_per_day.count();
        let peer = &request.peer_name;
        let reason = format!("{peer} has used up its daily budget of runs, which is {budget}.");
        flags.push(Flag::new(FlagKind::Caution, "limit.budget", reason));
    }
    flags
}

/// Whether the message counts against the peer's daily budget. A request's second check and its run
/// count as one.
pub(crate) fn costs_a_run(state: &State, request: &Request, message: &Message) -> bool {
    let is_checked = state.checkpoint.waking().is_some_and(|settings| settings.checks);
    matches!(message, Message::Question { .. } | Message::FileRequest { .. })
        && (is_checked || request.body().wakes_agent(request, state))
}

pub(crate) fn is_used_up(state: &State, peer: PublicKey) -> bool {
    recent_runs(state, peer).len() >= state.limits.runs_per_peer_per_day.count()
}

pub(crate) fn charge(tx: &mut Transaction, peer: PublicKey) {
    let mut times = recent_runs(tx, peer);
    times.push(tx.now);
    tx.run_budgets.insert(RunBudget { peer, times });
}

fn recent_runs(state: &State, peer: PublicKey) -> Vec<Timestamp> {
    let times =
        state.run_budgets.get(peer.record_id()).into_iter().flat_map(|budget| &budget.times);
    times.copied().filter(|&time| state.now.since(time) < DAY).collect()
}
