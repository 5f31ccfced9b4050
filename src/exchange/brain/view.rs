//! This computer's decisions, as the person and their agent see them.

use drawbridge_checkpoint::{Peer, Sharing, StoredDecision};
use drawbridge_model::limits::MAX_QUERY_BYTES;
use drawbridge_model::{DecisionId, Digest, Name, Problem, RecordedDecision, RequestId};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::mirrors::{has_confirmed, is_change_unconfirmed, may_have_old_copy};
use crate::State;
use crate::runs::Speaker;
use crate::views::{RESULT_BUDGET, ResultBudget};

const PAGE_FOR_THE_PERSON: usize = 30;
const PAGE_FOR_AN_AGENT: usize = 10;

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct DecisionsPage<T> {
    pub decisions: Vec<T>,
    /// How many match.
    pub total: usize,
    pub next_offset: Option<usize>,
}

#[derive(Serialize, Deserialize)]
pub struct OwnDecision {
    #[serde(flatten)]
    pub recorded: RecordedDecision,
    pub shared: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct DecisionView {
    #[serde(flatten)]
    recorded: RecordedDecision,
    digest: Digest,
    sharing: Sharing,
    holds_secret: bool,
    /// The decision is or was shared, so a peer may have found it in a search.
    was_shared: bool,
    /// The peers that have confirmed that their copy has the decision.
    copied_to: Vec<Name>,
    /// The peers that should get the decision, and have not confirmed that they have it.
    on_its_way_to: Vec<Name>,
    /// The peers that should delete the decision, and have not confirmed that they did.
    not_withdrawn_from: Vec<Name>,
    /// The peers that get the decision only once the person shares it.
    waits_for: Vec<Name>,
}

pub fn page_for_person(
    state: &State,
    query: &str,
    offset: usize,
) -> Result<DecisionsPage<DecisionView>, Problem> {
    page(state, query, offset, |found| {
        found
            .iter()
            .take(PAGE_FOR_THE_PERSON)
            .map(|decision| DecisionView::of(state, decision))
            .collect()
    })
}

pub fn page_for_agent(
    state: &State,
    query: &str,
    offset: usize,
) -> Result<DecisionsPage<OwnDecision>, Problem> {
    page(state, query, offset, fit_for_agent)
}

/// For an agent that was woken for the request `id`: the best matches that its asker may see.
pub fn page_for_run(
    state: &State,
    speaker: Speaker,
    id: RequestId,
    query: &str,
) -> Result<DecisionsPage<OwnDecision>, Problem> {
    let request = state
        .requests
        .get(id)
        .filter(|request| speaker.may_answer(request))
        .ok_or(Problem::RunOver)?;
    if query.len() > MAX_QUERY_BYTES {
        return Err(Problem::BadQuery);
    }
    let decisions = fit_for_agent(&state.checkpoint.search_as_peer(request.peer, query));
    Ok(DecisionsPage { total: decisions.len(), decisions, next_offset: None })
}

fn fit_for_agent(found: &[&StoredDecision]) -> Vec<OwnDecision> {
    let best = found.iter().take(PAGE_FOR_AN_AGENT).map(|decision| OwnDecision {
        recorded: decision.recorded.clone(),
        shared: decision.is_shared(),
    });
    ResultBudget::new(RESULT_BUDGET).take_page(best, 0).0
}

/// The peers that get the decision as soon as the person shares it.
pub(crate) fn peers_awaiting(state: &State, id: DecisionId) -> Vec<Name> {
    let decision = state.checkpoint.decision(id);
    names_where(state, |peer| decision.is_some_and(|decision| decision.awaits_touch_for(peer)))
}

pub(super) fn describe_sharing(state: &State, decision: &StoredDecision) -> String {
    let list = |names: Vec<Name>| names.iter().map(Name::as_str).collect::<Vec<_>>().join(", ");
    let waiting = list(peers_awaiting(state, decision.recorded.id));
    let allowed = list(names_where(state, |peer| decision.may_reach(peer)));
    if decision.holds_secret {
        "It seems to hold a secret, so it never leaves this computer.".to_owned()
    } else if decision.sharing == Sharing::Private {
        "It is private. You can share it in the Brain view.".to_owned()
    } else if !waiting.is_empty() {
        format!("It reaches {waiting} once you approve that on the approval page.")
    } else if allowed.is_empty() {
        "It is shared, but no computer's rules allow it yet.".to_owned()
    } else {
        format!("It is shared with {allowed}, under your rules.")
    }
}

impl DecisionView {
    fn of(state: &State, decision: &StoredDecision) -> Self {
        let id = decision.recorded.id;
        let was_shared = decision.is_shared() || decision.was_shared;
        let may_have_it = |peer| {
            is_change_unconfirmed(state, id, peer) || (was_shared && may_have_old_copy(state, peer))
        };
        Self {
            recorded: decision.recorded.clone(),
            digest: decision.digest(),
            sharing: decision.sharing,
            holds_secret: decision.holds_secret,
            was_shared,
            copied_to: names_where(state, |peer| has_confirmed(state, id, peer.key)),
            on_its_way_to: names_where(state, |peer| {
                decision.is_in_copy_of(peer) && !has_confirmed(state, id, peer.key)
            }),
            not_withdrawn_from: names_where(state, |peer| {
                !decision.is_in_copy_of(peer) && may_have_it(peer.key)
            }),
            waits_for: peers_awaiting(state, id),
        }
    }
}

/// Searches this computer's decisions, and returns one page of the matches. `take` is given the
/// matches from `offset` on, and returns as many as make a page.
fn page<T>(
    state: &State,
    query: &str,
    offset: usize,
    take: impl FnOnce(&[&StoredDecision]) -> Vec<T>,
) -> Result<DecisionsPage<T>, Problem> {
    if query.len() > MAX_QUERY_BYTES {
        return Err(Problem::BadQuery);
    }
    let found = state.checkpoint.search_own(query);
    let decisions = take(found.get(offset..).unwrap_or_default());
    let next_offset =
        Some(offset.saturating_add(decisions.len())).filter(|&next| next < found.len());
    Ok(DecisionsPage { decisions, total: found.len(), next_offset })
}

fn names_where(state: &State, wanted: impl Fn(&Peer) -> bool) -> Vec<Name> {
    let peers = state.checkpoint.peers().iter().filter(|peer| wanted(peer));
    peers.map(|peer| peer.name.clone()).collect()
}
