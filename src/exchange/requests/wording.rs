//! The sentences that say where a request stands. They are addressed to the person: the page shows
//! them, and an agent passes them on. So they name the peer, but never quote it.

use drawbridge_model::PublicKey;
use drawbridge_model::wire::Revision;

use super::Direction::{Incoming, Outgoing};
use crate::links::Links;
use crate::mail::wording::MailStatus;
use crate::requests::request::Request;
use crate::requests::stage::{Ending, Stage};
use crate::requests::{Kind, attachments};
use crate::{ConnectionProblem, State, runs};

pub(crate) const AGENT_IS_WOKEN: &str = "Your agent is being woken; History shows it at work.";

/// What a sentence can depend on besides its request.
#[derive(Clone, Copy)]
pub(crate) struct Situation<'a> {
    pub state: &'a State,
    links: Option<&'a Links>,
}

pub(crate) fn tell_your_agent(verb: &str) -> String {
    format!("Now tell your agent to check Drawbridge, so that it can {verb} it.")
}

impl<'a> Situation<'a> {
    pub fn new(state: &'a State, links: &'a Links) -> Self {
        Self { state, links: Some(links) }
    }

    /// Use this for a request that has ended, whose sentence does not depend on the link.
    pub fn without_links(state: &'a State) -> Self {
        Self { state, links: None }
    }

    pub fn is_online(self, peer: PublicKey) -> bool {
        self.links.is_some_and(|links| links.path_to(peer).is_some())
    }

    fn is_peer_paused(self, peer: PublicKey) -> bool {
        self.links.is_some_and(|links| links.is_paused(peer))
    }

    /// Whether the peer is online with a node that tells which projects it shares.
    pub fn peer_lists_projects(self, peer: PublicKey) -> bool {
        self.links.and_then(|links| links.revision_of(peer)) >= Some(Revision::PROJECTS)
    }

    /// Whether the peer has asked this computer to wait before it sends the request's message.
    pub fn is_peer_busy(self, request: &Request) -> bool {
        let is_opening = request.direction == Outgoing;
        self.links.is_some_and(|links| links.is_busy(request.peer, is_opening, self.state.now))
    }

    /// Why there is no link to the peer.
    pub fn connection_problem(self, peer: PublicKey) -> Option<ConnectionProblem> {
        self.links?.problem_with(self.state, peer)
    }

    pub fn mail_status(self, request: &Request) -> Option<MailStatus> {
        MailStatus::of(self.state, self.links?, request)
    }

    /// The predicate of a sentence about a message that has just been queued.
    pub fn on_its_way(self, request: &Request) -> String {
        let peer = self.state.checkpoint.name_of(request.peer);
        if self.is_peer_paused(request.peer) {
            format!("is queued, because {peer} is paused")
        } else if self.is_online(request.peer) {
            format!("is on its way to {peer}")
        } else if self.mail_status(request) == Some(MailStatus::Depositing) {
            format!("is queued to go by mail, because {peer} is offline")
        } else {
            format!("is queued, and goes when {peer} is back online")
        }
    }

    pub fn sentence(self, request: &Request) -> String {
        let could_move = request.unread || (request.is_open() && !request.stage.is_card());
        let is_joining = request.kind() == Kind::Pairing && request.is_open();
        if self.state.is_paused() && could_move && (!request.is_local() || is_joining) {
            return "Drawbridge is paused, so this waits. Resume it on the approval page."
                .to_owned();
        }
        let sentence = denial_note_sentence(request)
            .or_else(|| self.sending_attachments_sentence(request))
            .or_else(|| request.body().sentence(request, self))
            .unwrap_or_else(|| self.default_sentence(request));
        if !request.secrets_removed {
            return sentence;
        }
        let edited = match (request.kind(), request.direction) {
            (Kind::Task, _) => "what was sent",
            (_, Outgoing) => "the question",
            (_, Incoming) => "the answer",
        };
        format!("{sentence} You removed a secret from {edited}.")
    }

    /// The sentence for a request whose `noun` is in the outbox.
    pub fn queued_sentence(self, request: &Request, noun: &str) -> String {
        let peer = &request.peer_name;
        if !self.is_online(request.peer) {
            let problem = self.connection_problem(request.peer).filter(ConnectionProblem::is_fault);
            let explanation = problem.map(|problem| problem.explanation()).unwrap_or_default();
            let queued = self.mail_status(request).and_then(|status| status.sentence(noun));
            let queued = queued
                .unwrap_or_else(|| format!("The {noun} is queued, and goes when it is back."));
            format!("{peer} is offline. {queued}{explanation}")
        } else if self.is_peer_paused(request.peer) {
            format!("{peer} is paused. The {noun} is queued, and goes when its person resumes.")
        } else if self.is_peer_busy(request) {
            format!("{peer} is busy. The {noun} is queued, and goes as soon as there is room.")
        } else {
            format!("The {noun} is on its way to {peer}.")
        }
    }

    /// The sentence for a request whose attachments are still being sent. The stage alone would
    /// mislead, because the peer reports that it is at work as soon as its person has approved.
    fn sending_attachments_sentence(self, request: &Request) -> Option<String> {
        (request.stage == Stage::PeerAgentWorking
            && attachments::are_on_their_way(self.state, request))
        .then(|| format!("Sending the attachments to {}.", request.peer_name))
    }

