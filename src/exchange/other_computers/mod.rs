//! Deciding the cards of one of the person's computers on the page of another.
//!
//! `owner.rs` is the side whose cards they are, and `approver.rs` the side that shows them. Nothing
//! here is stored or queued: it all lasts as long as one link.

mod approver;
mod owner;
mod view;

use std::collections::HashMap;
use std::sync::Arc;

pub use approver::OnResult;
use drawbridge_checkpoint::Cleared;
use drawbridge_checkpoint::other_computers::{ApproverMessage, Status, ToOwnComputer};
use drawbridge_model::wire::{ApproverBody, Revision};
use drawbridge_model::{Problem, PublicKey};
pub use owner::{DiskRead, PendingResult};
pub use view::{ApprovingState, OtherComputerView};

use crate::notices::Notice;
use crate::{Effect, Exchange, PipeId, State, Transaction};

/// The calls that one approver may have open.
const MAX_OPEN_CALLS: usize = 16;
const MAX_LISTED_CARDS: usize = 200;
/// Room for the largest patch, with its quotes and line breaks escaped.
const MAX_RESULT_BYTES: usize = 40_000_000;
/// While this many frames wait to be written, no more are made.
const MAX_UNWRITTEN_FRAMES: usize = 2 * MAX_OPEN_CALLS;

/// One frame to write. The node keeps all of it until it is written.
pub struct ApproverFrame {
    pub cleared: Cleared<ToOwnComputer>,
    /// A token that counts this frame as unwritten until it is dropped.
    pub unwritten: Arc<()>,
}

#[derive(Default)]
pub(crate) struct OtherComputers(HashMap<PublicKey, Session>);

/// What has been said on one link.
struct Session {
    pipe: PipeId,
    /// The status that the peer was last sent.
    sent_status: Option<Status>,
    /// The peer's latest status. Nothing else happens before it arrives, since the peer may have
    /// removed a passkey while offline.
    peer_status: Option<Status>,
    to_send: Vec<ApproverMessage>,
    /// Counts the unwritten frames, each of which has a clone. Their number is limited, so that a
    /// peer that does not read cannot fill this computer's memory.
    unwritten: Arc<()>,
    as_owner: owner::OwnerSide,
    as_approver: approver::ApproverSide,
}

/// Stops deciding that computer's cards, and stops it from deciding this one's. This only restricts
/// access, so it needs no touch.
pub fn end(tx: &mut Transaction, key: PublicKey) -> Result<String, Problem> {
    let name = tx.checkpoint.peer(key).ok_or(Problem::NotPaired)?.name.clone();
    tx.checkpoint.end_approving(key, tx.now);
    Ok(format!("Stopped. This computer and {name} no longer see each other’s cards."))
}

impl Session {
    fn new(pipe: PipeId) -> Self {
        Self {
            pipe,
            sent_status: None,
            peer_status: None,
            to_send: Vec::new(),
            unwritten: Arc::default(),
            as_owner: owner::OwnerSide::default(),
            as_approver: approver::ApproverSide::default(),
        }
    }

    /// Whether the peer may see and decide this computer's cards now.
    fn serves(&self, state: &State, peer: PublicKey) -> bool {
        self.is_running(state) && state.checkpoint.is_approver(peer)
    }

    /// Whether this computer shows the peer's cards now.
    fn shows(&self, state: &State, peer: PublicKey) -> bool {
        let consent = self.peer_status.as_ref().and_then(|status| status.consent.as_ref());
        self.is_running(state)
            && consent.is_some_and(|consent| state.checkpoint.is_offer_accepted(peer, consent))
    }

    /// Whether the peer's status has arrived, and neither computer is paused.
    fn is_running(&self, state: &State) -> bool {
        !state.is_paused() && self.peer_status.as_ref().is_some_and(|status| !status.paused)
    }

    fn is_backed_up(&self) -> bool {
        self.to_send.len() + Arc::strong_count(&self.unwritten) > MAX_UNWRITTEN_FRAMES
    }

