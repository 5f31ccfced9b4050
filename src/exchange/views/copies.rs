//! The result of searching the copies of all peers' brains at once.

use drawbridge_model::{Name, Problem, RequestId, RequestState};
use serde::Serialize;

use super::content::PeerContent;
use super::{AgentView, RESULT_BUDGET};
use crate::requests::archive;

/// A smaller share of the result would hold no whole decision.
const SMALLEST_SHARE: usize = 4_000;
/// What one entry of `unfinished` or `not_searched` can take.
const ENTRY_BYTES: usize = 150;

#[derive(Serialize)]
pub struct CopySearch {
    /// Each decision has the name of its peer.
    #[serde(flatten)]
    found: PeerContent,
    /// The searches that wait for the person, or whose results did not all fit.
    pub unfinished: Vec<UnfinishedSearch>,
    /// The peers of whose brains this computer has no copy.
    pub not_searched: Vec<Name>,
}

#[derive(Serialize)]
pub struct UnfinishedSearch {
    id: RequestId,
    peer: Name,
    pub state: RequestState,
}

impl CopySearch {
    pub fn count(&self) -> usize {
        self.found.length_of("decisions")
    }
}

impl AgentView<'_> {
    pub fn report_searches(&mut self, ids: &[RequestId]) -> Result<CopySearch, Problem> {
        let state = self.state();
        let peers = state.checkpoint.peers();
        let without_copy = peers.iter().filter(|peer| state.copies.status(peer.key).is_none());
        let mut result = CopySearch {
            found: PeerContent::default(),
            unfinished: Vec::new(),
            not_searched: without_copy.map(|peer| peer.name.clone()).collect(),
        };
        let mut room = RESULT_BUDGET.saturating_sub(peers.len() * ENTRY_BYTES);
        let mut read = Vec::new();
        for (index, &id) in ids.iter().enumerate() {
            let request = archive::require(state, id)?;
            let share = (room / (ids.len() - index)).max(SMALLEST_SHARE);
            let (view, bytes) = self.view_with_text(&request, 0, share);
            let (peer, request_state) = (view.peer.clone(), view.state);
            let fits = bytes <= room;
            if fits && request_state == RequestState::Done && view.next_offset.is_none() {
                read.push(id);
            } else {
                result.unfinished.push(UnfinishedSearch {
                    id,
                    peer: peer.clone(),
                    state: request_state,
                });
            }
            if fits {
                room -= bytes;
                result.found.append_list("decisions", view.into_content(), &peer);
            }
        }
        self.mark_read(&read);
        Ok(result)
    }
}
