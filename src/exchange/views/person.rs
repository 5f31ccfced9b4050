//! The state of the approval page.

use drawbridge_checkpoint::passkey::{PasskeyId, PasskeyLabel};
use drawbridge_checkpoint::{Grant, Join, LastChange, Pause, Peer, RulesView};
use drawbridge_model::gate::{GateSettings, ProjectRule};
use drawbridge_model::{Access, Auditor, Name, Project, PublicKey, RequestId, Text, Timestamp};
use schemars::JsonSchema;
use serde::Serialize;

use crate::brain::CopyStatus;
use crate::notices::Notice;
use crate::other_computers::OtherComputerView;
use crate::pairing::{self, OpenInvite};
use crate::requests::files::{LargestFile, TransferView, size_limit};
use crate::requests::stage::Stage;
use crate::requests::wording::Situation;
use crate::requests::{files, task, typed_reply};
use crate::runs::WakingView;
use crate::teams::{self, TeamView};
use crate::views::history::Summary;
use crate::views::{CardView, InboxCounts, PeerStatus};
use crate::{Exchange, RelayStatus, State};

/// The most text that one card or item has in the brief state. A peer can leave a hundred of the
/// longest texts waiting, and an open page reads every new state.
const BRIEF_TEXT_BYTES: usize = 4 * 1024;

/// The exchange as the signed-in person sees it, including text that has not been cleared.
#[derive(Clone, Copy)]
pub struct PersonView<'a> {
    pub(super) exchange: &'a Exchange,
}

#[derive(Serialize, JsonSchema)]
pub struct PageState {
    pub name: Name,
    pub key: PublicKey,
    pub has_passkey: bool,
    pub passkeys: Vec<PasskeyLabel>,
    /// The passkeys that can sign in and unlock the node.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unlocking_passkeys: Vec<PasskeyId>,
    pub has_recovery_code: bool,
    pub recovery_code_unconfirmed: bool,
    pub paused: Option<Pause>,
    pub audit_problem: Option<String>,
    pub last_change: Option<LastChange>,
    pub cards: Vec<CardView>,
    pub joining: Vec<JoinView>,
    pub notices: Vec<Notice>,
    pub peers: Vec<PeerView>,
    pub other_computers: Vec<OtherComputerView>,
    pub projects: Vec<Project>,
    pub teams: Vec<TeamView>,
    pub invites: Vec<OpenInvite>,
    #[serde(flatten)]
    pub counts: InboxCounts,
    /// The items behind the inbox counts, oldest first.
    pub for_agent: Vec<AgentItemView>,
    pub transfers: Vec<TransferView>,
    pub largest_file: u64,
    pub largest_file_cap: Option<u64>,
    pub relay: Option<RelayStatus>,
    pub requests_start_turns: bool,
    pub auditor: Option<Auditor>,
    pub gate: GateSettings,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rules_to_lower: Vec<ProjectRule>,
    #[serde(flatten)]
    pub waking: WakingView,
}

/// An inbox item, an unread outcome or a task's question.
#[derive(Serialize, JsonSchema)]
pub struct AgentItemView {
    #[serde(flatten)]
    summary: Summary,
    updated: Timestamp,
    /// The start of what was asked: by the peer, by this computer, or by a task's worker.
    text: Option<Text>,
    can_reply: bool,
}

/// A join that the person has approved. It waits for the inviter, or for the person to compare the
/// safety number, or for both.
#[derive(Serialize, JsonSchema)]
pub struct JoinView {
    /// The open request. `None` once the inviter has agreed.
    id: Option<RequestId>,
    key: PublicKey,
    peer: Name,
    safety_number: String,
    is_verified: bool,
    /// The computers are paired, and an Automatic rule waits for the comparison.
    has_pending_rules: bool,
    message: String,
}

#[derive(Serialize, JsonSchema)]
pub struct PeerView {
    #[serde(flatten)]
    pub status: PeerStatus,
    pub key: PublicKey,
    pub safety_number: String,
    pub paired_at: Timestamp,
    pub rules: RulesView,
    pub access: Access,
    pub largest_file: LargestFile,
    pub grants: Vec<Grant>,
    /// The copy of that computer's brain that is kept here.
    pub copy: Option<CopyStatus>,
}

impl<'a> PersonView<'a> {
    pub(crate) fn new(exchange: &'a Exchange) -> Self {
        Self { exchange }
    }

    pub fn page_state(self) -> PageState {
        self.state_with_texts_up_to(usize::MAX)
    }

    /// Leaves out the text of long cards, which the page then fetches once with [`Self::card`].
    pub fn brief_page_state(self) -> PageState {
        self.state_with_texts_up_to(BRIEF_TEXT_BYTES)
    }

    pub fn card(self, id: RequestId) -> Option<CardView> {
        self.state().checkpoint.card(id).map(|card| CardView::of(self.exchange, card, usize::MAX))
    }