    fn take_effects(&mut self, state: &State, peer: PublicKey) -> Vec<Effect> {
        let mut messages = Vec::new();
        if !self.is_backed_up() {
            let status = state.checkpoint.status_for(peer);
            if self.sent_status.as_ref() != Some(&status) {
                messages.push(ApproverMessage::Status(status.clone()));
                self.sent_status = Some(status);
            }
            let serves = self.serves(state, peer);
            messages.extend(self.as_owner.poll(state, serves));
            let shows = self.shows(state, peer);
            self.as_approver.poll(state, shows);
        }
        messages.append(&mut self.to_send);
        let cleared = |message| state.checkpoint.clear_for_own_computer(peer, message);
        let frame = |cleared| ApproverFrame { cleared, unwritten: self.unwritten.clone() };
        let frames = messages.iter().filter_map(cleared).map(frame);
        frames.map(|frame| Effect::Approver(self.pipe, frame)).collect()
    }
}

impl OtherComputers {
    /// The peer's session on this pipe, which is created if need be. An earlier link's session ends
    /// with all its calls.
    fn session_on(&mut self, pipe: PipeId, peer: PublicKey) -> &mut Session {
        let session = self.0.entry(peer).or_insert_with(|| Session::new(pipe));
        if session.pipe != pipe {
            *session = Session::new(pipe);
        }
        session
    }
}

impl Exchange {
    /// Handles a frame about cards from another of the person's computers. A call that needs the
    /// disk is returned, for the node to finish with [`Self::finish_card_call`].
    pub fn handle_approver_frame(
        &mut self,
        pipe: PipeId,
        body: ApproverBody,
    ) -> Result<Option<(PendingResult, DiskRead)>, Problem> {
        let Some(peer) = self.links.paired_peer_on(&self.store, pipe) else { return Ok(None) };
        let Some(message) = ApproverMessage::parse(body) else { return Ok(None) };
        let session = self.other_computers.session_on(pipe, peer);
        let serves = session.serves(&self.store, peer) && !session.is_backed_up();
        let shows = session.shows(&self.store, peer);
        match message {
            ApproverMessage::Status(status) => self.hear_status(pipe, peer, status.bounded())?,
            ApproverMessage::Call { number, call } if serves => {
                return Ok(self.answer_call(PendingResult { peer, pipe, number }, call));
            }
            ApproverMessage::Next { number } if serves => {
                session.to_send.extend(session.as_owner.next_part(number, self.store.now));
            }
            ApproverMessage::Cards(list) if shows => {
                session.as_approver.show(list);
                self.store.note_change();
            }
            ApproverMessage::Part { number, text, last } if shows => {
                let next = session.as_approver.add_part(number, &text, last, self.store.now);
                if !session.is_backed_up() {
                    session.to_send.extend(next);
                }
            }
            ApproverMessage::Refusal { number, message } if shows => {
                session.as_approver.refuse(number, &self.store.checkpoint.name_of(peer), &message);
            }
            _ => {}
        }
        Ok(None)
    }

    pub(crate) fn poll_other_computers(&mut self) -> Vec<Effect> {
        let (state, links) = (&*self.store, &self.links);
        self.other_computers.0.retain(|&peer, session| links.pipe_to(peer) == Some(session.pipe));
        for peer in state.checkpoint.own_computers() {
            if let Some(pipe) = links.pipe_to(peer).filter(|_| !is_outdated(links, peer)) {
                self.other_computers.session_on(pipe, peer);
            }
        }
        let sessions = self.other_computers.0.iter_mut();
        sessions.flat_map(|(&peer, session)| session.take_effects(state, peer)).collect()
    }

    fn hear_status(
        &mut self,
        pipe: PipeId,
        peer: PublicKey,
        status: Status,
    ) -> Result<(), Problem> {
        // If a removal cannot be stored, the link must not go on under the earlier status.
        let earlier = self.other_computers.session_on(pipe, peer).peer_status.take();
        self.store.change(|tx| {
            if tx.checkpoint.hear_status(peer, &status, tx.now) {
                let name = tx.checkpoint.name_of(peer);
                let text = format!(
                    "{name} has ended approving between it and this computer. You can set it up \
                     again under Computers."
                );
                tx.notices.push(Notice::warning(peer, text, tx.now));
            }
        })?;
        let session = self.other_computers.session_on(pipe, peer);
        if earlier.as_ref() != Some(&status) {
            session.as_owner.list_again();
            self.store.note_change();
        }
        session.peer_status = Some(status);
        Ok(())
    }
}

/// Whether the peer's node is too old for the `approver` frame, which came in the same revision as
/// projects.
fn is_outdated(links: &crate::links::Links, peer: PublicKey) -> bool {
    links.revision_of(peer).is_some_and(|revision| revision < Revision::PROJECTS)
}
