//! A touch on one of the person's computers that decides a card of another, and can do nothing else.

use drawbridge_model::{Problem, PublicKey, RequestId, Timestamp};
use drawbridge_store::AuditEvent;

use super::Consent;
use crate::passkey::{CeremonyId, PublicKeyCredential, TouchChallenge, TouchTerms};
use crate::{Action, Approved, CardChoices, CardKind, Checkpoint};

impl CardKind {
    /// Whether an approver may decide this kind of card. A card that changes who can reach a
    /// computer is decided only on that computer's own page.
    pub fn is_open_to_approver(self) -> bool {
        use CardKind::*;
        match self {
            Join | Pair | Relay | Introduction | TeamChange => false,
            Question | Answer | SendQuestion | SendAnswer => true,
            FileRequest | Files | Listing | SendFileRequest | SendListRequest => true,
            SendFiles | SendListing | SendFault => true,
            Task | TaskNote | TaskQuestion | TaskReply | TaskResult | Patch | Action => true,
            SendTask | SendTaskNote | SendTaskQuestion | SendTaskReply | SendTaskResult => true,
            BrainSearch | BrainResults | SendBrainSearch | ShareDecision => true,
        }
    }
}

/// These methods run on the computer that owns the cards.
impl Checkpoint {
    /// Starts a ceremony for a touch on the approver. `action` is `json`, parsed. The id that this
    /// returns is the random part of the challenge.
    pub fn start_approver_touch(
        &mut self,
        approver: PublicKey,
        json: &str,
        action: Action,
        now: Timestamp,
    ) -> Result<CeremonyId, Problem> {
        let is_open = |id| self.card(id).map(|card| card.subject.kind().is_open_to_approver());
        for id in cards_decided_by(&action).ok_or_else(only_on_own_page)? {
            if !is_open(id).ok_or(Problem::CardChanged)? {
                return Err(only_on_own_page());
            }
        }
        self.check(&action)?;
        let terms = TouchTerms { owner: self.own_key, approver, action: json };
        let ceremonies = self.other_computers.ceremonies.entry(approver).or_default();
        Ok(ceremonies.start(&terms, action, now))
    }

    pub fn finish_approver_touch(
        &mut self,
        key: PublicKey,
        ceremony: CeremonyId,
        credential: &PublicKeyCredential,
        now: Timestamp,
    ) -> Result<Approved, Problem> {
        let approver = self.approver(key).filter(|_| !self.is_paused());
        let mut approver = approver.cloned().ok_or(Problem::TouchRejected)?;
        let ceremonies = self.other_computers.ceremonies.entry(key).or_default();
        let touch = ceremonies.finish(&mut approver.keys, ceremony, credential, now)?;
        self.peer_mut(key).ok_or(Problem::NotPaired)?.roles.approver = Some(approver);
        self.log(AuditEvent::new("approver_touch").peer(&self.name_of(key)));
        self.perform(touch, now)
    }
}

/// These methods run on the approver.
impl Checkpoint {
    /// What the browser must sign for the ceremony that `owner` has started for the action `json`.
    pub fn challenge_for_other_computer(
        &self,
        owner: PublicKey,
        consent: &Consent,
        json: &str,
        ceremony: CeremonyId,
    ) -> Result<TouchChallenge, Problem> {
        let ports = &self.other_computers.ports;
        if !ports.iter().any(|port| consent.ports.contains(port)) {
            return Err(Problem::OtherComputer(format!(
                "This page’s port has changed. Accept that under Computers on {}’s own page.",
                self.name_of(owner)
            )));
        }
        let terms = TouchTerms { owner, approver: self.own_key, action: json };
        let passkeys = &self.authority().passkeys;
        passkeys.challenge_for_other_computer(&consent.passkeys, ports, ceremony, &terms)
    }
}

/// The cards that the action decides. `None` if it does anything else, as a grant does by also
/// deciding later cards.
fn cards_decided_by(action: &Action) -> Option<Vec<RequestId>> {
    match action {
        Action::Approve { id, .. }
        | Action::ApproveWithoutSecrets { id, .. }
        | Action::DenyWithNote { id, .. } => Some(vec![*id]),
        Action::ApproveWithChoices { id, choices, .. } => {
            // Every field is named, so that a new choice does not compile until it is listed here.
            // Refuse any choice whose effect outlasts its card.
            let CardChoices {
                project: _,
                send_answer: _,
                include_uncommitted: _,
                keep_patch: _,
                branch: _,
                always_allow,
            } = choices;
            (!always_allow).then(|| vec![*id])
        }
        Action::ApproveMany { cards } => Some(cards.iter().map(|card| card.id).collect()),
        Action::SendTyped { message, .. } => message.request().map(|id| vec![id]),
        _ => None,
    }
}

fn only_on_own_page() -> Problem {
    Problem::OtherComputer("That can be done only on that computer’s own page.".to_owned())
}