    fn default_sentence(self, request: &Request) -> String {
        let peer = &request.peer_name;
        let noun = request.body().noun();
        match (request.stage, request.direction) {
            (Stage::Ended(ending), _) => ending_sentence(request, ending),
            (Stage::Queued, Outgoing) => self.queued_sentence(request, noun),
            (Stage::Queued, Incoming) => self.queued_sentence(request, request.body().reply_noun()),
            (Stage::AwaitingApproval, Outgoing) => {
                format!("The {noun} to {peer} is waiting for your approval on the approval page.")
            }
            (Stage::AwaitingApproval, Incoming) => {
                format!("A {noun} from {peer} is waiting for your approval on the approval page.")
            }
            (Stage::ReplyAwaitingApproval, Outgoing) => format!(
                "{peer} has answered, but the answer was flagged. Review it on the approval page."
            ),
            (Stage::ReplyAwaitingApproval, Incoming) => {
                format!("The answer to {peer} is waiting for your approval on the approval page.")
            }
            (Stage::AwaitingPeerApproval, _) => {
                format!("The request is waiting for the person on {peer}.")
            }
            (Stage::InPeerInbox, _) => format!(
                "The {noun} is in the inbox of the agent on {peer}, which has yet to answer."
            ),
            (Stage::InInbox, _) => {
                format!("The {noun} from {peer} is in your agent's inbox, and has no answer yet.")
            }
            (Stage::AwaitingAttachmentNames | Stage::FetchingAttachments, _) => {
                format!("Receiving the attachments of a {noun} from {peer}.")
            }
            (Stage::InSecondCheck, _) => format!("Your agent is checking a {noun} from {peer}."),
            (Stage::AssignedToRun, _) if request.active_run().is_some() => {
                format!("Your agent is working on the {noun} from {peer}.")
            }
            (Stage::AssignedToRun, _) => {
                format!("The {noun} from {peer} is waiting for its turn to run.")
            }
            (Stage::PeerAgentWorking, _) => {
                format!("The agent on {peer} is working on the {noun}.")
            }
            (Stage::PeerPreparingReply | Stage::OfKind(_), _) => {
                format!("The {noun} is under way.")
            }
        }
    }
}

fn denial_note_sentence(request: &Request) -> Option<String> {
    request.denial_note.as_ref()?;
    let peer = &request.peer_name;
    Some(match (request.ending(), request.direction) {
        (Some(Ending::DeniedThere), _) if request.for_agent.is_some() => {
            format!("{peer} denied it, with a note.")
        }
        (Some(Ending::DeniedThere), _) if !request.body().expects_reply() => {
            format!("{peer} denied it, with a note. Only History shows the note.")
        }
        (Some(Ending::DeniedThere), _) => {
            format!("{peer} denied it, with a note that was flagged. Only History shows the note.")
        }
        (_, Incoming) => format!("Denied, with a note for {peer}."),
        (_, Outgoing) => "Denied, with a note for your agent.".to_owned(),
    })
}

fn ending_sentence(request: &Request, ending: Ending) -> String {
    let peer = &request.peer_name;
    let noun = request.body().noun();
    let reply = request.body().reply_noun();
    match (ending, request.direction) {
        (Ending::Done, Outgoing) => format!("{peer} has answered."),
        (Ending::Done, Incoming) => format!("The answer reached {peer}."),
        (Ending::DeniedHere, Incoming) if request.was_sent => {
            format!("Denied. The {reply} is withdrawn, but it may already have reached {peer}.")
        }
        (Ending::DeniedHere, Incoming) => {
            format!("Denied. {peer} is told only that it was denied.")
        }
        (Ending::DeniedHere, Outgoing) if request.has_reply() && request.body().expects_reply() => {
            format!("Denied. The {reply} from {peer} was kept from your agent.")
        }
        (Ending::DeniedHere, Outgoing) if request.was_sent => {
            format!("Denied. The {noun} is withdrawn, but it may already have reached {peer}.")
        }
        (Ending::DeniedHere, Outgoing) => format!("Denied. Nothing was sent to {peer}."),
        (Ending::DeniedThere, _) => format!("{peer} denied the request."),
        (Ending::Forbidden, _) => {
            format!("Your rule for {peer} is Never. You can change it on the Computers page.")
        }
        (Ending::RunFailed(fault), _) => runs::failure_sentence(request, fault),
        (Ending::ExpiredHere, _) => {
            "It expired, because nobody here approved it in time.".to_owned()
        }
        (Ending::ExpiredThere, _) => format!("It expired on {peer} before an answer could come."),
        (Ending::Undelivered, _) => format!("It expired, because {peer} did not take it in time."),
        (Ending::CancelledHere, _) => "The request was cancelled.".to_owned(),
        (Ending::CancelledThere, _) => format!("{peer} withdrew the {noun}."),
        (Ending::LostThere, direction) => format!(
            "{peer} no longer has this {noun}, most likely because it was restored from a backup.{}",
            if direction == Outgoing { " Ask again." } else { "" }
        ),
        (Ending::UnpairedHere, _) => format!("It was cancelled when you unpaired {peer}."),
        (Ending::UnpairedThere, _) => format!("It was cancelled when {peer} unpaired."),
        (Ending::RefusedThere, Outgoing) => {
            format!("{peer} could not take the request. Ask again.")
        }
        (Ending::RefusedThere, Incoming) => {
            format!("{peer} was no longer waiting for the {reply}.")
        }
        (Ending::Unsupported, _) => {
            format!("Drawbridge on {peer} does not support this. Update it on both computers.")
        }
        (Ending::TooOldThere, _) => format!(
            "It was not sent, because Drawbridge on {peer} is too old for projects, bases, attachments \
             and follow-ups. The person there must update it. Until then, ask without them."
        ),
        (Ending::AttachmentLost, _) => format!(
            "The {noun} was dropped, because one of its attachments did not arrive. History shows why."
        ),
        (Ending::OfKind(_), _) => "It failed. Try again.".to_owned(),
    }
}
