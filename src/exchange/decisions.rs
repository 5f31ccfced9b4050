//! What the person decides, and what follows from it.

use super::Exchange;
use super::request::{Direction, Ending, Stage};
use crate::checkpoint::{Action, Approved};
use crate::model::wire::Message;
use crate::model::{Problem, RequestId};
use crate::passkey::{
    CeremonyId, EnrolmentChallenge, PublicKeyCredential, RegisterPublicKeyCredential,
    TouchChallenge,
};
use crate::vault::Event;

impl Exchange {
    pub fn start_enrolment(&mut self) -> Result<EnrolmentChallenge, Problem> {
        self.checkpoint.start_enrolment(self.now)
    }

    pub fn finish_enrolment(
        &mut self,
        ceremony: CeremonyId,
        credential: &RegisterPublicKeyCredential,
    ) -> Result<(), Problem> {
        self.transact(|this| this.checkpoint.finish_enrolment(ceremony, credential, this.now))
    }

    pub fn start_touch(&mut self, action: Action) -> Result<TouchChallenge, Problem> {
        if matches!(action, Action::RestartAuditLog) && self.check_audit()?.intact {
            return Err(Problem::AuditLogIntact);
        }
        self.checkpoint.start_touch(action, self.now)
    }

    /// Carries out the action that was fixed with the challenge, and says what happens next.
    pub fn finish_touch(
        &mut self,
        ceremony: CeremonyId,
        credential: &PublicKeyCredential,
    ) -> Result<String, Problem> {
        self.handle_timeout()?;
        let message = self.transact(|this| {
            let approved = this.checkpoint.finish_touch(ceremony, credential, this.now)?;
            let message = this.what_happens_next(&approved);
            this.carry_on(approved);
            Ok(message)
        })?;
        if self.audit_problem.is_some() {
            self.check_audit().ok();
        }
        Ok(message)
    }

    /// Stops any open request. It gives nothing away, so it needs no touch.
    pub fn deny(&mut self, id: RequestId) -> Result<String, Problem> {
        if let Some(message) =
            self.transact(|this| Ok(this.deny_note(id).or_else(|| this.deny_action(id))))?
        {
            return Ok(message);
        }
        let request = self.find(id)?.ok_or(Problem::UnknownRequest)?;
        let ending = match (request.stage, request.direction) {
            (Stage::Over(_), _) => return Err(Problem::AlreadyOver(self.sentence(&request))),
            (Stage::Applying, _) => return Err(Problem::CardChanged),
            (Stage::Moving, _) => Ending::CancelledHere,
            _ if request.leave_to_serve().is_some() => Ending::CancelledHere,
            (Stage::Held | Stage::AnswerHeld, _) | (_, Direction::Incoming) => Ending::DeniedHere,
            (_, Direction::Outgoing) => Ending::CancelledHere,
        };
        self.transact(|this| {
            this.end(id, ending);
            Ok(this.requests.get(id).map(|request| this.sentence(request)).unwrap_or_default())
        })
    }

    pub fn record_sign_in(&mut self, outcome: &'static str) -> Result<(), Problem> {
        self.transact(|this| {
            this.checkpoint.log(Event::new("sign_in").detail(outcome));
            Ok(())
        })
    }

    fn carry_on(&mut self, approved: Approved) {
        if let Approved::ToPeer(id, cleared) | Approved::ToPeerWithoutSecrets(id, cleared) =
            &approved
            && matches!(cleared.item().message, Message::Task { .. })
        {
            self.amend_task(*id, |task| task.sent_by_touch = true);
        }
        match approved {
            Approved::ToPeer(id, cleared) => self.send(id, cleared),
            Approved::ToPeerWithoutSecrets(id, cleared) => self.send_without_secrets(id, cleared),
            Approved::ToAgent(id, cleared) => {
                self.amend(id, |request| request.forwards = 0);
                self.hand_to_agent(id, cleared);
            }
            Approved::Patch(id, cleared) => self.begin_applying(id, cleared),
            Approved::Join(id, name) => {
                self.amend(id, |request| request.peer_name = name);
                self.advance(id, Stage::Queued);
            }
            Approved::Paired(key) => self.after_pairing(key),
            Approved::Rules(key) => self.enforce_rules(key),
            Approved::LargestFile => self.apply_largest_file(),
            Approved::Relay(id) => {
                self.note_who_is_told();
                self.end(id, Ending::Done);
            }
            Approved::Unpaired(peer) => self.after_unpairing(&peer, Ending::UnpairedHere),
            Approved::Action(id, cleared) => self.release_action(id, cleared),
            Approved::Wake | Approved::Auditor | Approved::Gate | Approved::NewAuditLog => {}
        }
    }
}
