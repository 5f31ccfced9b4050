//! What the person decides on the page, and what follows from it.

mod denial;
mod wording;

pub use denial::NoteReader;
pub(crate) use denial::{deny, note_reader, receive_note as receive_denial_note};
use drawbridge_checkpoint::passkey::{EnrolmentChallenge, RecoveryCode, TouchChallenge};
use drawbridge_checkpoint::{Action, Approved, Cleared, GrantId};
use drawbridge_model::{Problem, Release};

use crate::brain::mirrors;
use crate::holds::Holds;
use crate::links::Links;
use crate::requests::files::size_limit;
use crate::requests::request::Request;
use crate::requests::stage::Ending;
use crate::requests::wording::Situation;
use crate::requests::{clearing, lifecycle, patch, typed_reply};
use crate::runs::AgentJobs;
use crate::{State, Transaction, pairing, projects, relay_change, teams};

pub struct TouchResult {
    /// What happens next, for the person.
    pub message: String,
    pub follow_up: Option<FollowUp>,
}

/// What the node must still do after a touch.
pub enum FollowUp {
    EnrolPasskey(Box<EnrolmentChallenge>),
    ShowRecoveryCode(RecoveryCode),
    EndOtherSignIns,
    InstallUpdate(Box<Cleared<Release>>),
}

/// Passes what a touch approved to the part that carries it out.
pub(crate) struct ApprovalRouter<'a> {
    pub links: &'a mut Links,
    pub holds: &'a mut Holds,
    pub agent_jobs: &'a mut AgentJobs,
}

impl ApprovalRouter<'_> {
    pub fn carry_out(&mut self, tx: &mut Transaction, approved: Approved) -> TouchResult {
        let message = wording::what_happens_next(Situation::new(tx, self.links), &approved);
        TouchResult { message, follow_up: self.route(tx, approved) }
    }

    fn route(&mut self, tx: &mut Transaction, approved: Approved) -> Option<FollowUp> {
        match approved {
            Approved::ToPeer(_, cleared) => clearing::send(tx, cleared),
            Approved::ToPeerWithoutSecrets(_, cleared) => {
                clearing::send_without_secrets(tx, cleared)
            }
            Approved::ToAgent(_, cleared) => clearing::hand_to_agent(tx, cleared),
            Approved::Many(all) => all.into_iter().for_each(|one| drop(self.route(tx, one))),
            Approved::WithAttachments(request, attachments) => {
                self.route(tx, *request);
                self.route(tx, Approved::Many(attachments));
            }
            Approved::Harmless(id) => crate::requests::files::screen_again(tx, id),
            Approved::Typed(id, cleared) => typed_reply::send(tx, id, cleared),
            Approved::Project { peers, .. } => {
                for peer in peers {
                    clearing::enforce_rules(tx, peer);
                    projects::announce(tx, peer);
                }
            }
            Approved::Granted(first) => return self.route(tx, *first),
            Approved::Denied(id, denial) => denial::deny_with_note(tx, id, denial),
            Approved::Patch(id, cleared) => {
                patch::begin_applying(tx, id, cleared.item().branch.clone());
                self.agent_jobs.allow_patch(id, cleared);
            }
            Approved::Join(id, name) => pairing::begin_dialing(tx, id, name),
            Approved::Paired(key, added) => {
                pairing::after_pairing(tx, key);
                teams::carry_out(tx, added, None);
            }
            Approved::Team(effects) => teams::carry_out(tx, effects, None),
            Approved::Rules(key) => {
                clearing::enforce_rules(tx, key);
                mirrors::offer_copy(tx, key);
            }
            Approved::LargestFile => size_limit::apply_own_limit(tx),
            Approved::Relay(id) => {
                self.links.record_relay_told_to_linked_peers(tx);
                relay_change::end(tx, id, Ending::Done);
            }
            Approved::Renamed { key, former } => pairing::after_renaming(tx, key, &former),
            Approved::Unpaired(peer) => pairing::after_unpairing(tx, &peer, Ending::UnpairedHere),
            Approved::Action(id, cleared) => self.holds.release(id, cleared),
            Approved::Enrol(challenge) => return Some(FollowUp::EnrolPasskey(challenge)),
            Approved::RecoveryCode(code) => return Some(FollowUp::ShowRecoveryCode(code)),
            Approved::Passphrase => return Some(FollowUp::EndOtherSignIns),
            Approved::Update(release) => return Some(FollowUp::InstallUpdate(release.into())),
            Approved::Wake | Approved::Auditor | Approved::Done(_) => {}
            Approved::SharedDecision | Approved::SavedDecision { .. } => {}
        }
        None
    }
}

pub(crate) fn start_touch(tx: &mut Transaction, action: Action) -> Result<TouchChallenge, Problem> {
    check_takes_note(tx, &action)?;
    tx.checkpoint.start_touch(action, tx.now)
}

/// Fails if the action is a denial with a note, and its card cannot carry one.
pub(crate) fn check_takes_note(state: &State, action: &Action) -> Result<(), Problem> {
    if matches!(*action, Action::DenyWithNote { id, .. } if note_reader(state, id).is_none()) {
        let cause = "That card takes no note. Deny it without one.";
        return Err(Problem::BadDenialNote(cause.to_owned()));
    }
    Ok(())
}

/// Revokes a grant, and turns what only that grant had cleared back into cards. Revoking only
/// restricts access, so it needs no touch.
pub fn revoke_grant(tx: &mut Transaction, id: GrantId) -> Result<String, Problem> {
    let peer = tx.checkpoint.revoke_grant(id)?;
    clearing::enforce_rules(tx, peer);
    Ok("Revoked. What only that grant had cleared is a card again.".to_owned())
}

pub(crate) fn expire_cards_and_grants(tx: &mut Transaction) {
    let expired = tx.checkpoint.cards().filter(|card| tx.now >= tx.expiry_of(card));
    for id in expired.map(|card| card.id).collect::<Vec<_>>() {
        // Some cards, such as that of a task's note, belong to no request.
        tx.checkpoint.pass_over_introduction(id);
        tx.checkpoint.withdraw(id);
        lifecycle::end(tx, id, Ending::ExpiredHere);
        relay_change::end(tx, id, Ending::ExpiredHere);
    }
    let is_open = |id| tx.requests.get(id).is_some_and(Request::is_open);
    for peer in tx.checkpoint.expire_grants(tx.now, is_open) {
        clearing::enforce_rules(tx, peer);
    }
}