    pub(super) fn state(self) -> &'a State {
        &self.exchange.store
    }

    pub(super) fn situation(self) -> Situation<'a> {
        Situation::new(self.state(), &self.exchange.links)
    }

    fn state_with_texts_up_to(self, text_bytes: usize) -> PageState {
        let exchange = self.exchange;
        let state = self.state();
        let checkpoint = &state.checkpoint;
        let mut cards: Vec<_> =
            state.separate_cards().map(|card| CardView::of(exchange, card, text_bytes)).collect();
        cards.sort_by_key(|card| card.created);
        let joins = checkpoint.joins().iter().filter_map(|join| self.join_view(join));
        let unverified = checkpoint.peers().iter().filter(|peer| peer.is_unverified());
        PageState {
            name: checkpoint.own_name().clone(),
            key: state.own_key,
            has_passkey: checkpoint.has_passkey(),
            passkeys: checkpoint.passkeys(),
            unlocking_passkeys: checkpoint.unlocking_passkeys(),
            has_recovery_code: checkpoint.has_recovery_code(),
            recovery_code_unconfirmed: checkpoint.is_recovery_code_unconfirmed(),
            paused: checkpoint.pause(),
            audit_problem: exchange.audit.problem().map(str::to_owned),
            last_change: checkpoint.last_change().cloned(),
            cards,
            joining: joins.chain(unverified.map(|peer| self.unverified_view(peer))).collect(),
            notices: state.notices.iter().cloned().collect(),
            peers: checkpoint.peers().iter().map(|peer| self.peer_view(peer)).collect(),
            other_computers: OtherComputerView::all(exchange),
            projects: checkpoint.projects().to_vec(),
            teams: teams::views(state),
            invites: pairing::open_invites(state),
            counts: InboxCounts::of(state),
            for_agent: self.items_for_agent(),
            transfers: files::transfer_views(self.situation(), &exchange.transfer_jobs),
            largest_file: checkpoint.largest_file(),
            largest_file_cap: state.largest_file_cap,
            relay: exchange.links.relay_status(state),
            requests_start_turns: checkpoint.requests_start_turns(),
            auditor: checkpoint.auditor().cloned(),
            gate: state.gate_settings(),
            rules_to_lower: ProjectRule::offered(
                &checkpoint.gate().suppressed,
                &checkpoint.gate().lowered,
            ),
            waking: WakingView::of(state, &exchange.agent_jobs),
        }
    }

    fn items_for_agent(self) -> Vec<AgentItemView> {
        let waiting = self.state().requests.iter().filter(|request| {
            request.stage == Stage::InInbox || request.unread || task::needs_input(request)
        });
        let mut items: Vec<_> = waiting
            .map(|request| AgentItemView {
                summary: Summary::of_request(self.situation(), request),
                updated: request.updated,
                text: task::open_question(request)
                    .or(request.body().text())
                    .map(|text| text.clone().shortened(BRIEF_TEXT_BYTES)),
                can_reply: typed_reply::is_possible(request),
            })
            .collect();
        items.sort_by_key(|item| item.updated);
        items
    }

    fn join_view(self, join: &Join) -> Option<JoinView> {
        let request = self.state().requests.get(join.id)?;
        Some(JoinView {
            id: Some(request.id),
            key: request.peer,
            peer: request.peer_name.clone(),
            safety_number: self.state().own_key.safety_number(&request.peer),
            is_verified: join.is_verified,
            has_pending_rules: false,
            message: self.situation().sentence(request),
        })
    }

    fn unverified_view(self, peer: &Peer) -> JoinView {
        let has_pending_rules = peer.has_pending_rules();
        let checkpoint = &self.state().checkpoint;
        let has_unlisted_projects = checkpoint.projects_listed_for(peer.key).count()
            < checkpoint.projects_readable_by(peer.key).count();
        let mut message = format!("Paired with {}.", peer.name);
        if has_pending_rules {
            message += " Until you confirm this number, your Automatic rules are Ask me.";
        }
        if has_unlisted_projects {
            message += " That computer learns the names of your projects only once you confirm.";
        }
        JoinView {
            id: None,
            key: peer.key,
            peer: peer.name.clone(),
            safety_number: self.state().own_key.safety_number(&peer.key),
            is_verified: false,
            has_pending_rules,
            message,
        }
    }

    fn peer_view(self, peer: &Peer) -> PeerView {
        let state = self.state();
        PeerView {
            status: PeerStatus::of(self.exchange, peer.key),
            key: peer.key,
            safety_number: state.own_key.safety_number(&peer.key),
            paired_at: peer.paired_at,
            rules: peer.rules_view(),
            access: peer.access,
            largest_file: size_limit::with_peer(state, peer.key),
            grants: peer.grants.clone(),
            copy: state.copies.status(peer.key),
        }
    }
}
