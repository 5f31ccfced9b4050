//! Waking the person's agent: which requests do, on what terms, and what becomes of each run.

mod brakes;
mod check;
mod errands;
mod folders;
mod prompt;
mod runs;
mod transcripts;
mod view;
mod wording;

pub use brakes::Spent;
pub use check::Check as SecondCheck;
use drawbridge_model::{Access, ClientId, PublicKey, Rule, RunId, WakeAgent, WakeSettings};
pub use errands::{Errand, ErrandDone, ErrandOrder, Errands};
pub use runs::{Launch, Run};
use serde::{Deserialize, Serialize};
pub use view::{RunView, WakingView};
pub use wording::fault_sentence;

use super::Exchange;
use super::request::{Request, Stage};

/// Who makes a call about an incoming request.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Speaker {
    /// An agent that the person has opened.
    Open,
    Run(RunId),
}

/// Where a task works, and with which client. A conversation cannot move.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place {
    pub client: ClientId,
    pub folder: String,
    pub own_copy: bool,
}

/// All that one run may do.
#[derive(Clone)]
pub struct Terms {
    pub agent: WakeAgent,
    pub access: Access,
    pub shared: Vec<String>,
    /// For a task, or a question about one.
    pub place: Option<Place>,
    pub writes: bool,
    pub commands: bool,
    pub internet: bool,
}

impl Place {
    fn of(waking: &WakeSettings) -> Option<Self> {
        let folder = waking.folder.clone()?;
        Some(Self { client: waking.agent.client, folder, own_copy: waking.own_copy })
    }
}

impl Terms {
    fn for_a_question(self, place: Option<Place>) -> Self {
        Self { place, writes: false, commands: false, internet: false, ..self }
    }

    fn cover(&self, run: &Self) -> bool {
        self.agent.covers(&run.agent)
            && self.access.covers(run.access)
            && run.shared.iter().all(|folder| self.shared.contains(folder))
            && (run.place.is_none() || self.place == run.place)
            && self.commands >= run.commands
            && self.internet >= run.internet
    }
}

impl Exchange {
    /// The most that a run for this peer may do at present.
    fn terms_with(&self, peer: PublicKey) -> Option<Terms> {
        let waking = self.checkpoint.waking().filter(|waking| waking.wakes)?;
        let peer = self.checkpoint.peer(peer)?;
        Some(Terms {
            agent: waking.agent.clone(),
            access: peer.access,
            shared: peer.folders.clone(),
            place: Place::of(waking).filter(|_| peer.rules.tasks != Rule::Never),
            writes: true,
            commands: waking.commands,
            internet: waking.internet,
        })
    }

    /// Where a task that is approved now would work. With none, it goes to the open agent.
    pub(super) fn place_for(&self, peer: PublicKey) -> Option<Place> {
        self.terms_with(peer)?.place
    }

    /// Where a request goes once it is cleared. A task stays with the agent that it was approved for.
    pub(super) fn stage_with_agent(&self, request: &Request) -> Stage {
        let wakes = match &request.task {
            None => self.terms_with(request.peer).is_some(),
            Some(task) => task.place.is_some(),
        };
        if wakes { Stage::WithRun } else { Stage::InInbox }
    }

    /// Whether the request is this speaker's to answer now.
    pub(super) fn is_with(&self, request: &Request, speaker: Speaker) -> bool {
        match speaker {
            Speaker::Open => request.stage == Stage::InInbox,
            Speaker::Run(id) => request.awaits_run(id) && self.errands.is_going(id),
        }
    }
}
